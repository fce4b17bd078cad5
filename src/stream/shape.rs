//! Where a stream's words lie in host memory. The C++ header says what each one means.
//!
//! Invariant: the host and the device never write to the same line, and zeroes are an empty stream.
#![allow(dead_code, reason = "each feature uses a part")]

use super::relaxed;
use crate::CapacityError;
use crate::memory::LINE;

/// A capacity that is a power of two. Ticket `t` is slot `t mod capacity`, at position `t + 1`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Laps {
    pub(crate) shift: u32,
}

impl Laps {
    /// A capacity that a user may ask for: half of it holds the widest wave.
    pub(crate) fn new(capacity: usize) -> Result<Self, CapacityError> {
        match capacity {
            0 => Err(CapacityError::Zero),
            128..=0x4000_0000 if capacity.is_power_of_two() => Ok(Self { shift: capacity.ilog2() }),
            _ => Err(CapacityError::Unsupported(capacity)),
        }
    }

    #[inline]
    pub(crate) fn capacity(self) -> usize {
        1 << self.shift
    }

    #[inline]
    pub(crate) fn slot(self, ticket: u64) -> usize {
        ticket as usize & (self.capacity() - 1)
    }

    /// What marks a slot as done for this ticket's lap.
    #[inline]
    pub(super) fn stamp(self, ticket: u64) -> u32 {
        ((ticket >> self.shift) as u32).wrapping_add(1)
    }

    /// The header's `Laps`, for items of `T`, as the last word of a handle.
    pub(crate) fn word<T>(self) -> u64 {
        bytemuck::cast([self.shift, size_of::<T>() as u32])
    }

    /// The offset after `bytes` for each slot from `start` on, rounded up to a line.
    pub(crate) fn after(self, start: usize, bytes: usize) -> Result<usize, CapacityError> {
        (bytes.checked_mul(self.capacity()))
            .and_then(|all| all.checked_add(start)?.checked_next_multiple_of(LINE))
            .filter(|&end| isize::try_from(end).is_ok())
            .ok_or(CapacityError::TooLarge(self.capacity()))
    }

    /// The offsets of the end of `bytes` for each slot from `start` on, and of the slots after them.
    pub(crate) fn stamps_and_slots<T>(
        self,
        start: usize,
        bytes: usize,
    ) -> Result<[usize; 2], CapacityError> {
        const { assert!(size_of::<T>() > 0, "an item for a GPU must have a size") };
        const { assert!(align_of::<T>() <= LINE, "an item for a GPU is aligned to 128 at most") };
        let slots = self.after(start, bytes)?;
        Ok([slots, self.after(slots, size_of::<T>())?])
    }
}

/// The header's `Ordered` and `Relaxed`: how an item travels to the host.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Ordered,
    Relaxed,
}

/// The byte offsets in a stream to the host.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ToHost {
    pub(crate) laps: Laps,
    pub(crate) kind: Kind,
    pub(crate) slots: usize,
    pub(crate) bytes: usize,
}

impl ToHost {
    pub(crate) const CURSOR: usize = 0;
    pub(crate) const ABORTED: usize = 8;
    pub(crate) const END: usize = LINE;
    pub(crate) const STAMPS: usize = 2 * LINE;

    /// An ordered stream, which is the kind that a segment holds.
    pub(crate) fn new<T>(laps: Laps) -> Result<Self, CapacityError> {
        Self::of_kind::<T>(laps, Kind::Ordered)
    }

    pub(crate) fn of_kind<T>(laps: Laps, kind: Kind) -> Result<Self, CapacityError> {
        let stamp_bytes = match kind {
            Kind::Ordered => size_of::<u32>(),
            Kind::Relaxed => size_of::<u64>() * relaxed::words_each::<T>(),
        };
        let [slots, bytes] = laps.stamps_and_slots::<T>(Self::STAMPS, stamp_bytes)?;
        Ok(Self { laps, kind, slots, bytes })
    }

    /// [`Laps::word`], with the header's `item_tag` for this kind.
    pub(crate) fn laps_word<T>(self) -> u64 {
        match self.kind {
            Kind::Ordered => self.laps.word::<T>(),
            Kind::Relaxed => self.laps.word::<T>() | 1 << 63,
        }
    }
}

/// The byte offsets in a stream to the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ToDevice {
    pub(crate) laps: Laps,
    pub(crate) words: usize,
    pub(crate) bytes: usize,
}

impl ToDevice {
    pub(crate) const END: usize = 0;
    pub(crate) const RECEIPTS: usize = LINE;

    pub(crate) fn new<T>(laps: Laps) -> Result<Self, CapacityError> {
        let [words, _] = laps.stamps_and_slots::<T>(Self::RECEIPTS, size_of::<u32>())?;
        Ok(Self { laps, words, bytes: laps.after(words, 8 * Self::parts::<T>())? })
    }

    /// The words in a slot. Each holds four bytes of the item.
    pub(super) const fn parts<T>() -> usize {
        size_of::<T>().div_ceil(4)
    }
}
