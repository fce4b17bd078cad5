//! A heap of 64-byte pages, for messages too large for a slot.
//!
//! Invariant: no page belongs to two blocks, and no metadata lies among the pages.

mod block;
mod format;
mod hints;
mod map;

pub use block::Block;
pub(crate) use format::Geometry;
pub use format::RegionError;

use crate::memory::{Allocation, LINE};
use crate::sync::{AtomicU64, Tracker, Words};
use crate::{CapacityError, Mask, Refusal};
use arrayvec::ArrayVec;
use format::PAGE;
use hints::Hints;
use map::{Cuts, PageMap};
use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;

/// Why a heap refused a call. A refused call has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HeapError {
    /// The request would not fit even in an empty heap.
    #[error("{size} bytes are more than the heap's {capacity}")]
    TooLarge {
        /// The bytes asked for.
        size: usize,
        /// The heap's size.
        capacity: usize,
    },
    /// No run of free pages is long enough for now.
    #[error("the heap has no free run of {size} bytes")]
    Exhausted {
        /// The bytes asked for.
        size: usize,
    },
    /// The offset did not come from `into_offset`, or its block has been adopted already.
    #[error("no detached block starts at offset {offset}")]
    NotDetached {
        /// The offset that was given.
        offset: usize,
    },
    /// The host tried to free an offset on a GPU that is free already, or is not a block's start.
    #[error("no block starts at offset {offset}")]
    NoBlock {
        /// The offset that was given.
        offset: usize,
    },
    /// A wave's mask does not go with its sizes.
    #[error(transparent)]
    Wave(Refusal),
}

/// A fixed region of 64-byte pages, from which any thread takes runs of any length.
///
/// No call waits or takes a lock, and freed neighbours join. A block travels through a queue as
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

    /// A block of at least `size` bytes, and at least one page.
    ///
    /// # Errors
    /// [`TooLarge`](HeapError::TooLarge) or [`Exhausted`](HeapError::Exhausted). Pages that another
    /// thread is claiming or freeing at that moment count as used.
    #[inline]
    pub fn alloc(&self, size: usize) -> Result<Block<'_>, HeapError> {
        let count = self.pages_for(size)?;
        let start = self.hints.reserve(&self.map, Cuts(&[count]));
        start
            .map(|start| Block::new(self, start..start + count))
            .ok_or(HeapError::Exhausted { size })
    }

    /// A block of `sizes[lane]` bytes for each active lane, in order of rank, with one reservation.
    /// Each is freed on its own. If no one run holds them all, they are placed one by one.
    ///
    /// # Errors
    /// As [`alloc`](Self::alloc), or if `sizes` does not reach every active lane. No lane then has
    /// a block.
    pub fn alloc_wave(
        &self,
        mask: Mask,
        sizes: &[usize],
    ) -> Result<impl ExactSizeIterator<Item = Block<'_>> + fmt::Debug + use<'_>, HeapError> {
        mask.check_within(sizes.len()).map_err(HeapError::Wave)?;
        let mut cuts = ArrayVec::<usize, { Mask::LANES }>::new();
        for lane in mask.lanes() {
            cuts.push(Cuts(&cuts).pages() + self.pages_for(sizes[lane])?);
        }
        let could_fit = (1..=self.geometry.pages).contains(&Cuts(&cuts).pages());
        let mut blocks = ArrayVec::<Block<'_>, { Mask::LANES }>::new();
        if could_fit && let Some(start) = self.hints.reserve(&self.map, Cuts(&cuts)) {
            let mut next = start;
            for cut in cuts {
                blocks.push(Block::new(self, next..start + cut));
                next = start + cut;
            }
        } else {
            for lane in mask.lanes() {
                blocks.push(self.alloc(sizes[lane])?);
            }
        }
        Ok(blocks.into_iter())
    }

    /// Takes over the block that [`Block::into_offset`] left at `offset`.
    ///
    /// # Errors
    /// [`NotDetached`](HeapError::NotDetached) for any other offset, and for a second adoption.
    pub fn adopt(&self, offset: usize) -> Result<Block<'_>, HeapError> {
        Block::adopt(self, offset)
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

    #[inline]
    fn pages_for(&self, size: usize) -> Result<usize, HeapError> {
        if size > self.capacity() {
            return Err(HeapError::TooLarge { size, capacity: self.capacity() });
        }
        Ok(size.div_ceil(PAGE).max(1))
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
