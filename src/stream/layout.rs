//! Where a stream's words lie in its two blocks of memory. The C++ header says what each one means.
//!
//! Invariant: the host and the device never write to the same line, and zeroes are an empty stream.

use super::relaxed;
use crate::CapacityError;
use crate::device::{self, Laps};
use crate::memory::LINE;
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;

/// The header's `tickets_bytes`. The lines between its counters hold a stream's other device words.
const DEVICE_BYTES: usize = 3 * device::queue::SPACING + LINE;

/// The header's `Ordered` and `Relaxed`: how an item travels to the host.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Ordered,
    Relaxed,
}

/// The byte offsets in the pinned block of a stream to the host.
pub(crate) mod to_host {
    use super::LINE;

    pub(crate) const CURSOR: usize = 0;
    pub(crate) const ABORTED: usize = 8;
    pub(crate) const END: usize = LINE;
    pub(crate) const STAMPS: usize = 2 * LINE;
}

/// The byte offsets in the pinned block of a stream to the device.
pub(crate) mod to_device {
    use super::LINE;

    pub(crate) const END: usize = 0;
    pub(crate) const RECEIPTS: usize = LINE;
}

/// The layout of a stream that kernels push into and the host drains.
///
/// It says how much memory the stream needs, and [`at`](Self::at) makes both ends over that memory.
#[derive(Clone, Copy)]
pub struct ToHost<T> {
    pub(crate) laps: Laps,
    pub(crate) kind: Kind,
    pub(crate) slots: usize,
    bytes: usize,
    items: PhantomData<fn(T) -> T>,
}

impl<T: Pod> ToHost<T> {
    /// For a kernel's `wavequeue::StreamProducer<T>`.
    ///
    /// # Errors
    /// Unless `capacity` is a power of two from 128 to 2^30.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Self::of(Laps::new(capacity)?, Kind::Ordered)
    }

    /// For a kernel's `wavequeue::StreamProducer<T, wavequeue::Relaxed>`, whose pushes **order
    /// nothing**: the host may get an item before anything else that the kernel wrote.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn relaxed(capacity: usize) -> Result<Self, CapacityError> {
        Self::of(Laps::new(capacity)?, Kind::Relaxed)
    }

    pub(crate) fn of(laps: Laps, kind: Kind) -> Result<Self, CapacityError> {
        let stamp_bytes = match kind {
            Kind::Ordered => size_of::<u32>(),
            Kind::Relaxed => size_of::<u64>() * relaxed::words_each::<T>(),
        };
        let [slots, bytes] = laps.slots_behind::<T>(to_host::STAMPS, stamp_bytes)?;
        Ok(Self { laps, kind, slots, bytes, items: PhantomData })
    }
}

impl<T> ToHost<T> {
    /// The size of the block of pinned host memory.
    #[must_use]
    pub fn pinned_bytes(&self) -> usize {
        self.bytes
    }

    /// The size of the block of device memory.
    #[must_use]
    pub fn device_bytes(&self) -> usize {
        DEVICE_BYTES
    }

    /// The device's end, given where a kernel finds the two blocks.
    pub(crate) fn handle(&self, pinned: u64, device: u64) -> device::StreamProducer {
        use to_host::*;
        let [tail, credit, last] = addresses(device, [0, LINE, LINE + 8]);
        let [cursor, aborted, end, stamps, slots] =
            addresses(pinned, [CURSOR, ABORTED, END, STAMPS, self.slots]);
        let [shift, item_bytes] = self.laps.field::<T>();
        let laps = match self.kind {
            Kind::Ordered => [shift, item_bytes],
            // The header's `item_tag`.
            Kind::Relaxed => [shift, item_bytes | 1 << 31],
        };
        device::StreamProducer { tail, credit, last, cursor, aborted, end, stamps, slots, laps }
    }
}

/// The layout of a stream that the host pushes into to feed running kernels.
///
/// It says how much memory the stream needs, and [`at`](Self::at) makes both ends over that memory.
#[derive(Clone, Copy)]
pub struct ToDevice<T> {
    pub(crate) laps: Laps,
    pub(crate) words: usize,
    bytes: usize,
    items: PhantomData<fn(T) -> T>,
}

impl<T: Pod> ToDevice<T> {
    /// For a kernel's `wavequeue::StreamConsumer<T>`.
    ///
    /// # Errors
    /// Unless `capacity` is a power of two from 128 to 2^30.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Self::of(Laps::new(capacity)?)
    }

    pub(crate) fn of(laps: Laps) -> Result<Self, CapacityError> {
        let [words, _] = laps.slots_behind::<T>(to_device::RECEIPTS, size_of::<u32>())?;
        let bytes = laps.after(words, size_of::<u64>() * Self::PARTS)?;
        Ok(Self { laps, words, bytes, items: PhantomData })
    }
}

impl<T> ToDevice<T> {
    /// The words in a slot. Each holds four bytes of the item.
    pub(super) const PARTS: usize = size_of::<T>().div_ceil(4);

    /// The size of the block of pinned host memory.
    #[must_use]
    pub fn pinned_bytes(&self) -> usize {
        self.bytes
    }

    /// The size of the block of device memory.
    #[must_use]
    pub fn device_bytes(&self) -> usize {
        DEVICE_BYTES
    }

    /// The device's end, given where a kernel finds the two blocks.
    pub(super) fn handle(&self, pinned: u64, device: u64) -> device::StreamConsumer {
        use to_device::*;
        let [head, arrived, mirror] = addresses(device, [0, LINE, 2 * LINE]);
        let [end, words, receipts] = addresses(pinned, [END, self.words, RECEIPTS]);
        let laps = self.laps.field::<T>();
        device::StreamConsumer { head, arrived, mirror, end, words, receipts, laps }
    }
}

fn addresses<const N: usize>(block: u64, offsets: [usize; N]) -> [u64; N] {
    offsets.map(|offset| block.wrapping_add(offset as u64))
}

impl<T> fmt::Debug for ToHost<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let capacity = self.laps.capacity();
        f.debug_struct("ToHost").field("capacity", &capacity).field("kind", &self.kind).finish()
    }
}

impl<T> fmt::Debug for ToDevice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToDevice").field("capacity", &self.laps.capacity()).finish()
    }
}
