//! The back end that ships: std's atomics, and parking_lot to sleep on them.

use super::{Bed, Channel, Scope, Wake};
use parking_lot_core::{DEFAULT_UNPARK_TOKEN, FilterOp, ParkResult, ParkToken};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

#[cfg(feature = "shm")]
mod futex;

pub(crate) use super::untracked::{Guarded, Tracker};
pub(crate) use std::sync::Arc;
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64};

/// Whether spinning, pausing and clocks exist. They only choose among schedules, and a checker
/// tries every schedule anyway.
pub(crate) const TUNED: bool = true;

/// Sleeps in `bed`. Returns false if the sleep lasted `until` its end.
pub(super) fn park(bed: Bed<'_>, scope: Scope, until: Option<Instant>) -> bool {
    match scope {
        Scope::Threads => {
            let unchanged = || bed.word.load(Relaxed) == bed.seen;
            let token = ParkToken(bed.channel.0.into());
            // SAFETY: the key is the address of our own word, and no callback panics or parks.
            let result = unsafe { parking_lot_core::park(key(bed.word), unchanged, || {}, |_, _| {}, token, until) };
            result != ParkResult::TimedOut
        }
        #[cfg(feature = "shm")]
        Scope::Processes => futex::wait(bed, until),
    }
}

pub(super) fn unpark(word: &AtomicU64, channel: Channel, whom: Wake, scope: Scope) {
    match scope {
        Scope::Threads => {
            let mut done = false;
            let filter = |ParkToken(token)| {
                if done {
                    FilterOp::Stop
                } else if token == usize::from(channel.0) {
                    done = whom == Wake::One;
                    FilterOp::Unpark
                } else {
                    FilterOp::Skip
                }
            };
            // SAFETY: the key is the address of our own word, and no callback panics or parks.
            unsafe { parking_lot_core::unpark_filter(key(word), filter, |_| DEFAULT_UNPARK_TOKEN) };
        }
        #[cfg(feature = "shm")]
        Scope::Processes => futex::wake(word, channel, whom),
    }
}

fn key(word: &AtomicU64) -> usize {
    std::ptr::from_ref(word).addr()
}

/// Gives way to a running thread that is about to change something this one has just read.
pub(crate) fn poll() {
    std::thread::yield_now();
}

/// A mutex and its condition variable.
pub(crate) struct Monitor<S> {
    state: parking_lot::Mutex<S>,
    changed: parking_lot::Condvar,
}

impl<S> Monitor<S> {
    pub(crate) fn new(state: S) -> Self {
        Self { state: parking_lot::Mutex::new(state), changed: parking_lot::Condvar::new() }
    }

    /// Runs `step` under the lock until it returns a value, sleeping between tries. `step` sets
    /// its flag to wake the other sleepers.
    pub(crate) fn until<R>(&self, mut step: impl FnMut(&mut S, &mut bool) -> Option<R>) -> R {
        let mut state = self.state.lock();
        loop {
            let mut notify = false;
            let result = step(&mut state, &mut notify);
            if notify {
                self.changed.notify_all();
            }
            match result {
                Some(result) => return result,
                None => self.changed.wait(&mut state),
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
