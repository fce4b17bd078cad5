//! Untyped memory that a kernel can reach. Each block has one owner, whose drop retires it.

use super::Gpu;
use super::error::{Doing, Error};
use crate::CapacityError;
use bytemuck::Pod;
use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};
use std::ptr::NonNull;

/// Something that the driver must be told to free.
pub(super) enum Resource {
    Device(u64),
    Pinned(NonNull<u8>),
    /// The caller's pages, which were pinned where they lie.
    Registered(NonNull<u8>),
    /// A segment whose pages were pinned where they lie.
    #[cfg(feature = "shm")]
    Segment(crate::shm::Feed),
    Module(sys::CUmodule),
}

// SAFETY: the driver's handles belong to no thread.
unsafe impl Send for Resource {}
// SAFETY: a shared `Resource` does nothing.
unsafe impl Sync for Resource {}

impl Resource {
    /// # Safety
    /// Nothing will use it again.
    pub(super) unsafe fn free(self) {
        // SAFETY: each came from the matching call. Only a faulted GPU refuses, and that is for good.
        _ = unsafe {
            match self {
                Self::Device(address) => result::free_sync(address),
                Self::Pinned(base) => result::free_host(base.as_ptr().cast()),
                Self::Registered(base) => sys::cuMemHostUnregister(base.as_ptr().cast()).result(),
                #[cfg(feature = "shm")]
                Self::Segment(feed) => sys::cuMemHostUnregister(feed.base.as_ptr().cast())
                    .result()
                    .map(|()| feed.finish()),
                Self::Module(module) => result::module::unload(module),
            }
        };
    }
}

/// Retires a resource when dropped.
pub(super) struct Owned {
    pub(super) gpu: Gpu,
    resource: Option<Resource>,
}

impl Owned {
    pub(super) fn new(gpu: &Gpu, resource: Resource) -> Self {
        Self { gpu: gpu.clone(), resource: Some(resource) }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.gpu.retire(self.resource.take());
    }
}

fn allocated<T>(block: Result<T, DriverError>, bytes: usize) -> Result<T, Error> {
    match block {
        Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
            Err(CapacityError::NoMemory(bytes).into())
        }
        block => block.doing("allocate memory"),
    }
}

/// A block of device memory, aligned to 256 bytes.
pub(super) struct DeviceMemory {
    owned: Owned,
    address: u64,
    bytes: usize,
}

impl DeviceMemory {
    pub(super) fn zeroed(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        gpu.bind()?;
        gpu.retire(None);
        // SAFETY: the block is filled before anything reads it.
        let address = allocated(unsafe { result::malloc_sync(bytes.max(1)) }, bytes)?;
        let memory = Self { owned: Owned::new(gpu, Resource::Device(address)), address, bytes };
        memory.fill(0)?;
        Ok(memory)
    }

    /// A block that the caller keeps, and frees.
    ///
    /// # Safety
    /// The GPU reaches `bytes` at `address` for as long as this value is used.
    pub(super) unsafe fn borrowed(gpu: &Gpu, address: u64, bytes: usize) -> Self {
        Self { owned: Owned { gpu: gpu.clone(), resource: None }, address, bytes }
    }

    pub(super) fn gpu(&self) -> &Gpu {
        &self.owned.gpu
    }

    pub(super) fn address(&self) -> u64 {
        self.address
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn fill(&self, byte: u8) -> Result<(), Error> {
        // SAFETY: this is the whole block.
        self.gpu()
            .transfer(|on| unsafe { result::memset_d8_async(self.address, byte, self.bytes, on) })
    }

    /// Copies `items` to byte `offset`, even while kernels run.
    pub(super) fn write<T: Pod>(&self, offset: usize, items: &[T]) -> Result<(), Error> {
        let to = self.checked(offset, size_of_val(items));
        // SAFETY: the bytes are in the block, and `transfer` waits for the copy.
        self.gpu().transfer(|on| unsafe { result::memcpy_htod_async(to, items, on) })
    }

    /// Fills `out` from byte `offset`, even while kernels run.
    pub(super) fn read<T: Pod>(&self, offset: usize, out: &mut [T]) -> Result<(), Error> {
        let from = self.checked(offset, size_of_val(out));
        // SAFETY: the bytes are in the block, any bytes are a `T`, and `transfer` waits for the copy.
        self.gpu().transfer(|on| unsafe { result::memcpy_dtoh_async(out, from, on) })
    }

    fn checked(&self, offset: usize, bytes: usize) -> u64 {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "the copy leaves its block");
        self.address + offset as u64
    }
}

/// # Safety
/// `bytes` at `base` stay mapped until they are unregistered.
unsafe fn register(base: NonNull<u8>, bytes: usize) -> Result<(), DriverError> {
    let flags = sys::CU_MEMHOSTREGISTER_DEVICEMAP;
    // SAFETY: promised by the caller.
    unsafe { sys::cuMemHostRegister_v2(base.as_ptr().cast(), bytes, flags) }.result()
}

/// Host memory that stays where it is, so that a kernel can reach it over the bus.
pub(super) struct PinnedMemory {
    _owned: Owned,
    base: NonNull<u8>,
    address: u64,
}

// SAFETY: it only hands out a raw pointer.
unsafe impl Send for PinnedMemory {}
// SAFETY: as above.
unsafe impl Sync for PinnedMemory {}

impl PinnedMemory {
    /// It is cached, not write-combined, because the CPU polls it.
    pub(super) fn zeroed(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        gpu.bind()?;
        // SAFETY: the block is filled before anything reads it.
        let base = unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
        let base = NonNull::new(allocated(base, bytes)?.cast::<u8>()).ok_or(CapacityError::Zero)?;
        // SAFETY: the block is ours, and this long.
        unsafe { base.write_bytes(0, bytes) };
        Self::mapped(Owned::new(gpu, Resource::Pinned(base)), base)
    }

    /// # Safety
    /// `bytes` at `base` stay mapped until the block is freed.
    pub(super) unsafe fn in_place(
        gpu: &Gpu,
        base: NonNull<u8>,
        bytes: usize,
    ) -> Result<Self, Error> {
        if bytes == 0 {
            return Err(CapacityError::Zero.into());
        }
        gpu.bind()?;
        // SAFETY: promised by the caller.
        unsafe { register(base, bytes) }.doing("pin the memory")?;
        Self::mapped(Owned::new(gpu, Resource::Registered(base)), base)
    }

    /// Pins a segment's pages.
    #[cfg(feature = "shm")]
    pub(super) fn of_segment(gpu: &Gpu, feed: crate::shm::Feed) -> Result<Self, Error> {
        let base = feed.base;
        gpu.bind()?;
        // SAFETY: the feed keeps the pages mapped until they are unregistered.
        unsafe { register(base, feed.bytes) }.doing("pin the segment")?;
        Self::mapped(Owned::new(gpu, Resource::Segment(feed)), base)
    }

    fn mapped(owned: Owned, base: NonNull<u8>) -> Result<Self, Error> {
        let mut address = 0;
        // SAFETY: the memory is pinned.
        unsafe { sys::cuMemHostGetDevicePointer_v2(&mut address, base.as_ptr().cast(), 0) }
            .result()
            .doing("map host memory for the GPU")?;
        Ok(Self { _owned: owned, base, address })
    }

    /// Where the host finds it.
    pub(super) fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// Where a kernel finds it.
    pub(super) fn address(&self) -> u64 {
        self.address
    }
}
