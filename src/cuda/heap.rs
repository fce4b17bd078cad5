//! The owner of a page heap in device memory.
//!
//! Invariant: only kernels change the page map. The host allocates and frees by launching one.

use super::memory::DeviceMemory;
use super::{buffer::Buffer, builtin, error::Error, gpu::Gpu, kernel::Kernel};
use crate::heap::Geometry;
use crate::launch::{Access, Args, Grid};
use crate::{HeapError, device};
use bytemuck::Pod;
use parking_lot::Mutex;
use std::fmt;

const PAGE: usize = crate::Heap::PAGE;
/// What the kernels in `builtin.cu` reply when the heap refuses.
const REFUSED: u64 = u64::MAX;

/// A heap of 64-byte pages on a GPU. Any thread of any kernel, or the host, may free any block.
///
/// ```no_run
/// use wavequeue::cuda::{Gpu, Heap};
/// use wavequeue::launch::{Args, Grid};
///
/// let gpu = Gpu::new(0)?;
/// let source = r#"
///     #include <wavequeue/wavequeue.hpp>
///     extern "C" __global__ void scratch(wavequeue::Heap heap) {
///         void* block = heap.alloc(wavequeue::Wave::active(), 100);
///         heap.free(block);
///     }"#;
/// let kernel = gpu.compile(source)?.kernel("scratch")?;
/// let heap = Heap::new(&gpu, 4 << 20)?;
/// let mut args = Args::new();
/// args.set(0, &heap.handle())?;
/// // SAFETY: the kernel takes a heap, and frees only its own blocks.
/// unsafe { kernel.launch(Grid::new([64], [256])?, &args) }?.wait()?;
/// assert_eq!(heap.available()?, heap.capacity());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Heap {
    memory: DeviceMemory,
    geometry: Geometry,
    alloc: Kernel,
    free: Kernel,
    reply: Mutex<Buffer<u64>>,
}

// No code of the caller's runs under its lock.
impl std::panic::RefUnwindSafe for Heap {}

impl Heap {
    /// A heap with `bytes` to give out, rounded up to whole pages. A GPU's first heap or queue
    /// loads a few small kernels, and so waits for running ones.
    ///
    /// # Errors
    /// If `bytes` is zero or reaches 128 GiB, or the GPU has no room.
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        let geometry = Geometry::new(bytes)?;
        Ok(Self {
            memory: DeviceMemory::zeroed(gpu, geometry.layout.size())?,
            geometry,
            alloc: builtin::kernel(gpu, "heap_alloc")?,
            free: builtin::kernel(gpu, "heap_free")?,
            reply: Mutex::new(Buffer::zeroed(gpu, 1)?),
        })
    }

    /// The argument for a kernel's `wavequeue::Heap` parameter.
    #[must_use]
    pub fn handle(&self) -> device::Heap {
        let at = |offset: usize| self.memory.address() + offset as u64;
        let pages = self.geometry.pages as u64;
        device::Heap { map: at(Geometry::MAP), data: at(self.geometry.data()), pages }
    }

    /// Allocates from the host, and returns the block's offset. It runs one thread on the GPU, and
    /// so waits while other kernels fill the chip.
    ///
    /// # Errors
    /// [`Error::Heap`] if `size` is too large, or no run fits.
    pub fn alloc(&self, size: usize) -> Result<usize, Error> {
        if size > self.capacity() {
            return Err(HeapError::TooLarge { size, capacity: self.capacity() }.into());
        }
        Ok(self.ask(&self.alloc, size)?.ok_or(HeapError::Exhausted { size })?)
    }

    /// Frees the block at `offset` from the host, in the same way. No kernel may still be using it.
    ///
    /// # Errors
    /// [`Error::Heap`] if no block starts there.
    pub fn free(&self, offset: usize) -> Result<(), Error> {
        self.ask(&self.free, offset)?.ok_or(HeapError::NoBlock { offset })?;
        Ok(())
    }

    fn ask(&self, kernel: &Kernel, question: usize) -> Result<Option<usize>, Error> {
        let (reply, mut args) = (self.reply.lock(), Args::new());
        args.set(0, &self.handle())?;
        args.set(1, &(question as u64))?;
        args.set_buffer(2, &*reply, Access::Write)?;
        // SAFETY: both kernels take these arguments, and write only the page map and the reply.
        unsafe { kernel.launch(Grid::new([1], [1]).expect("one thread"), &args) }?.wait()?;
        Ok(Some(reply.to_vec()?[0]).filter(|&reply| reply != REFUSED).map(|reply| reply as usize))
    }

    /// Copies `items` to `offset`. It waits for no kernel.
    ///
    /// # Panics
    /// If they would pass the end of the heap. So does `read`.
    pub fn write<T: Pod>(&self, offset: usize, items: &[T]) -> Result<(), Error> {
        self.memory.write(self.geometry.data().saturating_add(offset), items)
    }

    /// Fills `out` from `offset`. It waits for no kernel.
    pub fn read<T: Pod>(&self, offset: usize, out: &mut [T]) -> Result<(), Error> {
        self.memory.read(self.geometry.data().saturating_add(offset), out)
    }

    /// The bytes in all pages.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.geometry.pages * PAGE
    }

    /// The bytes in free pages, which need not be consecutive. It copies the whole map.
    pub fn available(&self) -> Result<usize, Error> {
        let mut map = vec![0u64; self.geometry.map_words()];
        self.memory.read(Geometry::MAP, &mut map)?;
        let used: usize = map.iter().map(|&word| (word as u32).count_ones() as usize).sum();
        Ok(self.geometry.pages.saturating_sub(used) * PAGE)
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}
