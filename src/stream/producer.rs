//! The host's end of a stream to a GPU. `stream_consumer.hpp` is the other.
//!
//! Invariant: every ticket below `handled` has its receipt, and `tail` is at most a lap ahead of it.

use super::layout::{ToDevice, to_device};
use super::source::{Owner, source};
use super::wait::{Look, SPIN, until};
use super::watch::Watch;
use crate::device::{CLOSED, Laps};
use crate::queue::Pushed;
use crate::sync::{AtomicU32, AtomicU64, Budget, WaitLimit, Words};
use crate::wait::{AsProducer, Source};
use crate::{Mask, Position, PushError, PushSliceError, Refusal};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// Set in the `end` word by an abort.
const ABORTED: u64 = 1 << 62;

/// The host's end of a stream to a GPU. Its methods work like [`crate::Producer`]'s namesakes.
///
/// Dropping it closes the stream: kernels pop what is left, and then get `Status::closed`.
pub struct Producer<T> {
    end: Words<AtomicU64>,
    words: Words<AtomicU64>,
    receipts: Words<AtomicU32>,
    laps: Laps,
    tail: u64,
    handled: u64,
    /// The flags in `end`.
    ending: u64,
    spin: Duration,
    watch: Watch,
    owner: Owner,
    items: PhantomData<fn(T)>,
}

impl<T: Pod> Producer<T> {
    /// # Safety
    /// `base` is the start of a zeroed pinned block of this layout, which `owner` keeps alive. The
    /// stream has no other producer.
    pub(crate) unsafe fn at(base: NonNull<u8>, layout: ToDevice<T>, owner: Owner) -> Self {
        let capacity = layout.laps.capacity();
        // SAFETY: the layout's parts are aligned and within the block.
        unsafe {
            Self {
                end: Words::at(base.add(to_device::END), 1),
                words: Words::at(base.add(layout.words), capacity * ToDevice::<T>::PARTS),
                receipts: Words::at(base.add(to_device::RECEIPTS), capacity),
                laps: layout.laps,
                tail: 0,
                handled: 0,
                ending: 0,
                spin: SPIN,
                watch: Watch::default(),
                owner,
                items: PhantomData,
            }
        }
    }

    /// Pushes one item, waiting for room, and returns its position.
    #[inline]
    pub fn push(&mut self, value: T) -> Result<Position, PushError<T>> {
        self.push_within(value, WaitLimit::Forever)
    }

    /// Like [`push`](Self::push), without waiting.
    pub fn try_push(&mut self, value: T) -> Result<Position, PushError<T>> {
        self.push_within(value, WaitLimit::Try)
    }

    /// Like [`push`](Self::push), waiting for `timeout` at most.
    pub fn push_timeout(&mut self, value: T, timeout: Duration) -> Result<Position, PushError<T>> {
        self.push_within(value, WaitLimit::For(timeout))
    }

    #[inline]
    fn push_within(&mut self, value: T, limit: WaitLimit) -> Result<Position, PushError<T>> {
        self.room(1, limit).map_err(|refusal| PushError::new(refusal, value))?;
        self.write(&value);
        self.announce();
        Ok(Position(self.tail))
    }

    /// Pushes all of `items`, waiting for room as often as it must.
    pub fn push_slice(&mut self, items: &[T]) -> Result<Position, PushSliceError> {
        self.push_slice_within(items, WaitLimit::Forever)
    }

    /// Like [`push_slice`](Self::push_slice), but pushes only what fits now.
    pub fn try_push_slice(&mut self, items: &[T]) -> Result<Position, PushSliceError> {
        self.push_slice_within(items, WaitLimit::Try)
    }

    /// Like [`push_slice`](Self::push_slice), waiting for `timeout` at most in all.
    pub fn push_slice_timeout(
        &mut self,
        items: &[T],
        timeout: Duration,
    ) -> Result<Position, PushSliceError> {
        self.push_slice_within(items, WaitLimit::For(timeout))
    }

    fn push_slice_within(
        &mut self,
        items: &[T],
        limit: WaitLimit,
    ) -> Result<Position, PushSliceError> {
        Pushed::all(items.len(), &mut Budget::new(limit), |pushed, limit| {
            let count = self.room(1, limit)?.min(items.len() - pushed);
            items[pushed..pushed + count].iter().for_each(|item| self.write(item));
            self.announce();
            Ok((count, Position(self.tail)))
        })
    }

    /// Pushes `values[lane]` for each active lane, in lane order, all or nothing.
    pub fn push_wave(&mut self, mask: Mask, values: &[T]) -> Result<Position, Refusal> {
        self.push_wave_within(mask, values, WaitLimit::Forever)
    }

    /// Like [`push_wave`](Self::push_wave), without waiting.
    pub fn try_push_wave(&mut self, mask: Mask, values: &[T]) -> Result<Position, Refusal> {
        self.push_wave_within(mask, values, WaitLimit::Try)
    }

    /// Like [`push_wave`](Self::push_wave), waiting for `timeout` at most.
    pub fn push_wave_timeout(
        &mut self,
        mask: Mask,
        values: &[T],
        timeout: Duration,
    ) -> Result<Position, Refusal> {
        self.push_wave_within(mask, values, WaitLimit::For(timeout))
    }

    fn push_wave_within(
        &mut self,
        mask: Mask,
        values: &[T],
        limit: WaitLimit,
    ) -> Result<Position, Refusal> {
        if mask.is_empty() {
            return Ok(Position::default());
        }
        mask.check_within(values.len())?;
        self.room(mask.count(), limit)?;
        mask.lanes().for_each(|lane| self.write(&values[lane]));
        self.announce();
        Ok(Position(self.tail))
    }

    /// Waits for `least` free slots, and returns how many there are.
    #[inline]
    fn room(&mut self, least: usize, limit: WaitLimit) -> Result<usize, Refusal> {
        if self.ending != 0 {
            return Err(Refusal::Closed);
        }
        let needed = (self.tail + least as u64).saturating_sub(self.capacity() as u64);
        self.wait_within(Position(needed), limit)?;
        Ok(self.capacity() - (self.tail - self.handled) as usize)
    }

    #[inline]
    fn write(&mut self, item: &T) {
        let parts = ToDevice::<T>::PARTS;
        let slot = &self.words[self.laps.slot(self.tail) * parts..][..parts];
        let stamp = u64::from(self.laps.stamp(self.tail)) << 32;
        for (part, bytes) in bytemuck::bytes_of(item).chunks(4).enumerate() {
            let mut payload = [0; 4];
            payload[..bytes.len()].copy_from_slice(bytes);
            // Release: pairs with the fence in the header's `StreamConsumer::receive`.
            let order = if part + 1 == parts { Release } else { Relaxed };
            slot[part].store(stamp | u64::from(u32::from_le_bytes(payload)), order);
        }
        self.tail += 1;
    }
}

impl<T> Producer<T> {
    /// Whether a kernel has handled the item at `position`, and all before it.
    #[must_use]
    pub fn is_handled(&mut self, position: Position) -> bool {
        if self.handled < position.get() {
            while self.handled < self.tail && self.has_receipt(self.handled) {
                self.handled += 1;
            }
        }
        self.handled >= position.get()
    }

    fn has_receipt(&self, ticket: u64) -> bool {
        // Acquire: pairs with the store in the header's `StreamConsumer::read`.
        self.receipts[self.laps.slot(ticket)].load(Acquire) == self.laps.stamp(ticket)
    }

    /// Waits until `position` [is handled](Self::is_handled).
    pub fn wait_handled(&mut self, position: Position) -> Result<(), Refusal> {
        self.wait_within(position, WaitLimit::Forever)
    }

    /// Like [`wait_handled`](Self::wait_handled), waiting for `timeout` at most.
    pub fn wait_handled_timeout(
        &mut self,
        position: Position,
        timeout: Duration,
    ) -> Result<(), Refusal> {
        self.wait_within(position, WaitLimit::For(timeout))
    }

    /// Whether everything pushed so far is handled.
    #[must_use]
    pub fn is_quiet(&mut self) -> bool {
        self.is_handled(Position(self.tail))
    }

    /// Waits until everything pushed so far is handled.
    pub fn quiet(&mut self) -> Result<(), Refusal> {
        self.wait_handled(Position(self.tail))
    }

    /// Like [`quiet`](Self::quiet), waiting for `timeout` at most.
    pub fn quiet_timeout(&mut self, timeout: Duration) -> Result<(), Refusal> {
        self.wait_handled_timeout(Position(self.tail), timeout)
    }

    #[inline]
    fn wait_within(&mut self, position: Position, limit: WaitLimit) -> Result<(), Refusal> {
        until(limit, self.spin, |look: Look| {
            let other_end = self.watch.ask(look);
            match self.is_handled(position) {
                true => Ok(()),
                false if self.ending & ABORTED != 0 => Err(Refusal::Closed),
                false => other_end.and(Err(Refusal::Full)),
            }
        })
    }

    /// Ends every wait once `has_finished` says that no kernel will pop again, as
    /// [`Consumer::close_when`](super::Consumer::close_when) does.
    pub fn close_when(
        &mut self,
        has_finished: impl Fn() -> Result<bool, Refusal> + Send + Sync + 'static,
    ) {
        self.watch.set(has_finished);
    }

    /// Makes the stream empty and open again, with no [`close_when`](Self::close_when). Positions
    /// start over.
    ///
    /// # Safety
    /// No kernel is using the stream, and the device block is zeroed before one does.
    pub unsafe fn reset(&mut self) {
        self.words.iter().for_each(|word| word.store(0, Relaxed));
        self.receipts.iter().for_each(|receipt| receipt.store(0, Relaxed));
        (self.tail, self.handled, self.ending) = (0, 0, 0);
        self.announce();
        self.watch.clear();
    }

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

    /// Refuses later pushes. Kernels pop what is left, and then get `Status::closed`.
    pub fn close(&mut self) {
        self.end_with(CLOSED);
    }

    /// Like [`close`](Self::close), but every kernel's wait ends with `Status::aborted`.
    pub fn abort(&mut self) {
        self.end_with(CLOSED | ABORTED);
    }

    fn end_with(&mut self, flags: u64) {
        if self.ending & flags != flags {
            self.ending = flags;
            self.announce();
        }
    }

    /// Tells the kernels how many items there are, so that only the first in line need poll.
    #[inline]
    fn announce(&self) {
        self.end[0].store(self.ending | self.tail, Relaxed);
    }
}

impl<T> AsProducer for Producer<T> {
    fn source(&self) -> Box<dyn Source> {
        let (end, receipts, laps) = (self.end.clone(), self.receipts.clone(), self.laps);
        let has_news = move || {
            let tail = end[0].load(Relaxed);
            let is_free = |ticket| receipts[laps.slot(ticket)].load(Relaxed) == laps.stamp(ticket);
            tail & CLOSED != 0 || tail.checked_sub(laps.capacity() as u64).is_none_or(is_free)
        };
        source(has_news, &self.watch, &self.owner)
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}
