//! Finds the items that a GPU has written, by their stamps.
//!
//! Invariant: the slots from the read cursor up to `seen` hold items whose stamps this thread has
//! acquired, and they are its own until it completes them.

use super::layout::{Kind, ToHost, to_host};
use super::pace::Pace;
use super::relaxed::Parts;
use crate::device::Laps;
use crate::ring::Slots;
use crate::ring::pace::prefetch_line;
use crate::sync::{AtomicU32, Words};
use bytemuck::Pod;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Stamps are checked this many at a time, with no branch among them.
const BLOCK: usize = 16;
/// The processor's line, as far as prefetching goes.
const PREFETCH_STEP: usize = 64;

pub(super) struct Arrivals<T> {
    stamps: Stamps,
    pub(super) slots: Slots<T>,
    /// The address of the first slot, to prefetch from.
    first_slot: usize,
    pub(super) laps: Laps,
    seen: u64,
    pub(super) pace: Pace,
}

/// What says that an item has come, in each kind of stream.
#[derive(Clone)]
enum Stamps {
    Ordered(Words<AtomicU32>),
    Relaxed(Parts),
}

impl<T: Pod> Arrivals<T> {
    /// # Safety
    /// `base` is the start of a pinned block of this layout, which outlives this value.
    pub(super) unsafe fn at(base: NonNull<u8>, layout: ToHost<T>) -> Self {
        let (laps, capacity) = (layout.laps, layout.laps.capacity());
        // SAFETY: the layout's parts are aligned and within the block.
        unsafe {
            let (stamps, slots) = (base.add(to_host::STAMPS), base.add(layout.slots));
            Self {
                stamps: match layout.kind {
                    Kind::Ordered => Stamps::Ordered(Words::at(stamps, capacity)),
                    Kind::Relaxed => Stamps::Relaxed(Parts::at::<T>(stamps, laps)),
                },
                slots: Slots::new(slots.cast(), capacity),
                first_slot: slots.addr().get(),
                laps,
                seen: 0,
                pace: Pace::new(layout.kind, capacity),
            }
        }
    }

    /// How many items in a row have come from ticket `start` on, up to `most`.
    #[inline]
    pub(super) fn count(&mut self, start: u64, most: usize) -> usize {
        let most = most.min(self.laps.capacity());
        let known = (self.seen - start) as usize;
        let ticket = |len: usize| start + len as u64;
        let mut len = known;
        match &self.stamps {
            Stamps::Ordered(stamps) => {
                while len < most
                    && let count @ 1.. = self.stamped(stamps, ticket(len))
                {
                    len += count;
                }
            }
            Stamps::Relaxed(parts) => {
                while len < most
                    && let Some(item) = parts.receive(ticket(len))
                {
                    // SAFETY: only this thread touches a relaxed stream's slots, and no batch is open.
                    unsafe { self.slots.put(self.laps.slot(ticket(len)), item) };
                    len += 1;
                }
            }
        }
        self.seen = ticket(len);
        self.pace.note_items(len - known);
        if len < most {
            self.pace.note_caught_up();
        }
        if len == 0 {
            // An item lands well before its stamp, so both misses can be taken together.
            prefetch_line(self.address(self.laps.slot(start)), false);
        }
        len.min(most)
    }

    /// How many items are found to have come at `ticket`: a whole block, one or none.
    #[inline]
    fn stamped(&self, stamps: &[AtomicU32], ticket: u64) -> usize {
        let (slot, stamp) = (self.laps.slot(ticket), self.laps.stamp(ticket));
        // Acquire: pairs with the fence in the header's `StreamSlots::publish`.
        let difference = |word: &AtomicU32| word.load(Acquire) ^ stamp;
        let is_whole = |block: &[_]| block.iter().fold(0, |all, word| all | difference(word)) == 0;
        if slot % BLOCK == 0 && stamps.get(slot..slot + BLOCK).is_some_and(is_whole) {
            self.prefetch(slot);
            BLOCK
        } else {
            usize::from(difference(&stamps[slot]) == 0)
        }
    }

    /// Starts to fetch a block's items, which the GPU has left in no cache of this core.
    #[inline]
    fn prefetch(&self, slot: usize) {
        for offset in (0..BLOCK * size_of::<T>().min(PREFETCH_STEP)).step_by(PREFETCH_STEP) {
            prefetch_line(self.address(slot).wrapping_add(offset), false);
        }
    }

    #[inline]
    fn address(&self, slot: usize) -> *const u8 {
        std::ptr::without_provenance(self.first_slot + slot * size_of::<T>())
    }

    /// Tells another thread whether a ticket's item has come. It orders nothing.
    pub(super) fn probe(&self) -> impl Fn(u64) -> bool + Send + Sync + use<T> {
        let (stamps, laps) = (self.stamps.clone(), self.laps);
        move |ticket| match &stamps {
            Stamps::Ordered(stamps) => {
                stamps[laps.slot(ticket)].load(Relaxed) == laps.stamp(ticket)
            }
            Stamps::Relaxed(parts) => parts.receive::<T>(ticket).is_some(),
        }
    }
}

impl<T> Arrivals<T> {
    /// Forgets every item.
    pub(super) fn reset(&mut self) {
        match &self.stamps {
            Stamps::Ordered(stamps) => stamps.iter().for_each(|stamp| stamp.store(0, Relaxed)),
            Stamps::Relaxed(parts) => parts.reset(),
        }
        self.seen = 0;
    }
}
