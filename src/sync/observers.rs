//! Waiting for a change without standing in line, as a `Select` does.
//!
//! An observer takes no ticket and no wakeup from anyone. It is woken once, and must then ask again.

use super::{AnyWaker, backend};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

/// Something that becomes ready, as one observer sees it. Dropping it withdraws that observer.
pub trait Source: Send + Sync {
    /// Whether it is ready. A thorough look also finds what takes a system call, such as a death.
    fn is_ready(&self, is_thorough: bool) -> bool;

    /// Has `waker` woken when it may have become ready, in place of any earlier one. False if that
    /// will not happen, because it is ready or is changing: look again.
    fn observe(&self, waker: &Waker) -> bool;

    /// If it is not ready: a word of its own that has to change before a look that is not thorough
    /// can find it so.
    fn snapshot(&self) -> Option<Snapshot> {
        None
    }
}

/// A word, and a value that it has had. It spares a spinning thread all but one load for a source.
#[derive(Debug)]
pub struct Snapshot(NonNull<backend::AtomicU64>, u64);

// SAFETY: it stands for a shared reference to an atomic.
unsafe impl Send for Snapshot {}
// SAFETY: as above.
unsafe impl Sync for Snapshot {}

impl Snapshot {
    pub(crate) fn of(word: &backend::AtomicU64) -> Self {
        Self(word.into(), backend::guess(word))
    }

    /// # Safety
    /// The source that it came from is alive.
    #[inline]
    pub(crate) unsafe fn is_current(&self) -> bool {
        // SAFETY: the source keeps its word.
        backend::guess(unsafe { self.0.as_ref() }) == self.1
    }
}

/// An end that items go in at.
pub trait AsProducer {
    #[doc(hidden)]
    fn source(&self) -> Box<dyn Source>;
}

/// An end that items come out at.
pub trait AsConsumer {
    #[doc(hidden)]
    fn source(&self) -> Box<dyn Source>;
}

/// Tells one observer from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// The observers of one thing, each with what it wants. Wakers are user code, so these methods hand
/// them back, to be woken or dropped outside the caller's lock.
pub(crate) struct Observers<W = ()>(Vec<(Key, W, Waker)>);

impl<W> Default for Observers<W> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<W> Observers<W> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn wants(&self) -> impl Iterator<Item = &W> {
        self.0.iter().map(|observer| &observer.1)
    }

    #[must_use]
    pub(crate) fn insert(&mut self, key: Key, want: W, waker: Waker) -> Option<Waker> {
        let replaced = self.remove(key);
        self.0.push((key, want, waker));
        replaced
    }

    #[must_use]
    pub(crate) fn remove(&mut self, key: Key) -> Option<Waker> {
        let index = self.0.iter().position(|observer| observer.0 == key)?;
        Some(self.0.remove(index).2)
    }

    /// Removes those whose want `is_met`.
    #[must_use]
    pub(crate) fn take(&mut self, mut is_met: impl FnMut(&W) -> bool) -> Vec<AnyWaker> {
        self.0
            .extract_if(.., |observer| is_met(&observer.1))
            .map(|observer| AnyWaker::Task(observer.2))
            .collect()
    }
}
