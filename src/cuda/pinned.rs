//! The caller's own host memory, made reachable for kernels.

use super::memory::PinnedMemory;
use super::{error::Error, gpu::Gpu, reclaim::Resource};
use std::fmt;
use std::ptr::NonNull;

/// Host memory of your own, such as a symmetric heap, which kernels can reach over the bus.
///
/// The GPU and the host may share no atomic updates, so let only one side update each word.
pub struct Pinned(PinnedMemory);

impl Pinned {
    /// Pins `memory` where it lies. Dropping the value unpins it, once none of this crate's
    /// launches is running. Unlike other drops, that waits for any other kernel on the GPU.
    ///
    /// # Errors
    /// If it is empty, some of it is pinned already, or the driver cannot pin it.
    ///
    /// # Safety
    /// `memory` stays mapped and writable until this value has been dropped, and every launch that
    /// was running then has been waited for.
    pub unsafe fn new<T>(gpu: &Gpu, memory: NonNull<[T]>) -> Result<Self, Error> {
        let pages = NonNull::slice_from_raw_parts(memory.cast(), memory.len() * size_of::<T>());
        // SAFETY: promised by the caller.
        unsafe { PinnedMemory::in_place(gpu, pages, Resource::Registered(pages)) }.map(Self)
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
