//! The word of one end of a ring: its lock, its flags and its cursor.
//!
//! They share a word so that one update publishes a wave, unlocks, learns who must be woken and is
//! ordered against `close`. A holder that dies before that update has published nothing.
//!
//! | bits | name | set by | cleared by |
//! |---|---|---|---|
//! | 0–9 | holder | a lock | a release, or the eviction of a dead holder |
//! | 10 | `QUEUED` | a call that will sleep until the lock is free | a release, unless `PROMISED` |
//! | 11 | `PROMISED` | a waiting call that newcomers must not pass | the last such call, or a process that fears it dead |
//! | 12 | `CLAIMED` | a holder that may keep the lock for long | its release, or its eviction |
//! | 13 | `WATCHED` | a call that will sleep until the cursor moves | a release that moves it |
//! | 14 | `CLOSED` | a close | nobody |
//! | 15 | `DESERTED` | the drop of this end's last handle, between threads | nobody |
//! | 16–63 | cursor | a release | |
//!
//! | transition | from | to |
//! |---|---|---|
//! | [`lock`](Word::lock) | no holder; not `PROMISED`, unless to the caller | held by the caller |
//! | [`release`](Word::release) | held by the caller | no holder; the cursor moves on, unless a producer finds `CLOSED` |
//! | [`release_briefly`](Word::release_briefly) | held by [`Holder::BRIEF`], so with no flag | no holder; the cursor moves on by one |
//! | [`evict`](Word::evict) | held by a dead seat | no holder; the cursor stays |
//! | [`flag`](Word::flag), [`unflag`](Word::unflag) | any but a brief hold | the same holder and cursor |
//!
//! Invariant: while [`Holder::BRIEF`] has the lock, nobody else writes the word. That holder
//! releases with a plain store, which saves it the second of two locked instructions.

use crate::sync::{AtomicU64, guess, settle};
use std::ops::BitOr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const HOLDER: u64 = (1 << 10) - 1;
const CURSOR_SHIFT: u32 = 16;
const CURSOR: u64 = u64::MAX << CURSOR_SHIFT;

/// A set of the word's flags.
#[derive(Clone, Copy)]
pub(crate) struct Flags(u64);

impl Flags {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const QUEUED: Self = Self(1 << 10);
    pub(crate) const PROMISED: Self = Self(1 << 11);
    pub(crate) const CLAIMED: Self = Self(1 << 12);
    pub(crate) const WATCHED: Self = Self(1 << 13);
    pub(crate) const CLOSED: Self = Self(1 << 14);
    pub(crate) const DESERTED: Self = Self(1 << 15);
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Who shares a word, which decides what its holder's number means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Threads,
    Processes,
}

/// Who holds the lock. Between processes it is a seat, from 1 to [`Holder::MAX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holder(pub(crate) u16);

impl Holder {
    /// Any thread, in a lock that no other process shares.
    pub(crate) const THREAD: Self = Self(1);
    /// A thread that found no flag set, and only moves one small item.
    pub(crate) const BRIEF: Self = Self(2);
    #[cfg_attr(any(loom, not(feature = "shm")), allow(dead_code, reason = "for segments"))]
    pub(crate) const MAX: Self = Self(HOLDER as u16);
}

/// Whether a call may take a lock that is `PROMISED`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Newcomer,
    /// The call that the lock is promised to.
    Next,
}

/// A count of the items that have passed an end, of which only the low 48 bits mean anything.
#[derive(Clone, Copy)]
pub(crate) struct Cursor(pub(crate) u64);

impl Cursor {
    /// Two laps of it fit in half the cursors' range, so "ahead" and "behind" cannot be confused.
    pub(crate) const MAX_DISTANCE: u64 = 1 << (62 - CURSOR_SHIFT);

    /// How far this is ahead of `earlier`.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> u64 {
        self.0.wrapping_sub(earlier.0) & (u64::MAX >> CURSOR_SHIFT)
    }

    /// How far this is ahead of `other`, which may be the later one.
    #[inline]
    pub(crate) fn offset_from(self, other: Self) -> i64 {
        (self.since(other) << CURSOR_SHIFT).cast_signed() >> CURSOR_SHIFT
    }
}

/// A reading of a word.
#[derive(Clone, Copy)]
pub(crate) struct State(u64);

impl State {
    /// A word at position 0, with no flags.
    pub(super) const fn held_by(holder: Holder) -> Self {
        Self(holder.0 as u64)
    }

    #[inline]
    pub(crate) fn cursor(self) -> Cursor {
        Cursor(self.0 >> CURSOR_SHIFT)
    }

    #[inline]
    pub(crate) fn holder(self) -> Option<Holder> {
        (self.0 & HOLDER != 0).then_some(Holder((self.0 & HOLDER) as u16))
    }

    #[inline]
    pub(crate) fn with(self, flags: Flags) -> Self {
        Self(self.0 | flags.0)
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn has(self, flags: Flags) -> bool {
        self.0 & flags.0 != 0
    }

    /// Whether there is no holder and no flag.
    #[inline]
    pub(crate) fn is_idle(self) -> bool {
        self.0 & !CURSOR == 0
    }

    #[inline]
    pub(crate) fn is_open_to(self, priority: Priority) -> bool {
        self.holder().is_none() && (priority == Priority::Next || !self.has(Flags::PROMISED))
    }

    /// Whether the cursor has not moved since `earlier`, and the end has not been closed.
    #[inline]
    pub(crate) fn is_unmoved_since(self, earlier: Self) -> bool {
        (self.0 ^ earlier.0) & (CURSOR | Flags::CLOSED.0 | Flags::DESERTED.0) == 0
    }

    #[inline]
    fn is_brief(self, scope: Scope) -> bool {
        scope == Scope::Threads && self.holder() == Some(Holder::BRIEF)
    }

    #[inline(always)]
    fn released(self, count: usize) -> Self {
        let queued = if self.has(Flags::PROMISED) { 0 } else { Flags::QUEUED.0 };
        let watched = if count == 0 { 0 } else { Flags::WATCHED.0 };
        let unlocked = self.0 & !(HOLDER | Flags::CLAIMED.0 | queued | watched);
        Self(unlocked.wrapping_add((count as u64) << CURSOR_SHIFT))
    }

    /// The half of the word that a futex compares. It holds the lock and every flag.
    pub(crate) fn low_half(self) -> u32 {
        self.0 as u32
    }
}

/// Why [`Word::flag`] set nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FlagError {
    /// The reason for the flag is gone.
    Stale,
    /// The holder is [`Holder::BRIEF`]. It will tell nobody when it is done.
    Brief,
}

/// Zero is an unlocked word at position 0.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Word(AtomicU64);

impl Word {
    #[cfg(test)]
    pub(crate) fn starting_at(cursor: Cursor) -> Self {
        Self(AtomicU64::new(cursor.0 << CURSOR_SHIFT))
    }

    /// What a futex sleeps on.
    pub(crate) fn as_atomic(&self) -> &AtomicU64 {
        &self.0
    }

    #[inline]
    pub(crate) fn load(&self) -> State {
        // Acquire: pairs with the writes in `release`, `release_briefly` and `flag`.
        State(self.0.load(Acquire))
    }

    /// Gives a brief holder's store a moment to arrive. That holder's call may have returned already,
    /// with the store still in its processor's buffer.
    #[inline]
    pub(crate) fn settle(&self, scope: Scope) {
        let state = self.peek();
        if state.is_brief(scope) {
            settle(|| self.peek().0 != state.0);
        }
    }

    /// A guess at the state, for tuning and for [`lock_from`](Self::lock_from).
    #[inline(always)]
    pub(crate) fn peek(&self) -> State {
        State(guess(&self.0))
    }

    /// Locks, and sets `flags`, if the state is still `free`, which has no holder. Returns it as it
    /// is afterwards.
    #[inline(always)]
    pub(crate) fn lock_from(&self, free: State, holder: Holder, flags: Flags) -> Option<State> {
        let locked = free.0 | flags.0 | u64::from(holder.0);
        // Acquire: pairs with the writes in `release` and `release_briefly`.
        self.0.compare_exchange(free.0, locked, Acquire, Relaxed).ok().map(|_| State(locked))
    }

    /// Locks if the state is open to `priority` and has not moved since `seen`. Returns it as it is afterwards.
    #[inline]
    pub(crate) fn lock(&self, seen: State, priority: Priority, holder: Holder) -> Option<State> {
        let locked = |old| old | u64::from(holder.0);
        let is_open = |old| State(old).is_open_to(priority) && State(old).is_unmoved_since(seen);
        // Acquire: pairs with the writes in `release` and `release_briefly`.
        let old = self.0.try_update(Acquire, Relaxed, |old| is_open(old).then(|| locked(old)));
        old.ok().map(|old| State(locked(old)))
    }

    /// Moves the cursor on by `count` and unlocks, or only unlocks if a flag of `unless` is set.
    /// `held` is the state as the holder last saw it. Returns the state that was replaced.
    #[inline(always)]
    pub(crate) fn release(&self, held: State, count: usize, unless: Flags) -> State {
        // An exchange that guesses "nobody waits" need not wait for a load first.
        let guess = State(held.0 & (CURSOR | HOLDER | Flags::CLAIMED.0));
        // Release: pairs with `load` at the other end, and with the next lock at this one.
        match self.0.compare_exchange(guess.0, guess.released(count).0, Release, Relaxed) {
            Ok(_) => guess,
            Err(_) => self.release_flagged(count, unless),
        }
    }

    #[cold]
    fn release_flagged(&self, count: usize, unless: Flags) -> State {
        let released = |old| State(old).released(if State(old).has(unless) { 0 } else { count }).0;
        // Release: pairs with `load` at the other end, and with the next lock at this one.
        State(self.0.update(Release, Relaxed, released))
    }

    /// Unlocks if `dead` is still the holder. Returns the state that was replaced.
    pub(crate) fn evict(&self, dead: Holder) -> Option<State> {
        let freed = |old| (State(old).holder() == Some(dead)).then(|| State(old).released(0).0);
        // Release: pairs with the next lock, which must come after all that the dead holder wrote.
        self.0.try_update(Release, Relaxed, freed).ok().map(State)
    }

    /// Moves the cursor on by one and unlocks, for [`Holder::BRIEF`].
    #[inline(always)]
    pub(crate) fn release_briefly(&self, held: State) {
        // Release: pairs with `load` at the other end, and with the next `lock` at this one.
        self.0.store((held.0 & CURSOR).wrapping_add(1 << CURSOR_SHIFT), Release);
    }

    /// Sets `flags` if the state `is_due` for them, and returns it as it is afterwards.
    pub(crate) fn flag(
        &self,
        flags: Flags,
        scope: Scope,
        is_due: impl Fn(State) -> bool,
    ) -> Result<State, FlagError> {
        let flagged =
            |old| (is_due(State(old)) && !State(old).is_brief(scope)).then_some(old | flags.0);
        // Release: pairs with `load`, so whoever sees a close sees what led to it.
        match self.0.try_update(Release, Relaxed, flagged) {
            Ok(old) => Ok(State(old | flags.0)),
            Err(old) if is_due(State(old)) => Err(FlagError::Brief),
            Err(_) => Err(FlagError::Stale),
        }
    }

    /// Clears `flags` if the state `is_due` for it. No flag is set under a brief holder, so
    /// this never writes there.
    pub(crate) fn unflag(&self, flags: Flags, is_due: impl Fn(State) -> bool) -> bool {
        let cleared = |old| (State(old).has(flags) && is_due(State(old))).then_some(old & !flags.0);
        self.0.try_update(Relaxed, Relaxed, cleared).is_ok()
    }
}
