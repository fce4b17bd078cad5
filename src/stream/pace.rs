//! Tuning that keeps the host out of the cache lines that a GPU is writing. It affects no result.
//!
//! Each write to a line that a core has read must first take the line back, and a kernel's fence
//! waits for all such writes. So a consumer that has caught up rests, while the next items gather.

use crate::sync::TUNED;
use std::time::{Duration, Instant};

/// Less than a kernel takes to learn that its item is handled, and to send the next.
const SHORTEST_REST: Duration = Duration::from_nanos(1500);
/// The busier the stream, the longer the rest.
const REST_PER_ITEM: Duration = Duration::from_nanos(100);
const MOST_ITEMS_COUNTED: usize = 85;

#[derive(Default)]
pub(super) struct Pace {
    /// The items found since the last rest.
    found: usize,
    /// The most that were found between two recent rests.
    peak: usize,
    rests_until: Option<Instant>,
}

impl Pace {
    #[inline]
    pub(super) fn note_items(&mut self, count: usize) {
        self.found = self.found.saturating_add(count);
    }

    /// Starts a rest, unless nothing has come since the last.
    #[inline]
    pub(super) fn note_caught_up(&mut self, capacity: usize) {
        let found = std::mem::take(&mut self.found);
        if TUNED && found > 0 {
            self.peak = found.min(capacity).max(self.peak - self.peak / 8);
            // A long rest would keep kernels waiting for room.
            let counted = if self.peak < capacity / 2 { found.min(MOST_ITEMS_COUNTED) } else { 0 };
            self.rests_until = Some(Instant::now() + SHORTEST_REST + REST_PER_ITEM * counted as u32);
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
