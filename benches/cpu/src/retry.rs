//! How a peer that has no blocking call waits. Each shape tries every way, and keeps the peer's best.

use crossbeam_utils::Backoff;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, hint};

#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    /// Tries again at once.
    Spin,
    /// Pauses this many times, which lets the other end get ahead, and then uses crossbeam's `Backoff`.
    Backoff { pauses: u32 },
}

/// An index into `Retry::ALL`. Threads share it, and a forked child inherits it.
static CHOSEN: AtomicUsize = AtomicUsize::new(usize::MAX);

impl Retry {
    pub const ALL: [Self; 4] = [
        Self::Backoff { pauses: 0 },
        Self::Backoff { pauses: 64 },
        Self::Backoff { pauses: 512 },
        Self::Spin,
    ];

    /// Makes `retry` wait in this way from now on. `None` is for a contender that never calls it.
    pub fn choose(way: Option<Self>) {
        CHOSEN.store(
            Self::ALL.iter().position(|&its| Some(its) == way).unwrap_or(usize::MAX),
            Relaxed,
        );
    }
}

impl fmt::Display for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spin => write!(f, "spin"),
            Self::Backoff { pauses: 0 } => write!(f, "backoff"),
            Self::Backoff { pauses } => write!(f, "{pauses} pauses"),
        }
    }
}

/// Repeats `attempt` until it moves something, and returns how much.
#[inline(always)]
pub fn retry(mut attempt: impl FnMut() -> usize) -> usize {
    retry_for(|| Some(attempt()).filter(|&moved| moved > 0))
}

/// Repeats `attempt` until it gives a value.
#[inline(always)]
pub fn retry_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let (backoff, mut is_first) = (Backoff::new(), true);
    loop {
        match attempt() {
            None => wait(&backoff, std::mem::take(&mut is_first)),
            Some(value) => return value,
        }
    }
}

#[inline]
fn wait(backoff: &Backoff, is_first: bool) {
    match *Retry::ALL.get(CHOSEN.load(Relaxed)).expect("the row marks this peer as `retried`") {
        Retry::Spin => hint::spin_loop(),
        Retry::Backoff { pauses } => {
            (0..if is_first { pauses } else { 0 }).for_each(|_| hint::spin_loop());
            backoff.snooze();
        }
    }
}
