//! The back end for shuttle, which runs random schedules of more threads than loom can.

use super::{Bed, Channel, Scope, Wake};
use shuttle::sync::{Condvar, Mutex};
use shuttle::thread::{self, Thread};
use std::cell::RefCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{self, Relaxed};
use std::time::Instant;

pub(crate) use super::untracked::{Guarded, Tracker};
pub(crate) use shuttle::sync::atomic::AtomicU32;
pub(crate) use shuttle::thread::yield_now as poll;
pub(crate) use std::sync::Arc;

pub(crate) const TUNED: bool = false;

        pub(crate) struct Monitor<S>(Mutex<S>, Condvar);

        impl<S> Monitor<S> {
            pub(crate) fn new(state: S) -> Self {
                Self(Mutex::new(state), Condvar::new())
            }

            pub(crate) fn until<R>(&self, _lane: usize, mut step: impl FnMut(&mut S, &mut u64) -> Option<R>) -> R {
                let mut state = self.0.lock().expect("no step panics");
                loop {
                    let mut to_wake = 0;
                    let result = step(&mut state, &mut to_wake);
                    if to_wake != 0 {
                        self.1.notify_all();
                    }
                    match result {
                        Some(result) => return result,
                        None => state = self.1.wait(state).expect("no step panics"),
                    }
                }
            }
        }


/// Shuttle's atomic, with std's newer names.
#[derive(Default)]
pub(crate) struct AtomicU64(shuttle::sync::atomic::AtomicU64);

impl AtomicU64 {
    pub(crate) fn new(value: u64) -> Self {
        Self(value.into())
    }

    pub(crate) fn try_update(&self, set: Ordering, fetch: Ordering, f: impl FnMut(u64) -> Option<u64>) -> Result<u64, u64> {
        self.0.fetch_update(set, fetch, f)
    }

    pub(crate) fn update(&self, set: Ordering, fetch: Ordering, mut f: impl FnMut(u64) -> u64) -> u64 {
        self.try_update(set, fetch, |old| Some(f(old))).unwrap_or_else(|old| old)
    }
}

impl std::ops::Deref for AtomicU64 {
    type Target = shuttle::sync::atomic::AtomicU64;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Modelled words that stand in for zeroed memory.
pub(crate) struct Words<A>(Vec<A>);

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

type Key = (*const AtomicU64, Channel);

std::thread_local! {
    /// Shuttle runs all its threads on one of the system's, and switches only in its own calls.
    static SLEEPERS: RefCell<Vec<(Key, Thread)>> = RefCell::default();
}

pub(super) fn park(bed: Bed<'_>, _scope: Scope, until: Option<Instant>) -> bool {
    let me = thread::current();
    if bed.word.load(Relaxed) != bed.seen {
        return true;
    }
    SLEEPERS.with_borrow_mut(|sleepers| sleepers.push(((bed.word, bed.channel), me.clone())));
    // A timed sleep runs out at any later point of the schedule.
    if until.is_some() { thread::yield_now() } else { thread::park() }
    SLEEPERS.with_borrow_mut(|sleepers| sleepers.retain(|(_, sleeper)| sleeper.id() != me.id()));
    until.is_none()
}

pub(super) fn unpark(word: &AtomicU64, channel: Channel, whom: Wake, _scope: Scope) {
    let limit = if whom == Wake::One { 1 } else { usize::MAX };
    let is_chosen = |sleeper: &mut (Key, Thread)| sleeper.0 == (ptr::from_ref(word), channel);
    let woken: Vec<_> = SLEEPERS.with_borrow_mut(|sleepers| sleepers.extract_if(.., is_chosen).take(limit).collect());
    woken.iter().for_each(|(_, sleeper)| sleeper.unpark());
}
