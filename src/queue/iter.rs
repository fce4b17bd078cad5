//! A consumer as an iterator, and as a `Stream`.
//!
//! Neither can return an error. So a refusal that would otherwise look like a clean end is a panic.

use super::consumer::Consumer;
use crate::Refusal;

/// What an iterator or a stream yields for `result`.
#[track_caller]
pub(crate) fn next_item<T>(result: Result<T, Refusal>) -> Option<T> {
    match result {
        Ok(item) => Some(item),
        // The last is the end that `fail_when_deserted` asks for. Only `try_iter` meets the first two.
        Err(Refusal::Empty | Refusal::Busy | Refusal::Closed | Refusal::Deserted) => None,
        Err(refusal) => panic!("the queue's items ended early: {refusal}"),
    }
}

impl<T> Consumer<T> {
    /// Pops items, waiting for each, until the queue is closed and drained, or is
    /// [`Deserted`](Refusal::Deserted).
    ///
    /// # Panics
    /// The iterator panics at any other refusal, such as [`Damaged`](Refusal::Damaged). Call
    /// [`pop`](Self::pop) to get that as an error.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Like [`iter`](Self::iter), but it also ends where it would have to wait.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }
}

/// Pops until the queue is closed and drained. See [`Consumer::iter`].
#[derive(Debug)]
#[must_use = "an iterator pops nothing until it is used"]
pub struct Iter<'a, T>(&'a Consumer<T>);

/// Pops until it would have to wait. See [`Consumer::try_iter`].
#[derive(Debug)]
#[must_use = "an iterator pops nothing until it is used"]
pub struct TryIter<'a, T>(&'a Consumer<T>);

/// Like [`Iter`], but owns its consumer.
#[derive(Debug)]
#[must_use = "an iterator pops nothing until it is used"]
pub struct IntoIter<T>(Consumer<T>);

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    #[cfg_attr(loom, track_caller)]
    fn next(&mut self) -> Option<T> {
        next_item(self.0.pop())
    }
}

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        next_item(self.0.try_pop())
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    #[cfg_attr(loom, track_caller)]
    fn next(&mut self) -> Option<T> {
        next_item(self.0.pop())
    }
}

impl<'a, T> IntoIterator for &'a Consumer<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Consumer<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}

/// Ends and panics as [`Consumer::iter`] does. Each item wakes one of a queue's streams. A stream never
/// holds up a call that comes later, even on `ticketed`.
#[cfg(feature = "stream")]
impl<T> futures_core::Stream for Consumer<T> {
    type Item = T;

    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<T>> {
        use crate::ring::{Flags, Run, Slots};
        let handle = &mut self.get_mut().0;
        let hold = std::task::ready!(handle.poll_next(Flags::NONE, context.waker()));
        let mut item = None;
        // SAFETY: the slot is reserved, and is released next.
        let take = |slots: &Slots<T>, run: Run| item = Some(unsafe { slots.take(run.slot) });
        let popped = hold.and_then(|hold| handle.complete(hold, take));
        next_item(popped).and(item).into()
    }
}
