//! The host's end of the MSCCL++-style FIFO in `fifo.cu`.

use crate::Result;
use crate::pinned::Pinned;
use crate::proxy::Totals;
use std::hint::spin_loop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use wavequeue::cuda::{Buffer, Event, Gpu};

pub const NAME: &str = "MSCCL++-style FIFO (reimplemented)";

/// The distance between the two counters, which is that between our queue's.
const SPACING: u64 = 4096;
/// The driver is slow to ask, so a proxy asks about the launch once in this many empty polls.
const POLLS_PER_QUERY: u32 = 1 << 14;

pub struct Fifo {
    counters: Buffer<u8>,
    cursor: Pinned,
    slots: Pinned,
    shift: u32,
}

impl Fifo {
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        let counters = Buffer::zeroed(gpu, 2 * SPACING as usize)?;
        let (cursor, slots) = (Pinned::new(1)?, Pinned::new(2 * capacity)?);
        Ok(Self { counters, cursor, slots, shift: capacity.ilog2() })
    }

    pub fn handle(&self) -> [u64; 5] {
        let tail = self.counters.address();
        [tail, tail + SPACING, self.cursor.address(0), self.slots.address(0), self.shift.into()]
    }

    /// Handles items one at a time, until it has `most` or `launch` has finished. Each time that it
    /// catches up, it stays away for `rest`. MSCCL++'s proxy does not.
    pub fn drain(&self, launch: &Event, most: u64, rest: Duration) -> Totals {
        let (cursor, slots) = (&self.cursor.words()[0], self.slots.words().as_chunks().0);
        let mut totals = Totals::default();
        for ticket in 0..most {
            let [low, high] = &slots[ticket as usize & (slots.len() - 1)];
            let (parity, mut polls, mut has_finished) =
                (!(ticket >> self.shift) << 63, 0u32, false);
            let high = loop {
                // Acquire: pairs with the kernel's store.
                match high.load(Acquire) ^ parity {
                    high if high >> 63 == 0 => break high,
                    _ if has_finished => return totals,
                    _ if polls == 0 && !rest.is_zero() => spin_for(rest),
                    _ => spin_loop(),
                }
                polls += 1;
                has_finished = polls.is_multiple_of(POLLS_PER_QUERY) && launch.is_finished();
            };
            totals = totals.with([low.load(Relaxed), high]);
            // Release: pairs with the kernel's load of the cursor.
            cursor.store(ticket + 1, Release);
        }
        totals
    }
}

fn spin_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        spin_loop();
    }
}
