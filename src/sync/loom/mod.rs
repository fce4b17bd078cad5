//! The back end for loom. It runs in two ways.
//!
//! - In **this crate's own models**, every access is a step, and a [`search`] remembers the states
//!   that it has reached, so that it needs no bound. It does so [`by_history`] or [`by_value`], and
//!   [`state`] says what a state is.
//! - In **a user's model**, loom searches as it always does, and each of our calls is one step until
//!   it returns or sleeps: see [`calls`].
//!
//! The atomics, the mutex, parking and the futex are the same in both, and take their steps through
//! [`schedule`]. Loom's atomics cannot overlay raw memory, so [`views`] keep theirs on the side.

#![allow(missing_docs, reason = "the public items copy std's, and only our own models see them")]

mod atomic;
mod by_history;
mod by_value;
mod calls;
mod cells;
pub(crate) mod clock;
pub(crate) mod digest;
pub(crate) mod futex;
mod mutex;
pub(crate) mod park;
pub(crate) mod schedule;
pub(crate) mod search;
pub(crate) mod state;
mod thread;
pub(crate) mod views;

pub(crate) use atomic::guess;
pub use atomic::{AtomicU32, AtomicU64};
pub(crate) use calls::{Call, each_poll_a_call};
pub(crate) use cells::{Cell, Parcel};
pub(crate) use clock::now;
pub(crate) use mutex::{Mutex, MutexGuard, lock};
pub(crate) use park::Thread;
pub(crate) use park::spawn;
pub(super) use park::{nap, park};
pub(crate) use state::{Id, Scope, checkpoint};
pub(crate) use std::thread::panicking as has_failed;
pub(crate) use views::{Note, Tracker, Words};

pub(crate) const TUNED: bool = false;

/// A value that the threads of one model share, without loom's knowledge.
#[derive(Clone, Debug, Default)]
struct Shared<T>(T);

// SAFETY: loom runs all the threads of a model on one system thread, one at a time.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Shared<T> {}

impl<T> std::ops::Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
