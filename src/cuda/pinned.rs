//! The caller's own host memory, made reachable for kernels.

use super::memory::PinnedMemory;
use super::{Error, Gpu};
use std::fmt;
use std::ptr::NonNull;

/// Host memory of your own, such as a symmetric heap, which kernels can reach over the bus.
///
/// The GPU and the host may share no atomic updates, so let only one side update each word.
pub struct Pinned(PinnedMemory);

impl Pinned {
    /// Pins `memory` where it lies. Dropping the value unpins it, as [`Gpu`] describes.
    ///
    /// # Errors
    /// If it is empty, some of it is pinned already, or the driver cannot pin it.
    ///
    /// # Safety
    /// `memory` stays mapped and writable until this value has been dropped, and every launch that
    /// was running then has been waited for.
    pub unsafe fn new<T>(gpu: &Gpu, memory: NonNull<[T]>) -> Result<Self, Error> {
        let bytes = memory.len() * size_of::<T>();
        // SAFETY: promised by the caller.
        unsafe { PinnedMemory::in_place(gpu, memory.cast(), bytes) }.map(Self)
    }

    /// Where a kernel finds the first byte.
    #[must_use]
    pub fn address(&self) -> u64 {
        self.0.address()
    }
}

impl fmt::Debug for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pinned").field("address", &self.address()).finish()
    }
}
