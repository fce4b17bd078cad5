//! Allocation, and the [`Block`] that owns a run of pages.
//!
//! Invariant: a claimed run has one [`Block`], or else the detached bit of its first page is set.

use super::format::PAGE;
use super::map::{Cuts, Run};
use super::{Heap, HeapError};
use crate::wave::Mask;
use arrayvec::ArrayVec;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{fmt, mem, ptr};

impl Heap {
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

    #[inline]
    fn pages_for(&self, size: usize) -> Result<usize, HeapError> {
        if size > self.capacity() {
            return Err(HeapError::TooLarge { size, capacity: self.capacity() });
        }
        Ok(size.div_ceil(PAGE).max(1))
    }
}

/// Whole pages of a [`Heap`], as bytes. They hold whatever was last written there. Dropping the
/// block, on any thread, frees them.
///
/// A block cannot outlive its heap:
///
/// ```compile_fail,E0505
/// let heap = wavequeue::Heap::default();
/// let block = heap.alloc(1).unwrap();
/// drop(heap);
/// ```
#[must_use = "dropping a block frees it at once"]
pub struct Block<'h> {
    heap: &'h Heap,
    run: Run,
}

impl<'h> Block<'h> {
    /// The caller has claimed `run`, and gives it to no other block.
    #[inline]
    fn new(heap: &'h Heap, run: Run) -> Self {
        Self { heap, run }
    }

    fn adopt(heap: &'h Heap, offset: usize) -> Result<Self, HeapError> {
        let (start, refused) = (offset / PAGE, HeapError::NotDetached { offset });
        if offset >= heap.capacity() || !offset.is_multiple_of(PAGE) {
            return Err(refused);
        }
        let (word, bit) = detached_bit(start);
        // Acquire: pairs with the update in `into_offset`.
        if heap.detached[word].fetch_and(!bit, Acquire) & bit == 0 {
            return Err(refused);
        }
        heap.map.block_at(start).map(|run| Self::new(heap, run)).ok_or(refused)
    }

    /// The distance from the heap's first page, in bytes: a multiple of 64.
    #[inline]
    #[must_use]
    pub fn offset(&self) -> usize {
        self.run.start * PAGE
    }

    /// Detaches the block, so that it can travel as its offset. It stays allocated until
    /// [`Heap::adopt`] makes a block of it again.
    #[must_use = "the offset is the only way to free the block"]
    pub fn into_offset(self) -> usize {
        let (offset, (word, bit)) = (self.offset(), detached_bit(self.run.start));
        // Release: pairs with the update in `adopt`. Its caller may have guessed the offset, so
        // nothing else need order our writes before its reads.
        self.heap.detached[word].fetch_or(bit, Release);
        mem::forget(self);
        offset
    }

    #[inline]
    fn bytes(&self) -> *mut [u8] {
        let first = self.heap.data.as_ptr().wrapping_add(self.offset());
        ptr::slice_from_raw_parts_mut(first, self.run.len() * PAGE)
    }
}

fn detached_bit(page: usize) -> (usize, u64) {
    (page / u64::BITS as usize, 1 << (page % u64::BITS as usize))
}

impl Deref for Block<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.heap.tracker.read(self.run.clone());
        // SAFETY: the pages are in the heap and initialised, and no other block covers them.
        unsafe { &*self.bytes() }
    }
}

impl DerefMut for Block<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.heap.tracker.write(self.run.clone());
        // SAFETY: as in `deref`, and the block is borrowed uniquely.
        unsafe { &mut *self.bytes() }
    }
}

impl Drop for Block<'_> {
    #[inline]
    fn drop(&mut self) {
        self.heap.map.release(self.run.clone());
        self.heap.hints.note_freed(self.run.start);
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.run.len() * PAGE;
        f.debug_struct("Block").field("offset", &self.offset()).field("len", &len).finish()
    }
}
