//! Pinned host memory for the peers, from the driver itself.

use crate::Result;
use cudarc::driver::{CudaContext, result, sys};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Zeroed words. With unified addressing, a kernel finds them where the host does.
pub struct Pinned {
    pub context: Arc<CudaContext>,
    base: *mut u64,
    len: usize,
}

// SAFETY: a shared `Pinned` gives out only atomics.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(len: usize) -> Result<Self> {
        let context = CudaContext::new(0)?;
        // SAFETY: the block is filled before anything reads it.
        let base = unsafe {
            let base = result::malloc_host(8 * len, sys::CU_MEMHOSTALLOC_DEVICEMAP)?.cast::<u64>();
            base.write_bytes(0, len);
            base
        };
        Ok(Self { context, base, len })
    }

    pub fn address(&self, word: usize) -> u64 {
        self.words()[word].as_ptr() as u64
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the block is this long, and initialised.
        unsafe { std::slice::from_raw_parts(self.base.cast(), self.len) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [u64] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.base, self.len) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the block is ours, and the driver waits for kernels that use it.
        _ = unsafe { result::free_host(self.base.cast()) };
    }
}
