//! Counters. Nothing else depends on them.

use crate::ring::{Ring, Side};
use std::sync::atomic::Ordering::Relaxed;

/// A queue's depth, and how often its ends had to wait. Only calls that wait pay for the counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of items in the queue, or for messages the bytes that they take up.
    pub len: usize,
    /// Finished pushes that waited, for room or for another producer.
    pub producer_waits: u64,
    /// Finished pops that waited, for items or for another consumer.
    pub consumer_waits: u64,
}

impl Stats {
    pub(super) fn of(ring: &Ring) -> Self {
        let [producer_waits, consumer_waits] =
            Side::BOTH.map(|side| ring.end(side).waits.load(Relaxed));
        Self { len: ring.len(), producer_waits, consumer_waits }
    }
}
