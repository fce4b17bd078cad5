//! Tuning that keeps the host out of the cache lines that a GPU is writing. It affects no result.
//!
//! Each write to a line that a core has read must first take the line back, and a kernel's fence
//! waits for all such writes. So a consumer that has caught up rests, while the next items gather.

use super::layout::Kind;
use crate::sync::TUNED;
use std::time::{Duration, Instant};

/// Less than a kernel takes to learn that its item is handled, and to send the next.
const SHORTEST_REST: Duration = Duration::from_nanos(1500);
/// The busier the stream, the longer the rest.
const REST_PER_ITEM: Duration = Duration::from_nanos(100);
const MOST_ITEMS_COUNTED: usize = 85;

pub(super) struct Pace {
    /// With this many items between rests, a long rest would keep kernels waiting for room.
    crowd: usize,
    /// The items found since the last rest.
    found: usize,
    /// The most that were found between two recent rests.
    peak: usize,
    rests_until: Option<Instant>,
}

impl Pace {
    pub(super) fn new(kind: Kind, capacity: usize) -> Self {
        let crowd = match kind {
            Kind::Ordered => capacity / 4,
            // No fence holds these kernels back, so a host that is close behind costs them more.
            Kind::Relaxed => capacity,
        };
        Self { crowd, found: 0, peak: 0, rests_until: None }
    }

    #[inline]
    pub(super) fn note_items(&mut self, count: usize) {
        self.found = self.found.saturating_add(count);
    }

    /// Starts a rest, unless nothing has come since the last.
    #[inline]
    pub(super) fn note_caught_up(&mut self) {
        let found = std::mem::take(&mut self.found);
        if TUNED && found > 0 {
            self.rests_until = Some(Instant::now() + self.rest_after(found));
        }
    }

    fn rest_after(&mut self, found: usize) -> Duration {
        self.peak = found.min(2 * self.crowd).max(self.peak - self.peak / 8);
        let counted = if self.peak < self.crowd { found.min(MOST_ITEMS_COUNTED) } else { 0 };
        SHORTEST_REST + REST_PER_ITEM * counted as u32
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

#[cfg(test)]
mod tests {
    use super::*;

    fn pace() -> Pace {
        Pace::new(Kind::Ordered, 4096)
    }

    #[test]
    fn an_idle_stream_is_polled_without_rests() {
        let mut pace = pace();
        pace.note_items(1);
        pace.note_caught_up();
        assert!(pace.rests_until.is_some());
        pace.rest();
        pace.note_caught_up();
        assert_eq!(pace.rests_until, None);
    }

    #[test]
    fn rests_grow_with_the_traffic_until_the_ring_is_crowded() {
        let mut pace = pace();
        let mut rest = |found| pace.rest_after(found).as_nanos();
        assert_eq!([1, 30, 1000, 4096, 30].map(&mut rest), [1600, 4500, 10_000, 1500, 1500]);
        assert_eq!([30; 8].map(rest)[7], 4500);
    }
}
