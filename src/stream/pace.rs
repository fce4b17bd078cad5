//! Tuning that keeps the host out of the cache lines that a GPU is writing. It affects no result.
//!
//! Each write to a line that a core has read must first take the line back, and a kernel's fence
//! waits for all such writes. So a consumer that has caught up stays away for a moment, while the
//! next items gather. That is less than a reply takes to cross the bus and come back.

use crate::sync::TUNED;
use std::time::{Duration, Instant};

const REST: Duration = Duration::from_nanos(1500);

#[derive(Default)]
pub(super) struct Pace {
    /// Whether items have come since the last rest.
    is_busy: bool,
    rests_until: Option<Instant>,
}

impl Pace {
    /// Notes what a look at the stamps found.
    #[inline]
    pub(super) fn note(&mut self, found_items: bool, caught_up: bool) {
        self.is_busy |= found_items;
        if TUNED && caught_up && std::mem::take(&mut self.is_busy) {
            self.rests_until = Some(Instant::now() + REST);
        }
    }

    /// Spins for what is left of the rest.
    #[inline]
    pub(super) fn rest(&mut self) {
        if let Some(end) = self.rests_until.take() {
            while Instant::now() < end {
                std::hint::spin_loop();
            }
        }
    }
}
