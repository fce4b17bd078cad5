//! A consumer as an iterator.

use super::consumer::Consumer;

impl<T> Consumer<T> {
    /// Pops items, waiting for each, until the queue is closed and drained. Any other refusal ends
    /// it too: call [`pop`](Self::pop) to tell them apart.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Pops items until [`try_pop`](Self::try_pop) is refused.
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

    fn next(&mut self) -> Option<T> {
        self.0.pop().ok()
    }
}

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.try_pop().ok()
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.pop().ok()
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
