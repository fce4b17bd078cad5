//! Untyped memory that a kernel can reach. Each block has one owner, which hands it back to the GPU.

use super::driver::{DEVICE_MAP, Doing, OUT_OF_MEMORY};
use super::error::Error;
use super::gpu::{Gpu, Owned};
use super::library::Code;
use super::reclaim::Resource;
use crate::CapacityError;
use bytemuck::Pod;
use std::ptr::{self, NonNull};

fn allocated(result: Result<(), Code>, bytes: usize) -> Result<(), Error> {
    match result {
        Err(OUT_OF_MEMORY) => Err(CapacityError::NoMemory(bytes).into()),
        result => result.doing("allocate memory"),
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
        gpu.tidy();
        let (cuda, mut address) = (gpu.context().enter()?, 0);
        // SAFETY: the block is filled before anything reads it.
        allocated(unsafe { cuda.cuMemAlloc_v2(&mut address, bytes.max(1)) }, bytes)?;
        let memory =
            Self { owned: Owned::new(gpu, Some(Resource::Device(address))), address, bytes };
        memory.fill(0)?;
        Ok(memory)
    }

    /// A block that the caller keeps, and frees.
    ///
    /// # Safety
    /// The GPU reaches `bytes` at `address` for as long as this value is used.
    pub(super) unsafe fn borrowed(gpu: &Gpu, address: u64, bytes: usize) -> Self {
        Self { owned: Owned::new(gpu, None), address, bytes }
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

    /// Keeps the crate's launches off the block until the result is dropped, so that the host can change it by copies.
    pub(super) fn exclude_launches(&self) -> Result<impl Sized, Error> {
        self.gpu().exclude_launches(self.address..self.address + self.bytes as u64)
    }

    /// The offset of an address in the block.
    pub(super) fn offset_of(&self, address: u64) -> usize {
        (address - self.address) as usize
    }

    pub(super) fn fill(&self, byte: u8) -> Result<(), Error> {
        // SAFETY: this is the whole block.
        self.gpu().transfer(|cuda, on| unsafe {
            cuda.cuMemsetD8Async(self.address, byte, self.bytes, on)
        })
    }

    /// Copies `items` to byte `offset`, even while kernels run.
    pub(super) fn write<T: Pod>(&self, offset: usize, items: &[T]) -> Result<(), Error> {
        let (from, bytes) = (items.as_ptr().cast(), size_of_val(items));
        let to = self.checked(offset, bytes);
        // SAFETY: the bytes are in the block, and `transfer` waits for the copy.
        self.gpu().transfer(|cuda, on| unsafe { cuda.cuMemcpyHtoDAsync_v2(to, from, bytes, on) })
    }

    /// Fills `out` from byte `offset`, even while kernels run.
    pub(super) fn read<T: Pod>(&self, offset: usize, out: &mut [T]) -> Result<(), Error> {
        let (bytes, to) = (size_of_val(out), out.as_mut_ptr().cast());
        let from = self.checked(offset, bytes);
        // SAFETY: the bytes are in the block, any bytes are a `T`, and `transfer` waits for the copy.
        self.gpu().transfer(|cuda, on| unsafe { cuda.cuMemcpyDtoHAsync_v2(to, from, bytes, on) })
    }

    /// The word at byte `offset`.
    pub(super) fn load(&self, offset: usize) -> Result<u64, Error> {
        let mut word = [0];
        self.read(offset, &mut word).map(|()| word[0])
    }

    pub(super) fn store(&self, offset: usize, word: u64) -> Result<(), Error> {
        self.write(offset, &[word])
    }

    fn checked(&self, offset: usize, bytes: usize) -> u64 {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "the copy leaves its block");
        self.address + offset as u64
    }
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
    /// An uninitialised block. It is cached, not write-combined, because the CPU polls it.
    pub(super) fn new(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        let pages = match gpu.take_pinned(bytes) {
            Some(pages) => pages,
            None => {
                let (cuda, mut base) = (gpu.context().enter()?, ptr::null_mut());
                // SAFETY: the call only fills in its result.
                allocated(unsafe { cuda.cuMemHostAlloc(&mut base, bytes, DEVICE_MAP) }, bytes)?;
                NonNull::slice_from_raw_parts(NonNull::new(base).ok_or(CapacityError::Zero)?, bytes)
            }
        };
        Self::mapped(Owned::new(gpu, Some(Resource::Pinned(pages))), pages)
    }

    /// Pins `pages` where they lie.
    ///
    /// # Safety
    /// `resource` stands for the pages, which stay mapped until it has been freed.
    pub(super) unsafe fn in_place(
        gpu: &Gpu,
        pages: NonNull<[u8]>,
        resource: Resource,
    ) -> Result<Self, Error> {
        if pages.is_empty() {
            return Err(CapacityError::Zero.into());
        }
        let cuda = gpu.context().enter()?;
        // SAFETY: promised by the caller.
        unsafe { cuda.cuMemHostRegister_v2(pages.as_ptr().cast(), pages.len(), DEVICE_MAP) }
            .doing("pin the memory")?;
        Self::mapped(Owned::new(gpu, Some(resource)), pages)
    }

    fn mapped(owned: Owned, pages: NonNull<[u8]>) -> Result<Self, Error> {
        let (cuda, base, mut address) = (owned.gpu.context().enter()?, pages.cast::<u8>(), 0);
        // SAFETY: the memory is pinned.
        unsafe { cuda.cuMemHostGetDevicePointer_v2(&mut address, base.as_ptr(), 0) }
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
