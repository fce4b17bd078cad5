//! A lock that goes to whoever is running, and knows its holder.
//!
//! It lives in the low 12 bits of a word whose other bits belong to the caller, so that one update
//! can both publish a cursor and unlock. A sleeper that is woken and loses the race becomes the
//! heir, and the next turn is its alone: nobody starves.
//!
//! Invariant: while anyone sleeps on the lock, either `QUEUED` is set, or a thread that was woken
//! is about to set it again.

use crate::Refusal;
use crate::sync::{self, AtomicU64, Bed, Channel, Scope, Waiter, Wake};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

pub(crate) const HOLDER: u64 = (1 << 10) - 1;
/// Someone may be asleep on `SLEEPERS`.
const QUEUED: u64 = 1 << 10;
/// Only the heir may take the lock next.
const PROMISED: u64 = 1 << 11;

const SLEEPERS: Channel = Channel::of(1);
const HEIR: Channel = Channel::of(2);

/// How long a woken sleeper leaves a busy holder alone before it asks for its turn. Handing over
/// idles the lock for a context switch, so this bounds how often that happens.
const TENURE: Duration = Duration::from_micros(200);

/// Who holds the lock: a process's seat, from 1 to 1,023.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holder(pub(crate) u16);

impl Holder {
    /// Threads of one process need not be told apart.
    pub(crate) const THREAD: Self = Self(1);

    pub(crate) fn of(word: u64) -> Option<Self> {
        (word & HOLDER != 0).then_some(Self((word & HOLDER) as u16))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Newcomer,
    Woken,
    Heir,
}

/// Takes the lock if it is free, and returns the word as it is now.
#[inline]
pub(crate) fn try_lock(word: &AtomicU64, holder: Holder) -> Option<u64> {
    let mut locked = 0;
    let take = |old| {
        locked = old | u64::from(holder.0);
        (old & (HOLDER | PROMISED) == 0).then_some(locked)
    };
    // Acquire: pairs with the caller's update that stores `unlocked`.
    word.try_update(Acquire, Relaxed, take).ok().map(|_| locked)
}

/// Waits for the lock, and returns the word as it is now.
pub(crate) fn lock(
    word: &AtomicU64,
    holder: Holder,
    waiter: &mut Waiter<'_>,
) -> Result<u64, Refusal> {
    while waiter.back_off() {
        if let Some(locked) = try_lock(word, holder) {
            return Ok(locked);
        }
    }
    let mut role = Role::Newcomer;
    loop {
        let verdict = waiter.verdict();
        let is_open = |old| old & HOLDER == 0 && (old & PROMISED == 0 || role == Role::Heir);
        let step = |old| match role {
            Role::Newcomer if is_open(old) => old | u64::from(holder.0),
            _ if is_open(old) => old & !PROMISED | QUEUED | u64::from(holder.0),
            Role::Heir if verdict.is_err() => old & !PROMISED | QUEUED,
            Role::Woken | Role::Heir if verdict.is_ok() => old | PROMISED | QUEUED,
            _ => old | QUEUED,
        };
        // Acquire: pairs with the caller's update that stores `unlocked`.
        let old = word.update(Acquire, Relaxed, step);
        let seen = step(old);
        if is_open(old) {
            return Ok(seen);
        }
        verdict?;
        if role == Role::Woken && old & PROMISED == 0 {
            role = Role::Heir;
        }
        waiter.sleep(Bed { word, seen, channel: if role == Role::Heir { HEIR } else { SLEEPERS } });
        if role != Role::Heir {
            role = Role::Woken;
            if sync::TUNED && word.load(Relaxed) & (HOLDER | PROMISED) != 0 {
                waiter.nap(TENURE);
            }
        }
    }
}

/// What to store in place of `old` to unlock. Store it with Release, then call [`pass_on`].
#[inline]
pub(crate) fn unlocked(old: u64) -> u64 {
    if old & PROMISED == 0 { old & !(HOLDER | QUEUED) } else { old & !HOLDER }
}

/// Wakes whoever is next, given the word as it was before the unlock.
#[inline]
pub(crate) fn pass_on(word: &AtomicU64, old: u64, scope: Scope) {
    if old & (PROMISED | QUEUED) != 0 {
        sync::wake(word, if old & PROMISED == 0 { SLEEPERS } else { HEIR }, Wake::One, scope);
    }
}

/// Opens a free lock that is promised to an heir who may have died. A living heir asks again.
pub(crate) fn disinherit(word: &AtomicU64) {
    let _ = word.try_update(Relaxed, Relaxed, |old| {
        (old & (HOLDER | PROMISED) == PROMISED).then_some(old & !PROMISED)
    });
}
