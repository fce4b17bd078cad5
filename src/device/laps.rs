//! The arithmetic of a stamped ring, as in `slot.hpp`.
//!
//! Invariant: ticket `t` is slot `t mod capacity`, on lap `t / capacity`, at position `t + 1`.

use crate::CapacityError;
use crate::memory::LINE;

/// Set in a ticket counter by a close, and in an `end` word once the count below it is final.
pub(crate) const CLOSED: u64 = 1 << 63;

/// The bits of a stream's or a pool's claims that count them. Between launches, that is its number of tickets.
#[cfg(all(feature = "cuda", not(all(loom, feature = "loom"))))]
pub(crate) const COUNT: u64 = (1 << 60) - 1;

/// A capacity that is a power of two.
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

    /// What marks a stream's slot as done for this ticket's lap.
    #[inline]
    pub(crate) fn stamp(self, ticket: u64) -> u32 {
        ((ticket >> self.shift) as u32).wrapping_add(1)
    }

    /// What marks the slot of a queue or a pool as holding this ticket's item.
    #[cfg(all(feature = "cuda", not(all(loom, feature = "loom"))))]
    pub(crate) fn full_stamp(self, ticket: u64) -> u32 {
        ((ticket >> self.shift) as u32) << 1 | 1
    }

    /// The header's `Laps` for items of `T`, which is the last field of a handle.
    pub(crate) fn field<T>(self) -> [u32; 2] {
        [self.shift, size_of::<T>() as u32]
    }

    /// The offset after `bytes` for each slot from `start` on, rounded up to a line.
    pub(crate) fn after(self, start: usize, bytes: usize) -> Result<usize, CapacityError> {
        (bytes.checked_mul(self.capacity()))
            .and_then(|all| all.checked_add(start)?.checked_next_multiple_of(LINE))
            .filter(|&end| isize::try_from(end).is_ok())
            .ok_or(CapacityError::TooLarge(self.capacity()))
    }

    /// Where the slots start and end, behind stamps of `stamp_bytes` each at offset `stamps`.
    pub(crate) fn slots_behind<T>(
        self,
        stamps: usize,
        stamp_bytes: usize,
    ) -> Result<[usize; 2], CapacityError> {
        const { assert!(size_of::<T>() > 0, "an item for a GPU must have a size") };
        const { assert!(align_of::<T>() <= LINE, "an item for a GPU is aligned to 128 at most") };
        let slots = self.after(stamps, stamp_bytes)?;
        Ok([slots, self.after(slots, size_of::<T>())?])
    }
}
