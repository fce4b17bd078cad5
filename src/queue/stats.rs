//! Counters. Nothing else depends on them.

use super::core::Core;
use super::ring::Side;
use std::sync::atomic::Ordering::Relaxed;

/// A queue's depth, and how often its ends had to wait. Only calls that wait pay for the counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of items in the queue.
    pub len: usize,
    /// Finished pushes that waited, for room or for another producer.
    pub producer_waits: u64,
    /// Finished pops that waited, for items or for another consumer.
    pub consumer_waits: u64,
}

impl Core {
    pub(super) fn len(&self) -> usize {
        let head = self.state(Side::Consumer).cursor();
        let len = self.state(Side::Producer).cursor().since(head);
        len.min(self.ring.capacity() as u64) as usize
    }

    pub(super) fn stats(&self) -> Stats {
        let [producer_waits, consumer_waits] =
            Side::BOTH.map(|side| self.ring.end(side).waits.load(Relaxed));
        Stats { len: self.len(), producer_waits, consumer_waits }
    }

    pub(super) fn count_wait(&self, side: Side) {
        self.ring.end(side).waits.fetch_add(1, Relaxed);
    }
}
