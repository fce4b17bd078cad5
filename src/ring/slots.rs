//! The ring's array of items. It knows where slots are, and nothing of who may touch them.
//!
//! Every method takes a first slot below the capacity and a count no greater than it, so no access
//! leaves the array, whatever the cursors say.

use crate::Mask;
use crate::sync::Tracker;
use std::ops::Range;
use std::ptr::{self, NonNull};

#[derive(Clone)]
pub(crate) struct Slots<T> {
    base: NonNull<T>,
    capacity: usize,
    tracker: Tracker,
}

// SAFETY: items move between threads through the slots, and one thread at a time reaches each.
unsafe impl<T: Send> Send for Slots<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Slots<T> {}

impl<T> Slots<T> {
    /// # Safety
    /// `base` points to aligned room for `capacity` items, which outlives this value.
    pub(crate) unsafe fn new(base: NonNull<T>, capacity: usize) -> Self {
        Self { base, capacity, tracker: Tracker::new(base, capacity) }
    }

    /// The slot `count` after `slot`.
    #[inline(always)]
    pub(crate) fn after(&self, slot: usize, count: usize) -> usize {
        if count < self.capacity - slot { slot + count } else { count - (self.capacity - slot) }
    }

    #[inline(always)]
    fn runs(&self, slot: usize, count: usize) -> [Range<usize>; 2] {
        let first = count.min(self.capacity - slot);
        [slot..slot + first, 0..count - first]
    }

    #[inline(always)]
    fn run(&self, run: Range<usize>) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(self.base.as_ptr().wrapping_add(run.start), run.len())
    }

    /// The slots before and after the wrap, for the caller to read.
    #[inline(always)]
    pub(crate) fn to_read(&self, slot: usize, count: usize) -> [*mut [T]; 2] {
        self.runs(slot, count).map(|run| {
            self.tracker.read(run.clone());
            self.run(run)
        })
    }

    /// The slots before and after the wrap, for the caller to write.
    #[inline(always)]
    pub(crate) fn to_write(&self, slot: usize, count: usize) -> [*mut [T]; 2] {
        self.runs(slot, count).map(|run| {
            self.tracker.write(run.clone());
            self.run(run)
        })
    }

    /// # Safety
    /// The slot is the caller's, and holds no item.
    #[inline(always)]
    pub(crate) unsafe fn put(&self, slot: usize, value: T) {
        self.tracker.write(slot..slot + 1);
        // SAFETY: the slot is in the array and the caller's.
        unsafe { self.base.add(slot).write(value) }
    }

    /// # Safety
    /// The slot is the caller's, and holds an item that nobody else will take.
    #[inline(always)]
    pub(crate) unsafe fn take(&self, slot: usize) -> T {
        self.tracker.read(slot..slot + 1);
        // SAFETY: the slot is in the array, the caller's, and initialised.
        unsafe { self.base.add(slot).read() }
    }

    /// Copies `items` in, bit for bit.
    ///
    /// # Safety
    /// As for [`put`](Self::put), for each slot.
    #[inline(always)]
    pub(crate) unsafe fn copy_in(&self, slot: usize, items: &[T]) {
        let [first, second] = self.to_write(slot, items.len());
        // SAFETY: the runs are the caller's, and together as long as `items`.
        unsafe {
            ptr::copy_nonoverlapping(items.as_ptr(), first.cast(), first.len());
            if !second.is_empty() {
                ptr::copy_nonoverlapping(
                    items.as_ptr().add(first.len()),
                    second.cast(),
                    second.len(),
                );
            }
        }
    }

    /// Copies `count` items out, bit for bit.
    ///
    /// # Safety
    /// As for [`take`](Self::take), for each slot; and `out` has room for them.
    #[inline(always)]
    pub(crate) unsafe fn move_out(&self, slot: usize, count: usize, out: *mut T) {
        let [first, second] = self.to_read(slot, count);
        // SAFETY: the runs are the caller's, initialised, and together `count` long.
        unsafe {
            ptr::copy_nonoverlapping(first.cast(), out, first.len());
            if !second.is_empty() {
                ptr::copy_nonoverlapping(second.cast(), out.add(first.len()), second.len());
            }
        }
    }

    /// Writes to one byte in every `step` of `count` slots, or of those before the wrap.
    ///
    /// # Safety
    /// As for [`put`](Self::put), for each slot. `slot` may be the capacity.
    #[cold]
    pub(crate) unsafe fn touch(&self, slot: usize, count: usize, step: usize) {
        let [run, _] = self.runs(slot, count);
        self.tracker.write(run.clone());
        let (first, bytes) = (self.run(run.clone()).cast::<u8>(), run.len() * size_of::<T>());
        for offset in (step - 1..bytes).step_by(step) {
            // SAFETY: the byte is in a slot that is the caller's, and holds no item.
            unsafe { first.add(offset).write_volatile(0) };
        }
    }

    /// The array's first byte and its length in bytes, for prefetching.
    #[inline(always)]
    pub(crate) fn bytes(&self) -> (*const u8, usize) {
        (self.base.as_ptr().cast(), self.capacity * size_of::<T>())
    }
}

impl<T: Copy> Slots<T> {
    /// Fills `out`.
    ///
    /// # Safety
    /// As for [`take`](Self::take), for each slot.
    #[inline(always)]
    pub(crate) unsafe fn copy_out(&self, slot: usize, out: &mut [T]) {
        // SAFETY: promised by the caller, and `out` has room.
        unsafe { self.move_out(slot, out.len(), out.as_mut_ptr()) }
    }

    /// Packs the values of the active lanes into consecutive slots.
    ///
    /// # Safety
    /// As for [`put`](Self::put), for `mask.count()` slots; and `values` reaches every active lane.
    #[inline(always)]
    pub(crate) unsafe fn compact_in(&self, slot: usize, mask: Mask, values: &[T]) {
        let [first, second] = self.to_write(slot, mask.count());
        // SAFETY: each run is the caller's, and as long as its part of the mask.
        unsafe {
            if second.is_empty() {
                mask.compact_to(values, first.cast());
            } else {
                let low = mask.lowest(first.len());
                low.compact_to(values, first.cast());
                (mask & !low).compact_to(values, second.cast());
            }
        }
    }
}

/// Drops every item once, also if one of them panics.
///
/// # Safety
/// The runs hold items, which nobody uses afterwards.
pub(crate) unsafe fn drop_runs<T>(runs: [*mut [T]; 2]) {
    struct Run<T>(*mut [T]);

    impl<T> Drop for Run<T> {
        fn drop(&mut self) {
            // SAFETY: promised by the caller of `drop_runs`.
            unsafe { self.0.drop_in_place() }
        }
    }

    drop(runs.map(Run));
}
