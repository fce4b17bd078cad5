//! The back end that ships: std's atomics, mutex, parking and clock.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use super::unsearched::{Call, Cell, Id, Parcel, Scope, checkpoint, each_poll_a_call};
pub(crate) use super::untracked::{Note, Tracker};
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64};
pub(crate) use std::sync::{Mutex, MutexGuard};

/// Whether to spin and to pause. `docs/verification.md` lists all that the checkers skip.
pub(crate) const TUNED: bool = true;

/// Whether a checker has failed its model, and is unwinding it.
#[inline]
pub(crate) fn has_failed() -> bool {
    false
}

#[inline]
pub(crate) fn now() -> Instant {
    Instant::now()
}

/// A recent value, for a caller that an exchange will correct.
#[inline(always)]
pub(crate) fn guess(word: &AtomicU64) -> u64 {
    word.load(Relaxed)
}

/// No user code runs under these mutexes, so poison means nothing.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A way to wake one thread.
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

    /// Ends the thread's [`park`], or else its next one.
    pub(crate) fn unpark(&self) {
        self.0.unpark();
    }
}

/// Sleeps until unparked, `until` then at the latest. It may also return for no reason.
pub(super) fn park(until: Option<Instant>) {
    match until {
        Some(until) => thread::park_timeout(until.saturating_duration_since(now())),
        None => thread::park(),
    }
}

/// Sleeps for `length` unless it is unparked, in a wait that has `_deadline`.
pub(super) fn nap(length: Duration, _deadline: Option<Instant>) {
    thread::park_timeout(length);
}

/// False if the system refuses the thread.
pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> bool {
    thread::Builder::new().name(name.into()).spawn(run).is_ok()
}

/// Raw memory seen as an array of atomics.
pub(crate) struct Words<A>(NonNull<[A]>);

// SAFETY: it stands for a `&[A]`.
unsafe impl<A: Sync> Send for Words<A> {}
// SAFETY: as above.
unsafe impl<A: Sync> Sync for Words<A> {}

impl<A> Words<A> {
    /// # Safety
    /// `base` points to `len` aligned, initialised words, which outlive the view and are accessed
    /// only atomically meanwhile.
    pub(crate) unsafe fn at(base: NonNull<u8>, len: usize) -> Self {
        Self(NonNull::slice_from_raw_parts(base.cast(), len))
    }
}

impl<A> Clone for Words<A> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<A> Deref for Words<A> {
    type Target = [A];

    #[inline]
    fn deref(&self) -> &[A] {
        // SAFETY: promised to `at`.
        unsafe { self.0.as_ref() }
    }
}
