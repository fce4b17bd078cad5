//! Tuning that breaks up a convoy of threads at a pool. It changes their order, and no other result.
//!
//! With more threads than buffers, each buffer that comes back is handed to a sleeping thread, and the
//! thread that returned it must sleep behind the rest. Every lease then costs a context switch, and the
//! line never empties. So a thread that joins such a convoy naps once before it takes its ticket.

use crate::Consumer;
use crate::ring::Side;
use crate::sync::{TUNED, WaitLimit};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// How many takers in a row must find both a free buffer and a line, for that line to be a convoy.
const ARRIVALS: u32 = 16;
const NAP: Duration = Duration::from_micros(50);

/// The number of such takers so far.
#[derive(Default)]
pub(super) struct Convoy(AtomicU32);

impl Convoy {
    #[inline(always)]
    pub(super) fn arrive(&self, take: &Consumer<usize>, limit: WaitLimit) {
        if TUNED && !take.0.core.gate(Side::Consumer).is_open() {
            self.meet_line(take, limit);
        }
    }

    #[cold]
    fn meet_line(&self, take: &Consumer<usize>, limit: WaitLimit) {
        let has_time = match limit {
            WaitLimit::For(timeout) => timeout > 2 * NAP,
            limit => limit != WaitLimit::Try,
        };
        let count = self.0.load(Relaxed);
        if take.is_empty() {
            self.0.store(count.saturating_sub(1), Relaxed);
        } else if count < 2 * ARRIVALS {
            self.0.store(count + 2, Relaxed);
        } else if has_time && take.0.spin.is_none() {
            std::thread::sleep(NAP);
            if take.0.core.gate(Side::Consumer).is_open() {
                self.0.store(0, Relaxed);
            }
        }
    }
}
