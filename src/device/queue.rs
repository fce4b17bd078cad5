//! Where a queue's words lie in device memory, as in `ring.hpp`.
//!
//! Invariant: zeroes are an empty queue.

use super::address::{LayoutError, check_block};
use super::handles::{Queue, TryQueue};
use super::laps::Laps;
use crate::CapacityError;
use bytemuck::Pod;

/// The header's `counter_spacing`.
pub(crate) const SPACING: usize = 4096;
pub(crate) const TAIL: usize = 0;
pub(crate) const HEAD: usize = SPACING;
pub(crate) const END: usize = 2 * SPACING;
pub(crate) const REQUEST: usize = END + 8;
pub(crate) const ROOM: usize = 3 * SPACING;
pub(crate) const STOCK: usize = 4 * SPACING;
pub(crate) const STAMPS: usize = 5 * SPACING;

/// The header's `stamp_stride`: the words from one stamp to the next.
pub(crate) const fn stamp_stride<T>() -> usize {
    if size_of::<T>() < 1024 { 1 } else { 32 }
}

impl Queue {
    /// The device memory for `capacity` items.
    ///
    /// # Errors
    /// Unless `capacity` is a power of two from 128 to 2^30.
    pub fn bytes<T: Pod>(capacity: usize) -> Result<usize, CapacityError> {
        Ok(Laps::new(capacity)?
            .slots_behind::<T>(STAMPS, size_of::<u32>() * stamp_stride::<T>())?[1])
    }

    /// The queue in the [`bytes`](Self::bytes) at a device address. Zero them before its first use.
    ///
    /// # Errors
    /// As for `bytes`, or if `address` is null or not aligned to 128 bytes.
    pub fn at<T: Pod>(address: u64, capacity: usize) -> Result<Self, LayoutError> {
        check_block("the queue's memory", address)?;
        let laps = Laps::new(capacity)?;
        let [slots, _] = laps.slots_behind::<T>(STAMPS, size_of::<u32>() * stamp_stride::<T>())?;
        let [tail, head, end, request, stamps, slots] =
            [TAIL, HEAD, END, REQUEST, STAMPS, slots].map(|at| address.wrapping_add(at as u64));
        Ok(Self { tail, head, end, request, stamps, slots, laps: laps.field::<T>() })
    }
}

impl TryQueue {
    /// Like [`Queue::bytes`].
    pub fn bytes<T: Pod>(capacity: usize) -> Result<usize, CapacityError> {
        Queue::bytes::<T>(capacity)
    }

    /// Like [`Queue::at`].
    pub fn at<T: Pod>(address: u64, capacity: usize) -> Result<Self, LayoutError> {
        let [room, stock] = [ROOM, STOCK].map(|at| address.wrapping_add(at as u64));
        Ok(Self { ring: Queue::at::<T>(address, capacity)?, room, stock })
    }
}
