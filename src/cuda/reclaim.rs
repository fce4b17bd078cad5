//! Gives memory and modules back to the driver, without waiting for other people's kernels.
//!
//! The driver frees device memory in the order of a CUDA stream. But to free or unpin host memory,
//! or to unload a module, it waits for every kernel in the context. So those are kept, and a pinned
//! block is used again, until the caller asks for a trim or they pass a limit.
//!
//! Invariant: no kernel uses anything that is released or kept.

use super::context::Current;
use super::driver::{CUmodule, CUstream};
use std::ptr::NonNull;

/// The most resources that are kept, and the most host memory among them.
const MOST_KEPT: usize = 64;
const MOST_KEPT_BYTES: usize = 256 << 20;

/// Something that the driver must be told to free.
pub(super) enum Resource {
    Device(u64),
    Pinned(NonNull<[u8]>),
    /// The caller's pages, which must be unpinned before the caller unmaps them.
    Registered(NonNull<[u8]>),
    /// A segment's pages, while its stream is open.
    #[cfg(feature = "shm")]
    Segment(crate::shm::ProducerSeat),
    /// A segment's pages, and what keeps them mapped.
    #[cfg(feature = "shm")]
    ClosedSegment {
        pages: NonNull<[u8]>,
        _mapping: std::sync::Arc<dyn Send + Sync>,
    },
    Module(CUmodule),
}

// SAFETY: any thread may free the memory.
unsafe impl Send for Resource {}
// SAFETY: a shared `Resource` does nothing.
unsafe impl Sync for Resource {}
// It is never seen half changed.
impl std::panic::UnwindSafe for Resource {}
impl std::panic::RefUnwindSafe for Resource {}

impl Resource {
    fn host_bytes(&self) -> usize {
        match self {
            Self::Pinned(pages) => pages.len(),
            #[cfg(feature = "shm")]
            Self::ClosedSegment { pages, .. } => pages.len(),
            _ => 0,
        }
    }

    /// Waits for every kernel in the context.
    ///
    /// # Safety
    /// Nothing will use it again.
    unsafe fn free(self, cuda: &Current) {
        // SAFETY: each came from the matching call. Only a faulted GPU refuses, and that is for good.
        _ = unsafe {
            match &self {
                Self::Device(address) => cuda.cuMemFree_v2(*address),
                Self::Pinned(pages) => cuda.cuMemFreeHost(pages.as_ptr().cast()),
                Self::Registered(pages) => cuda.cuMemHostUnregister(pages.as_ptr().cast()),
                #[cfg(feature = "shm")]
                Self::Segment(crate::shm::ProducerSeat { pages, .. })
                | Self::ClosedSegment { pages, .. } => {
                    cuda.cuMemHostUnregister(pages.as_ptr().cast())
                }
                Self::Module(module) => cuda.cuModuleUnload(*module),
            }
        };
    }
}

/// What nobody uses any more, and freeing would have to wait for.
#[derive(Default)]
pub(super) struct Kept(Vec<Resource>);

impl Kept {
    /// Frees or keeps `resources`.
    ///
    /// # Safety
    /// Nothing will use them again, and `stream` is idle.
    pub(super) unsafe fn release(
        &mut self,
        cuda: &Current,
        stream: CUstream,
        resources: Vec<Resource>,
    ) {
        // SAFETY: promised by the caller.
        unsafe {
            for resource in resources {
                match resource {
                    // A GPU with no memory pools refuses this.
                    Resource::Device(address) if cuda.cuMemFreeAsync(address, stream).is_ok() => {}
                    // After a fault the stream is not closed, so its consumer finds it deserted.
                    #[cfg(feature = "shm")]
                    Resource::Segment(seat) if cuda.cuStreamSynchronize(stream).is_ok() => {
                        let pages = seat.pages;
                        self.0.push(Resource::ClosedSegment { pages, _mapping: seat.finish() });
                    }
                    Resource::Pinned(_) | Resource::Module(_) => self.0.push(resource),
                    _ => resource.free(cuda),
                }
            }
            _ = cuda.cuStreamSynchronize(stream);
        }
        let bytes: usize = self.0.iter().map(Resource::host_bytes).sum();
        if self.0.len() > MOST_KEPT || bytes > MOST_KEPT_BYTES {
            self.trim(cuda);
        }
    }

    /// A kept block of pinned memory that is `bytes` long.
    pub(super) fn take_pinned(&mut self, bytes: usize) -> Option<NonNull<[u8]>> {
        let (index, pages) = self.0.iter().enumerate().find_map(|(index, kept)| match kept {
            Resource::Pinned(pages) if pages.len() == bytes => Some((index, *pages)),
            _ => None,
        })?;
        self.0.swap_remove(index);
        Some(pages)
    }

    /// Frees everything, which waits for every kernel in the context.
    pub(super) fn trim(&mut self, cuda: &Current) {
        // SAFETY: nothing uses what is kept.
        self.0.drain(..).for_each(|resource| unsafe { resource.free(cuda) });
    }
}
