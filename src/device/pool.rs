//! Where a pool's words lie in device memory, as in `pool.hpp`.
//!
//! Invariant: zeroes are an empty pool.

use super::address::{LayoutError, check_block};
use super::handles::Pool;
use super::laps::Laps;
use super::queue::SPACING;
use crate::CapacityError;
use crate::memory::LINE;
use crate::wave::Width;
use bytemuck::Pod;

pub(crate) const TAKE: usize = 0;
pub(crate) const GIVE: usize = TAKE + 4 * SPACING;
pub(crate) const ABORTED: usize = GIVE + SPACING;
pub(crate) const RING: usize = ABORTED + LINE;

/// The header's `PoolSlot`: a base, its stamp, and padding.
pub(crate) type Slot = [u32; 8];

/// The offsets that depend on a pool's size.
#[derive(Clone, Copy)]
pub(crate) struct Offsets {
    /// The ring's slots, which are at least as many as the buffers.
    pub(crate) laps: Laps,
    pub(crate) holders: usize,
    pub(crate) cells: usize,
    pub(crate) bytes: usize,
}

impl Offsets {
    pub(crate) fn new<T>(capacity: usize, width: Width) -> Result<Self, CapacityError> {
        let too_large = CapacityError::TooLarge(capacity);
        let cell_count = u32::try_from(capacity.saturating_mul(width.get()))
            .ok()
            .filter(|_| capacity <= 1 << 31)
            .ok_or(too_large)?;
        if cell_count == 0 || size_of::<T>() == 0 {
            return Err(CapacityError::Zero);
        }
        let laps = Laps { shift: capacity.next_power_of_two().ilog2() };
        let after = |start: usize, count: usize, each: usize| {
            count.checked_mul(each).and_then(|all| all.checked_add(start)).ok_or(too_large)
        };
        let holders = after(RING, laps.capacity(), size_of::<Slot>())?;
        let cells = after(holders, capacity, size_of::<u32>())?;
        let cells = cells.checked_next_multiple_of(LINE.max(align_of::<T>())).ok_or(too_large)?;
        let bytes = after(cells, cell_count as usize, size_of::<T>())?;
        Ok(Self { laps, holders, cells, bytes })
    }
}

impl Pool {
    /// The device memory for `capacity` buffers of `width` cells.
    ///
    /// # Errors
    /// If the pool would have no bytes, or over 2^31 buffers or 2^32 cells.
    pub fn bytes<T: Pod>(capacity: usize, width: Width) -> Result<usize, CapacityError> {
        Ok(Offsets::new::<T>(capacity, width)?.bytes)
    }

    /// The pool in the [`bytes`](Self::bytes) at a device address. Zero them before its first use.
    /// It is empty until a kernel or the host fills it.
    ///
    /// # Errors
    /// As for `bytes`, or if `address` is null or not aligned to 128 bytes.
    pub fn at<T: Pod>(address: u64, capacity: usize, width: Width) -> Result<Self, LayoutError> {
        check_block("the pool's memory", address)?;
        let Offsets { laps, holders, cells, .. } = Offsets::new::<T>(capacity, width)?;
        let [ring, holders, cells] =
            [RING, holders, cells].map(|at| address.wrapping_add(at as u64));
        let (capacity, width) = (capacity as u32, width.get() as u32);
        Ok(Self { state: address, ring, holders, cells, capacity, width, laps: laps.field::<T>() })
    }
}
