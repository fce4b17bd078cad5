//! The host's end of the MSCCL++-style FIFO in `fifo.cu`.

use crate::Result;
use crate::pinned::Pinned;
use crate::proxy::Totals;
use std::hint::spin_loop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use wavequeue::cuda::{Buffer, Event, Gpu};

pub const NAME: &str = "MSCCL++-style FIFO";
/// Its proxy rests once it has caught up, as ours does.
pub const PACED_NAME: &str = "the FIFO, paced";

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
        let (mut ticket, mut low_sum, mut high_sum) = (0, 0, 0);
        while ticket < most {
            let [low, high] = &slots[ticket as usize & (slots.len() - 1)];
            let parity = !(ticket >> self.shift) << 63;
            match arrived(high, parity).or_else(|| wait(high, parity, launch, rest)) {
                Some(high) => (low_sum, high_sum) = (low_sum + low.load(Relaxed), high_sum + high),
                None => break,
            }
            ticket += 1;
            // Release: pairs with the kernel's load of the cursor.
            cursor.store(ticket, Release);
        }
        Totals { count: ticket, sums: [low_sum, high_sum] }
    }
}

/// An item's high half, once its top bit is `parity`'s.
fn arrived(high: &AtomicU64, parity: u64) -> Option<u64> {
    // Acquire: pairs with the kernel's store.
    Some(high.load(Acquire) ^ parity).filter(|high| high >> 63 == 0)
}

/// Waits until the item has [`arrived`], or `launch` has finished without it.
#[cold]
#[inline(never)]
fn wait(high: &AtomicU64, parity: u64, launch: &Event, rest: Duration) -> Option<u64> {
    if !rest.is_zero() {
        spin_for(rest);
    }
    loop {
        for _ in 0..POLLS_PER_QUERY {
            spin_loop();
            if let Some(high) = arrived(high, parity) {
                return Some(high);
            }
        }
        if launch.is_finished() {
            return arrived(high, parity);
        }
    }
}

fn spin_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        spin_loop();
    }
}
