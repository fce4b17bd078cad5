//! A heap of 64-byte pages, from which a wave takes all its blocks with one reservation.
//!
//! Invariant: no page belongs to two blocks, and no metadata lies among the pages.

mod block;
mod error;
mod format;
mod hints;
mod map;

pub use block::Block;
pub use error::HeapError;
pub(crate) use format::Geometry;
pub use format::RegionError;

use crate::CapacityError;
use crate::memory::{Allocation, LINE};
use crate::sync::{AtomicU64, Tracker, Words};
use format::PAGE;
use hints::Hints;
use map::PageMap;
use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;

/// A fixed region of 64-byte pages, from which any thread takes runs of any length.
///
/// No call waits or takes a lock, and neighbouring free runs merge. A block travels through a queue as
/// its offset:
///
/// ```
/// let heap = wavequeue::Heap::new(1 << 20)?;
/// let (tx, rx) = wavequeue::bounded(16);
///
/// let mut block = heap.alloc(1000)?;
/// block[..5].copy_from_slice(b"hello");
/// tx.push(block.into_offset())?;
///
/// let block = heap.adopt(rx.pop()?)?;
/// assert_eq!(&block[..5], b"hello");
/// drop(block);
/// assert_eq!(heap.available(), heap.capacity());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Heap {
    map: PageMap,
    /// A bit for each page, set while a block that starts there travels as its offset.
    detached: Words<AtomicU64>,
    hints: Hints,
    data: NonNull<u8>,
    tracker: Tracker,
    geometry: Geometry,
    /// The region, unless the caller owns it.
    _memory: Option<Allocation>,
}

// SAFETY: the metadata is atomic, and a page is reached only through the one block that owns it.
unsafe impl Send for Heap {}
// SAFETY: as above.
unsafe impl Sync for Heap {}

impl Heap {
    /// The size of a page, which is also the alignment of every block.
    pub const PAGE: usize = PAGE;
    /// The size of [`Heap::default`]: 4 MiB.
    pub const DEFAULT_BYTES: usize = 4 << 20;

    /// A heap with `bytes` to give out, rounded up to whole pages.
    ///
    /// # Errors
    /// If `bytes` is zero or reaches 128 GiB, or there is no memory for it.
    pub fn new(bytes: usize) -> Result<Self, CapacityError> {
        let geometry = Geometry::new(bytes)?;
        // Aligned by hand, because the allocator would write to every page of an aligned block.
        let size = geometry.layout.size();
        let padded =
            Layout::array::<u8>(size + LINE).map_err(|_| CapacityError::TooLarge(bytes))?;
        let memory = Allocation::zeroed(padded)?;
        // SAFETY: the block has a line to spare, zeroes are an empty map, and the heap keeps it.
        Ok(unsafe {
            let base = memory.base().add(memory.base().addr().get().wrapping_neg() % LINE);
            Self::over(base, geometry, Some(memory))
        })
    }

    /// The size and alignment of the region that [`init`](Self::init) needs for `bytes`.
    ///
    /// # Errors
    /// If `bytes` is zero or reaches 128 GiB.
    pub fn layout(bytes: usize) -> Result<Layout, CapacityError> {
        Geometry::new(bytes).map(|geometry| geometry.layout)
    }

    /// Makes an empty heap of `bytes` in memory that the caller owns.
    ///
    /// ```
    /// use std::{alloc, ptr::NonNull};
    /// use wavequeue::Heap;
    ///
    /// let layout = Heap::layout(4096)?;
    /// // SAFETY: the region is zeroed, only these heaps use it, and it is freed after them.
    /// unsafe {
    ///     let base = NonNull::new(alloc::alloc_zeroed(layout)).expect("memory");
    ///     let region = NonNull::slice_from_raw_parts(base, layout.size());
    ///     let offset = Heap::init(region, 4096)?.alloc(100)?.into_offset();
    ///     assert_eq!(Heap::attach(region)?.adopt(offset)?.len(), 128);
    ///     alloc::dealloc(base.as_ptr(), layout);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the region does not meet [`layout`](Self::layout). It is then untouched.
    ///
    /// # Safety
    /// As for [`attach`](Self::attach), and nothing else uses the region until this returns.
    pub unsafe fn init(region: NonNull<[u8]>, bytes: usize) -> Result<Self, RegionError> {
        let geometry = Geometry::new(bytes)?;
        // SAFETY: promised by the caller, and `write` checks the size and the alignment.
        unsafe {
            geometry.write(region)?;
            Ok(Self::over(region.cast(), geometry, None))
        }
    }

    /// Joins a heap that [`init`](Self::init) has made, through any mapping at any address.
    /// Offsets mean the same in all of them.
    ///
    /// # Errors
    /// If the region is misaligned or short, or its header is foreign or damaged.
    ///
    /// # Safety
    /// The region is initialised, and stays readable and writable while the heap lives. Meanwhile
    /// only heaps and their blocks access it, and `init` does not run on it. A peer that scribbles
    /// on the map can make blocks overlap, but no bytes make a heap reach outside its region.
    pub unsafe fn attach(region: NonNull<[u8]>) -> Result<Self, RegionError> {
        // SAFETY: promised by the caller, and `read` checks the size and the alignment.
        unsafe { Ok(Self::over(region.cast(), Geometry::read(region)?, None)) }
    }

    /// # Safety
    /// `base` is the start of a region of `geometry`, such as `attach` needs.
    unsafe fn over(base: NonNull<u8>, geometry: Geometry, memory: Option<Allocation>) -> Self {
        // SAFETY: all three parts lie in the region, and are aligned.
        let (map, detached, data) = unsafe {
            (
                Words::at(base.add(Geometry::MAP), geometry.map_words()),
                Words::at(base.add(geometry.detached()), geometry.detached_words()),
                base.add(geometry.data()),
            )
        };
        let map = PageMap::new(map, geometry.pages);
        let tracker = Tracker::new(data.cast::<[u8; PAGE]>(), geometry.pages);
        Self { map, detached, hints: Hints::new(), data, tracker, geometry, _memory: memory }
    }

    /// The bytes in all pages.
    #[inline]
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.geometry.pages * PAGE
    }

    /// The bytes in free pages, which need not be consecutive. It reads the whole map.
    #[must_use]
    pub fn available(&self) -> usize {
        self.map.free_pages() * PAGE
    }
}

impl Default for Heap {
    /// A heap of [`DEFAULT_BYTES`](Self::DEFAULT_BYTES). Panics if there is no memory for it.
    fn default() -> Self {
        Self::new(Self::DEFAULT_BYTES).expect("memory for a heap of the default size")
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}
