//! The switch between real threads and the model checkers, and the ways to wait.
//!
//! Each back end supplies the same few items: atomics, a mutex, parking and a clock. The rings, the
//! locks and the heap's map are written on those, so loom and shuttle run the code that ships.
//! Counters, tuning, `cancel` and `fork` use std's atomics, which the checkers do not see.

mod cancel;
#[cfg(wavequeue_shuttle)]
mod clock;
mod fork;
mod limit;
#[cfg(all(loom, feature = "loom"))]
pub(crate) mod loom;
#[cfg(any(all(loom, feature = "loom"), wavequeue_shuttle))]
mod modelled_condvar;
mod monitor;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
mod native;
#[cfg(wavequeue_shuttle)]
mod shuttle;
mod spin;
#[cfg(not(all(loom, feature = "loom")))]
mod unsearched;
#[cfg(not(all(loom, feature = "loom")))]
mod untracked;
mod wait;

#[cfg(all(loom, feature = "loom"))]
use self::loom as backend;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
use self::native as backend;
#[cfg(wavequeue_shuttle)]
use self::shuttle as backend;

pub(crate) use backend::{AtomicU32, AtomicU64, Mutex, MutexGuard, Note, Thread, Tracker, Words};
pub(crate) use backend::{Call, Cell, Id, Parcel, Scope, checkpoint, each_poll_a_call};
pub(crate) use backend::{TUNED, guess, has_failed, lock, now, spawn};
pub(crate) use cancel::Cancel;
pub(crate) use fork::{Generation, PerProcess};
pub(crate) use limit::{Budget, WaitLimit};
pub(crate) use monitor::Monitor;
pub(crate) use spin::{BEFORE_TICKET, History, OVERDUE, settle, spin_for};
pub(crate) use wait::{Alarm, ROUND, Wait};

/// Runs `work`, of which the thread keeps only the result. It must change none of the caller's variables.
#[inline(always)]
pub(crate) fn summarize<R: std::hash::Hash>(work: impl FnOnce() -> R) -> R {
    let scope = Scope::enter();
    let result = work();
    scope.leave(&result);
    result
}
