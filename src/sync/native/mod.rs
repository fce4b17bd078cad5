//! The back end that ships: std's atomics, and the system's ways to sleep on them.

use super::{Bed, Channel, Scope, Wake};
use parking_lot::{Condvar, Mutex};
use std::ops::Deref;
use std::ptr::NonNull;
use std::time::Instant;

#[cfg(feature = "shm")]
mod futex;
mod threads;

pub(crate) use super::untracked::{Guarded, Tracker};
pub(crate) use std::sync::Arc;
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64};

/// Whether spinning, pausing and clocks exist. They only choose among schedules, and a checker
/// tries every schedule anyway.
pub(crate) const TUNED: bool = true;

/// Sleeps in `bed`. Returns false if the sleep lasted `until` its end.
pub(super) fn park(bed: Bed<'_>, scope: Scope, until: Option<Instant>) -> bool {
    match scope {
        Scope::Threads => threads::wait(bed, until),
        #[cfg(feature = "shm")]
        Scope::Processes => futex::wait(bed, until),
    }
}

pub(super) fn unpark(word: &AtomicU64, channel: Channel, whom: Wake, scope: Scope) {
    match scope {
        Scope::Threads => threads::wake(word, channel, whom),
        #[cfg(feature = "shm")]
        Scope::Processes => futex::wake(word, channel, whom),
    }
}

/// Gives way to a running thread that is about to change something this one has just read.
pub(crate) fn poll() {
    std::thread::yield_now();
}

/// A mutex, and a condition variable for each lane of a wave.
pub(crate) struct Monitor<S> {
    state: Mutex<S>,
    called: [Condvar; 64],
}

impl<S> Monitor<S> {
    pub(crate) fn new(state: S) -> Self {
        Self { state: Mutex::new(state), called: [const { Condvar::new() }; _] }
    }

    /// Runs `step` under the lock until it returns a value, sleeping as `lane` between tries.
    /// `step` sets the bits of the lanes to wake.
    pub(crate) fn until<R>(&self, lane: usize, mut step: impl FnMut(&mut S, &mut u64) -> Option<R>) -> R {
        let mut state = self.state.lock();
        loop {
            let mut to_wake = 0;
            let result = step(&mut state, &mut to_wake);
            (0..64).filter(|other| to_wake >> other & 1 == 1).for_each(|other| _ = self.called[other].notify_one());
            match result {
                Some(result) => return result,
                None => self.called[lane].wait(&mut state),
            }
        }
    }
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

impl<A> Deref for Words<A> {
    type Target = [A];

    #[inline]
    fn deref(&self) -> &[A] {
        // SAFETY: promised to `at`.
        unsafe { self.0.as_ref() }
    }
}
