//! An aligned block from the global allocator, with failure reported as an error.

use crate::CapacityError;
use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// Words that different threads write are kept this many bytes apart. It is fixed, not the
/// target's line size, because shared layouts depend on it.
pub(crate) const LINE: usize = 128;

/// Owns the block, and knows nothing of what is in it.
pub(crate) struct Allocation {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it only hands out a raw pointer, and any thread may free a block.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Uninitialised room for `len` items, on a line of its own.
    pub(crate) fn array<T>(len: usize) -> Result<Self, CapacityError> {
        let layout = Layout::from_size_align(
            size_of::<T>().saturating_mul(len).max(1),
            align_of::<T>().max(LINE),
        )
        .map_err(|_| CapacityError::TooLarge(len))?;
        // SAFETY: the size is at least 1.
        Self::checked(unsafe { alloc::alloc(layout) }, layout)
    }

    /// A block of zeroes.
    pub(crate) fn zeroed(layout: Layout) -> Result<Self, CapacityError> {
        if layout.size() == 0 {
            return Err(CapacityError::Zero);
        }
        // SAFETY: the size is not zero.
        Self::checked(unsafe { alloc::alloc_zeroed(layout) }, layout)
    }

    fn checked(base: *mut u8, layout: Layout) -> Result<Self, CapacityError> {
        let base = NonNull::new(base).ok_or(CapacityError::NoMemory(layout.size()))?;
        Ok(Self { base, layout })
    }

    pub(crate) fn base(&self) -> NonNull<u8> {
        self.base
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the block came from the global allocator with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
