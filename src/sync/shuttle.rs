//! The back end for shuttle, which runs random schedules of more threads than loom can.

use super::clock;
use shuttle::thread;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub(crate) use super::clock::now;
pub(crate) use super::unsearched::{Call, Cell, Id, Parcel, Scope, checkpoint, each_poll_a_call};
pub(crate) use super::untracked::{Note, Tracker};
pub(crate) use shuttle::sync::atomic::{AtomicU32, AtomicU64};
pub(crate) use shuttle::sync::{Mutex, MutexGuard};

pub(crate) const TUNED: bool = false;

pub(crate) fn has_failed() -> bool {
    std::thread::panicking()
}

pub(crate) fn guess(word: &AtomicU64) -> u64 {
    word.load(Ordering::Relaxed)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[derive(Clone)]
pub(crate) struct Thread(thread::Thread);

impl std::hash::Hash for Thread {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.id().hash(hasher);
    }
}

impl Thread {
    pub(crate) fn current() -> Self {
        Self(thread::current())
    }

    pub(crate) fn unpark(&self) {
        self.0.unpark();
    }
}

/// A timed sleep runs out at any later point of the schedule.
pub(super) fn park(until: Option<Instant>) {
    if until.is_some() {
        thread::yield_now()
    } else {
        thread::park()
    }
    clock::pass(until);
}

pub(super) fn nap(_length: Duration, deadline: Option<Instant>) {
    thread::yield_now();
    clock::pass(deadline);
}

pub(crate) fn spawn(_name: &str, run: impl FnOnce() + Send + 'static) -> bool {
    thread::spawn(run);
    true
}

/// Modelled words that stand in for zeroed memory.
pub(crate) struct Words<A>(std::sync::Arc<[A]>);

impl<A> Clone for Words<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Default> Words<A> {
    /// # Safety
    /// The words are zero, and reached through this view alone.
    pub(crate) unsafe fn at(_base: NonNull<u8>, len: usize) -> Self {
        Self((0..len).map(|_| A::default()).collect())
    }
}

impl<A> std::ops::Deref for Words<A> {
    type Target = [A];

    fn deref(&self) -> &[A] {
        &self.0
    }
}
