//! The host's end of a stream from a GPU. `stream_producer.hpp` is the other.
//!
//! Invariant: the slots from the cursor up to `seen` hold items whose stamps this thread has
//! seen, and they are its own until it moves the cursor past them.

use super::pace::Pace;
use super::relaxed::Parts;
use super::source::source;
use super::wait::{Look, SPIN, until};
use super::watch::Watch;
use super::{CLOSED, Keep, Kind, Laps, ToHost};
use crate::queue::{Slots, prefetch_line};
use crate::select::AsConsumer;
use crate::sync::{AtomicU32, AtomicU64, Patience, Source, Words};
use crate::{Batch, Position, Refusal};
use bytemuck::Pod;
use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// Stamps are checked this many at a time, with no branch among them.
const BLOCK: usize = 16;
/// The processor's line, as far as prefetching goes.
const PREFETCH_STEP: usize = 64;

/// The host's end of a stream from a GPU. Its methods work like [`crate::Consumer`]'s namesakes.
///
/// The stream closes when a kernel closes it, or when the launch given to `close_after` has
/// finished. Every item comes out first. Dropping the consumer [aborts](Self::abort) the stream.
pub struct Consumer<T> {
    cursor: Words<AtomicU64>,
    aborted: Words<AtomicU64>,
    end: Words<AtomicU64>,
    stamps: Stamps,
    slots: Slots<T>,
    /// The address of the first slot, to prefetch from.
    first_slot: usize,
    laps: Laps,
    seen: u64,
    pace: Pace,
    is_aborted: bool,
    pub(super) spin: Duration,
    pub(crate) watch: Watch,
    memory: Keep,
}

/// What says that an item has come, in each kind of stream.
#[derive(Clone)]
enum Stamps {
    Ordered(Words<AtomicU32>),
    Relaxed(Parts),
}

/// Items that have come: the first one's ticket, and how many.
#[derive(Clone, Copy)]
pub(super) struct Run(u64, usize);

impl<T: Pod> Consumer<T> {
    /// # Safety
    /// `base` points to `shape.bytes` initialised bytes on a line boundary, which `memory` keeps
    /// alive. The shape is for `T`, and the stream has no other consumer.
    pub(crate) unsafe fn at(base: NonNull<u8>, shape: ToHost, memory: Keep) -> Self {
        let capacity = shape.laps.capacity();
        // SAFETY: the shape's parts are aligned and within the block.
        unsafe {
            let stamps = base.add(ToHost::STAMPS);
            Self {
                cursor: Words::at(base.add(ToHost::CURSOR), 1),
                aborted: Words::at(base.add(ToHost::ABORTED), 1),
                end: Words::at(base.add(ToHost::END), 1),
                stamps: match shape.kind {
                    Kind::Ordered => Stamps::Ordered(Words::at(stamps, capacity)),
                    Kind::Relaxed => Stamps::Relaxed(Parts::at::<T>(stamps, shape.laps)),
                },
                slots: Slots::new(base.add(shape.slots).cast(), capacity),
                first_slot: base.add(shape.slots).addr().get(),
                laps: shape.laps,
                seen: 0,
                pace: Pace::new(shape),
                is_aborted: false,
                spin: SPIN,
                watch: Watch::default(),
                memory,
            }
        }
    }

    /// Pops one item, waiting for it.
    #[inline]
    pub fn pop(&mut self) -> Result<T, Refusal> {
        self.pop_within(Patience::Forever)
    }

    /// Like [`pop`](Self::pop), without waiting.
    pub fn try_pop(&mut self) -> Result<T, Refusal> {
        self.pop_within(Patience::None)
    }

    /// Like [`pop`](Self::pop), waiting for `timeout` at most.
    pub fn pop_timeout(&mut self, timeout: Duration) -> Result<T, Refusal> {
        self.pop_within(Patience::For(timeout))
    }

    #[inline]
    fn pop_within(&mut self, patience: Patience) -> Result<T, Refusal> {
        Ok(self.read_within(1, patience)?.as_slices().0[0])
    }

    /// Pops into the front of `out`, waiting for at least one item, and returns how many came. An
    /// empty `out` gets none, at once.
    pub fn pop_slice(&mut self, out: &mut [T]) -> Result<usize, Refusal> {
        self.pop_slice_within(out, Patience::Forever)
    }

    /// Like [`pop_slice`](Self::pop_slice), without waiting.
    pub fn try_pop_slice(&mut self, out: &mut [T]) -> Result<usize, Refusal> {
        self.pop_slice_within(out, Patience::None)
    }

    /// Like [`pop_slice`](Self::pop_slice), waiting for `timeout` at most.
    pub fn pop_slice_timeout(
        &mut self,
        out: &mut [T],
        timeout: Duration,
    ) -> Result<usize, Refusal> {
        self.pop_slice_within(out, Patience::For(timeout))
    }

    fn pop_slice_within(&mut self, out: &mut [T], patience: Patience) -> Result<usize, Refusal> {
        if out.is_empty() {
            return Ok(0);
        }
        let batch = self.read_within(out.len(), patience)?;
        let (first, second) = batch.as_slices();
        out[..first.len()].copy_from_slice(first);
        out[first.len()..batch.len()].copy_from_slice(second);
        Ok(batch.len())
    }

    /// Lends up to `most` items where they lie, waiting for at least one. They count as handled,
    /// for a kernel's `wait_handled` and `quiet`, when the batch is dropped.
    ///
    /// # Panics
    /// If `most` is zero.
    pub fn read(&mut self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Patience::Forever)
    }

    /// Like [`read`](Self::read), without waiting.
    pub fn try_read(&mut self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Patience::None)
    }

    /// Like [`read`](Self::read), waiting for `timeout` at most.
    pub fn read_timeout(
        &mut self,
        most: usize,
        timeout: Duration,
    ) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Patience::For(timeout))
    }

    #[inline]
    fn read_within(&mut self, most: usize, patience: Patience) -> Result<Batch<'_, T>, Refusal> {
        let run = until(patience, self.spin, |look| {
            if patience != Patience::None {
                self.pace.rest();
            }
            self.look(most, look)
        })?;
        // SAFETY: the run is this consumer's latest.
        Ok(unsafe { self.lend(run) })
    }

    /// Pops items, waiting for each, until the stream is closed and drained.
    pub fn iter(&mut self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Finds up to `most` items at the cursor, or says why there are none.
    #[inline]
    pub(super) fn look(&mut self, most: usize, look: Look) -> Result<Run, Refusal> {
        assert!(most > 0, "a batch holds at least one item");
        if self.is_aborted {
            return Err(Refusal::Closed);
        }
        let other_end = self.watch.ask(look);
        let start = self.cursor[0].load(Relaxed);
        match self.arrived(start, most.min(self.capacity())) {
            0 if self.end[0].load(Relaxed) == CLOSED | start => Err(Refusal::Closed),
            0 => {
                // An item lands well before its stamp, so its miss need not come after the stamp's.
                prefetch_line(self.address(self.laps.slot(start)), false);
                other_end.and(Err(Refusal::Empty))
            }
            len => Ok(Run(start, len)),
        }
    }

    /// How many items in a row have come from ticket `start` on, up to `most`.
    #[inline]
    fn arrived(&mut self, start: u64, most: usize) -> usize {
        let known = self.seen.wrapping_sub(start);
        let known = if known <= self.capacity() as u64 { known as usize } else { 0 };
        let ticket = |len: usize| start.wrapping_add(len as u64);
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
                    // SAFETY: only this thread touches a relaxed stream's slots, and none is lent.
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
        len.min(most)
    }

    /// How many items are found to have come at `ticket`: a whole block, one or none.
    #[inline]
    fn stamped(&self, stamps: &[AtomicU32], ticket: u64) -> usize {
        let (slot, stamp) = (self.laps.slot(ticket), self.laps.stamp(ticket));
        // Acquire: pairs with the fence in the header's `StreamSlots::write`.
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

    /// # Safety
    /// `run` is what this consumer's last look returned.
    #[inline]
    pub(super) unsafe fn lend(&mut self, Run(start, len): Run) -> Batch<'_, T> {
        let slot = self.laps.slot(start);
        // SAFETY: the slots hold items, and the batch borrows the only way to move the cursor.
        unsafe { Batch::of_stream(&self.slots, slot, &self.cursor[0], Position(start), len) }
    }
}

impl<T> Consumer<T> {
    /// Sets how long a call spins before it naps. [`Duration::MAX`] never naps, which suits a proxy
    /// thread on a core of its own.
    pub fn set_spin(&mut self, spin: Duration) {
        self.spin = spin;
    }

    /// The number of slots.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.laps.capacity()
    }

    /// Gives up on the items that are left. Every kernel's wait ends with `Status::aborted`, and
    /// so do its pushes, within one ring's worth.
    pub fn abort(&mut self) {
        if !std::mem::replace(&mut self.is_aborted, true) {
            // Release: pairs with the load in the header's `HostCursor::read`.
            self.aborted[0].store(1, Release);
        }
    }
}

impl<T: Pod> AsConsumer for Consumer<T> {
    fn source(&self) -> Box<dyn Source> {
        let [cursor, aborted, end] = [&self.cursor, &self.aborted, &self.end].map(Words::clone);
        let (stamps, laps) = (self.stamps.clone(), self.laps);
        let has_news = move || {
            let ticket = cursor[0].load(Relaxed);
            let has_come = match &stamps {
                Stamps::Ordered(stamps) => {
                    stamps[laps.slot(ticket)].load(Relaxed) == laps.stamp(ticket)
                }
                Stamps::Relaxed(parts) => parts.receive::<T>(ticket).is_some(),
            };
            has_come || end[0].load(Relaxed) == CLOSED | ticket || aborted[0].load(Relaxed) != 0
        };
        source(has_news, &self.watch, &self.memory)
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        self.abort();
    }
}

impl<T> fmt::Debug for Consumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}

/// Pops a stream's items, waiting for each.
#[derive(Debug)]
#[must_use = "an iterator pops nothing until it is used"]
pub struct Iter<'a, T>(&'a mut Consumer<T>);

impl<T: Pod> Iterator for Iter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.pop().ok()
    }
}

impl<'a, T: Pod> IntoIterator for &'a mut Consumer<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
