//! The one switch between real threads and the model checkers, and the one way to wait.
//!
//! No other module names an atomic type, sleeps or spins on its own. Each back end supplies the
//! same few items, so loom and shuttle run the algorithms that ship.

cfg_select! {
    all(loom, feature = "loom") => {
        pub(crate) mod loom;
        use self::loom as backend;
    }
    wavequeue_shuttle => {
        mod shuttle;
        mod untracked;
        use self::shuttle as backend;
    }
    _ => {
        mod native;
        mod untracked;
        use self::native as backend;
    }
}
mod bed;
mod cancel;
mod patience;
mod waiter;

pub(crate) use backend::{
    Arc, AtomicU32, AtomicU64, Guarded, Monitor, TUNED, Tracker, Words, poll,
};
pub(crate) use bed::{Bed, Channel, Scope, Wake};
pub(crate) use cancel::Cancel;
pub(crate) use patience::{Budget, Patience};
pub(crate) use waiter::{Patrol, Waiter};

use std::sync::atomic::Ordering;

/// Wakes threads that sleep on `channel` of `word`. Change the word first.
#[cold]
pub(crate) fn wake(word: &AtomicU64, channel: Channel, whom: Wake, scope: Scope) {
    backend::unpark(word, channel, whom, scope);
}

/// `word.update`, for a caller that can guess the word and so need not wait for a load of it. A
/// wrong guess has no effect, so the checkers are spared it.
#[inline(always)]
pub(crate) fn update_from(
    word: &AtomicU64,
    guess: u64,
    order: Ordering,
    f: impl Fn(u64) -> u64,
) -> u64 {
    if TUNED && word.compare_exchange(guess, f(guess), order, Ordering::Relaxed).is_ok() {
        return guess;
    }
    std::hint::cold_path();
    word.update(order, Ordering::Relaxed, f)
}
