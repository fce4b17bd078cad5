//! Slots that are lent to a consumer's code, and how many of them count as handled afterwards.
//!
//! Invariant: what that code has not reached stays in the queue. A panic leaves everything there, and
//! a loop that ends early leaves the items that it was not given.

use super::reservation::Reservation;
use crate::ring::Position;
use std::iter::FusedIterator;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::panicking;

/// An origin of items that needs to know only where a batch has ended.
pub(crate) trait Finish: Sync {
    /// The items up to `last` are done with.
    fn finish(&self, last: Position);
}

/// Where lent slots go back to.
pub(crate) trait Lender {
    /// The `len` slots after position `start` are handled.
    fn take_back(&mut self, start: Position, len: usize);
}

impl Lender for Reservation<'_> {
    #[inline(always)]
    fn take_back(&mut self, _: Position, len: usize) {
        _ = self.publish(len);
    }
}

/// A batch of items comes from a queue, or from a GPU's stream.
pub(crate) enum Origin<'a> {
    Reservation(Reservation<'a>),
    Other(&'a dyn Finish),
}

impl Lender for Origin<'_> {
    #[inline(always)]
    fn take_back(&mut self, start: Position, len: usize) {
        match self {
            Self::Reservation(reservation) => reservation.take_back(start, len),
            Self::Other(origin) => origin.finish(start.after(len)),
        }
    }
}

/// Gives `len` slots back to their origin as handled when it is dropped.
pub(crate) struct Loan<O: Lender> {
    origin: O,
    start: Position,
    len: usize,
    /// Whether the thread was already unwinding when it took the slots.
    was_panicking: bool,
}

impl<O: Lender> Loan<O> {
    /// Lends the `len` slots that follow position `start`.
    #[inline(always)]
    pub(crate) fn new(origin: O, start: Position, len: usize) -> Self {
        // Asked first: a call among the fields would make the compiler build them in memory, and copy them.
        let was_panicking = panicking();
        Self { origin, start, len, was_panicking }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The position of the last slot.
    pub(crate) fn position(&self) -> Position {
        self.start.after(self.len)
    }

    /// Leaves all but the first `len` slots in the queue.
    #[inline(always)]
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// For the owner's drop: leaves everything in the queue if a panic is the cause.
    #[inline(always)]
    pub(crate) fn undo_if_panicking(&mut self) {
        if panicking() && !self.was_panicking {
            self.len = 0;
        }
    }
}

impl<O: Lender> Drop for Loan<O> {
    #[inline(always)]
    fn drop(&mut self) {
        self.origin.take_back(self.start, self.len);
    }
}

/// How far the iterations over a batch have come: 0 before the first, and then one more than the most
/// items that any has yielded.
#[derive(Debug, Default)]
pub(crate) struct Progress(AtomicUsize);

impl Progress {
    /// Follows an iteration over all `len` items of the batch.
    #[inline(always)]
    pub(crate) fn follow<I>(&self, items: I, len: usize) -> BatchIter<'_, I> {
        BatchIter { items, progress: self, yielded: 0, end: len }
    }

    /// Says that every item has been seen.
    #[inline(always)]
    pub(crate) fn complete(&self) {
        self.0.store(usize::MAX, Relaxed);
    }

    /// How many items may count as handled.
    #[inline(always)]
    pub(crate) fn reached(&mut self) -> usize {
        self.0.get_mut().wrapping_sub(1)
    }
}

/// An iterator over a [`Batch`](crate::Batch). If it is dropped early, the items that it has not yielded
/// stay in the queue, unless another iterator has yielded them.
#[derive(Clone, Debug)]
#[must_use = "the items that an iterator has not yielded stay in the queue"]
pub struct BatchIter<'a, I> {
    items: I,
    progress: &'a Progress,
    /// It has yielded the items before `yielded`, and those from `end` on.
    yielded: usize,
    end: usize,
}

impl<I: Iterator + Clone> Iterator for BatchIter<'_, I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        let item = self.items.next();
        self.yielded = if item.is_some() { self.yielded + 1 } else { self.end };
        item
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<I::Item> {
        self.yielded = self.end.min(self.yielded.saturating_add(n).saturating_add(1));
        self.items.nth(n)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, I::Item) -> B>(mut self, init: B, f: F) -> B {
        let result = self.items.clone().fold(init, f);
        self.yielded = self.end;
        result
    }
}

impl<I: DoubleEndedIterator + Clone> DoubleEndedIterator for BatchIter<'_, I> {
    #[inline]
    fn next_back(&mut self) -> Option<I::Item> {
        self.items.next_back().inspect(|_| self.end -= 1)
    }
}

impl<I: FusedIterator + Clone> FusedIterator for BatchIter<'_, I> {}

impl<I> Drop for BatchIter<'_, I> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.yielded >= self.end {
            self.progress.complete();
        } else {
            self.progress.0.fetch_max(self.yielded + 1, Relaxed);
        }
    }
}
