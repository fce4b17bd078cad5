//! The word of one end of a ring: its lock, its flags and its cursor.
//!
//! They share a word so that one update publishes a wave, unlocks, learns whether anyone must be
//! woken, and is ordered against `close`. A holder that dies before that update has published nothing.
//!
//! | bits | name | set by | cleared by |
//! |---|---|---|---|
//! | 0–9 | holder | a lock | a release, or the eviction of a dead holder |
//! | 10 | `QUEUED` | a call that waits for the lock | a release, unless `PROMISED` |
//! | 11 | `PROMISED` | a process that claims the next turn | that process, or one that fears it dead |
//! | 12 | `CLAIMED` | a holder that may keep the lock for long | its release, or its eviction |
//! | 13 | `WATCHED` | a call that waits for the cursor to move | a release that moves it |
//! | 14 | `CLOSED` | a close | nobody |
//! | 15 | `DESERTED` | the drop of this end's last handle, between threads | nobody |
//! | 16–63 | cursor | a release | |
//!
//! A thread that moves one small item, and finds no flag set, holds the word *briefly*. It releases
//! with a plain store, which saves it the second of two locked instructions. No other file knows this.
//!
//! Invariant: nobody else writes a word that is held briefly.

use crate::sync::{AtomicU64, Wait, guess, settle};
use std::ops::BitOr;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};

const HOLDER: u64 = (1 << 10) - 1;
const CURSOR_SHIFT: u32 = 16;
const CURSOR: u64 = u64::MAX << CURSOR_SHIFT;

/// The largest item that is moved under a brief hold.
const BRIEF_BYTES: usize = 256;

/// The ordering of the store that ends a brief hold. On x86, SeqCst would make it a locked instruction.
/// There the exchange that took the lock is a full fence, so a later reader sees the hold at least,
/// and [`Word::load_unless`] waits for the store.
// SeqCst: pairs with `load`, as the exchange in `release` does.
// Release: pairs with `load` at the other end, and with the next lock at this one.
// Unchecked: the models run on x86, which has the Release.
const BRIEF_RELEASE: Ordering =
    if cfg!(any(target_arch = "x86", target_arch = "x86_64")) { Release } else { SeqCst };

/// A set of the word's flags.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Flags(u64);

impl Flags {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const QUEUED: Self = Self(1 << 10);
    pub(crate) const PROMISED: Self = Self(1 << 11);
    pub(crate) const CLAIMED: Self = Self(1 << 12);
    pub(crate) const WATCHED: Self = Self(1 << 13);
    pub(crate) const CLOSED: Self = Self(1 << 14);
    pub(crate) const DESERTED: Self = Self(1 << 15);

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// These flags if `condition` holds, and otherwise none.
    #[inline]
    pub(crate) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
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
    #[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
    Processes,
}

/// Who holds the lock. Between processes it is a seat, from 1 to [`Holder::MAX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Holder(pub(crate) u16);

impl Holder {
    /// Any thread, in a lock that no other process shares.
    pub(crate) const THREAD: Self = Self(1);
    /// A word has only its low bits, which are a seat's number too. The holder's own copy has them all.
    const BRIEF: Self = Self(1 << 15 | 2);
    #[cfg_attr(any(loom, not(feature = "shm")), allow(dead_code, reason = "for segments"))]
    pub(crate) const MAX: Self = Self(HOLDER as u16);

    /// A thread that will only copy `count` items of `T`, and then release them all. It may be used with
    /// [`Word::lock_idle`] alone.
    #[inline(always)]
    pub(crate) fn copying<T>(count: usize) -> Self {
        if count == 1 && size_of::<T>() <= BRIEF_BYTES { Self::BRIEF } else { Self::THREAD }
    }
}

/// How a call locks a word.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) holder: Holder,
    /// Set together with the lock.
    pub(crate) flags: Flags,
    /// Whether the call may take a lock that is `PROMISED`.
    pub(crate) is_heir: bool,
}

impl Claim {
    #[inline(always)]
    pub(crate) fn new(holder: Holder, flags: Flags) -> Self {
        Self { holder, flags, is_heir: false }
    }
}

/// A count of the items that have passed an end, of which only the low 48 bits mean anything.
#[derive(Clone, Copy, Default, Hash)]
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
#[derive(Clone, Copy, Hash)]
pub(crate) struct State(pub(super) u64);

impl State {
    pub(super) fn new(cursor: Cursor, holder: Holder) -> Self {
        Self(cursor.0 << CURSOR_SHIFT | u64::from(holder.0))
    }

    #[inline]
    pub(crate) fn cursor(self) -> Cursor {
        Cursor(self.0 >> CURSOR_SHIFT)
    }

    #[inline]
    pub(crate) fn holder(self) -> Option<Holder> {
        (self.0 & HOLDER != 0).then_some(Holder((self.0 & HOLDER) as u16))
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

    /// Whether a call could lock it.
    #[inline]
    pub(crate) fn is_free(self, is_heir: bool) -> bool {
        self.holder().is_none() && (is_heir || !self.has(Flags::PROMISED))
    }

    /// Whether the cursor has not moved since `earlier`, and the end has not been closed.
    #[inline]
    pub(crate) fn is_unmoved_since(self, earlier: Self) -> bool {
        (self.0 ^ earlier.0) & (CURSOR | Flags::CLOSED.0 | Flags::DESERTED.0) == 0
    }

    #[inline(always)]
    fn released(self, count: usize) -> Self {
        let queued = Flags::QUEUED.when(!self.has(Flags::PROMISED));
        let cleared = Flags::CLAIMED | queued | Flags::WATCHED.when(count > 0);
        Self((self.0 & !(HOLDER | cleared.0)).wrapping_add((count as u64) << CURSOR_SHIFT))
    }

    /// The half of the word that a futex compares. It holds the lock and every flag.
    pub(crate) fn low_half(self) -> u32 {
        self.0 as u32
    }
}

/// A reference to a word. Zero is an unlocked word at position 0.
#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    /// What a futex sleeps on.
    pub(crate) atomic: &'a AtomicU64,
    pub(super) scope: Scope,
}

impl Word<'_> {
    #[inline]
    pub(crate) fn load(self) -> State {
        // SeqCst: pairs with the writes in `release` and `flag_if`. With Acquire, two threads that each
        // push to one queue and then look at the other could both find nothing.
        State(self.atomic.load(SeqCst))
    }

    /// A reading that shows every call that has returned, unless an older one `is_enough`. A brief
    /// holder can return while its store is still in its processor's buffer, so this waits for that.
    #[inline(always)]
    pub(crate) fn load_unless(self, is_enough: impl FnOnce(State) -> bool) -> State {
        let state = self.load();
        let is_behind = !is_enough(state) && self.is_brief(state);
        if is_behind && settle(move || self.peek().0 != state.0) { self.load() } else { state }
    }

    /// A guess at the state, for tuning and for [`lock_idle`](Self::lock_idle).
    #[inline(always)]
    pub(crate) fn peek(self) -> State {
        State(guess(self.atomic))
    }

    /// Locks if the state is still `idle`, which has no holder and no flag. Returns what `release` needs.
    #[inline(always)]
    pub(crate) fn lock_idle(self, idle: State, claim: Claim) -> Option<State> {
        let (free, holder) = (idle.0 | claim.flags.0, u64::from(claim.holder.0));
        // Acquire: pairs with the writes in `release`.
        self.atomic.compare_exchange(idle.0, free | holder & HOLDER, Acquire, Relaxed).ok()?;
        Some(State(free | holder))
    }

    /// Locks if the word is free and has not moved since `seen`. Returns what `release` needs.
    #[inline]
    pub(crate) fn lock(self, seen: State, claim: Claim) -> Option<State> {
        let may_lock = |old: State| old.is_free(claim.is_heir) && old.is_unmoved_since(seen);
        let locked = |old| old | claim.flags.0 | u64::from(claim.holder.0);
        // Acquire: pairs with the writes in `release`.
        let old = self
            .atomic
            .fetch_update(Acquire, Relaxed, |old| may_lock(State(old)).then(|| locked(old)));
        old.ok().map(|old| State(locked(old)))
    }

    /// Moves the cursor on by `count` and unlocks, or only unlocks if a flag of `unless` is set.
    /// `held` is the state as the holder last saw it. Returns the state that was replaced.
    #[inline(always)]
    pub(crate) fn release(self, held: State, count: usize, unless: Flags) -> State {
        // An exchange that guesses "nobody waits" need not wait for a load first.
        let guess = State(held.0 & (CURSOR | HOLDER | Flags::CLAIMED.0));
        if held.0 as u16 == Holder::BRIEF.0 {
            let idle = State(held.0 & CURSOR);
            self.atomic.store(idle.released(count).0, BRIEF_RELEASE);
            return idle;
        }
        // SeqCst: pairs with `load` at the other end, and with the next lock at this one.
        match self.atomic.compare_exchange(guess.0, guess.released(count).0, SeqCst, Relaxed) {
            Ok(_) => guess,
            Err(_) => self.release_flagged(count, unless),
        }
    }

    #[cold]
    fn release_flagged(self, count: usize, unless: Flags) -> State {
        let count = |old| if State(old).has(unless) { 0 } else { count };
        let released = |old| Some(State(old).released(count(old)).0);
        // SeqCst: pairs with `load` at the other end, and with the next lock at this one.
        State(self.atomic.fetch_update(SeqCst, Relaxed, released).unwrap_or_else(|old| old))
    }

    /// Unlocks if `dead` is still the holder. Returns the state that was replaced.
    pub(crate) fn evict(self, dead: Holder) -> Option<State> {
        let freed = |old| (State(old).holder() == Some(dead)).then(|| State(old).released(0).0);
        // Release: pairs with the next lock, which must come after all that the dead holder wrote.
        self.atomic.fetch_update(Release, Relaxed, freed).ok().map(State)
    }

    /// Sets `flags`, or returns false if the word cannot take them just now. That is rare: it takes a
    /// thread that was descheduled during a brief hold.
    pub(crate) fn flag(self, flags: Flags) -> bool {
        let flag = || self.flag_if(flags, |_| true).is_some();
        flag() || settle(flag)
    }

    /// Sets `flags`, and waits as long as that takes.
    pub(crate) fn close(self, flags: Flags) {
        let mut wait = None;
        while !self.flag(Flags::CLOSED | flags) {
            wait.get_or_insert_with(Wait::for_calls_in_progress).pause();
        }
    }

    /// Sets `flags` if the state `is_due` for them, and returns the new state.
    pub(crate) fn flag_if(self, flags: Flags, is_due: impl Fn(State) -> bool) -> Option<State> {
        let is_due = |old| is_due(State(old)) && !self.is_brief(State(old));
        // SeqCst: pairs with `load`, so whoever sees a close sees what led to it.
        let old =
            self.atomic.fetch_update(SeqCst, Relaxed, |old| is_due(old).then_some(old | flags.0));
        old.ok().map(|old| State(old | flags.0))
    }

    /// Clears `flags` if the state `is_due` for that, and returns whether any was set.
    pub(crate) fn unflag_if(self, flags: Flags, is_due: impl Fn(State) -> bool) -> bool {
        let cleared = |old| (State(old).has(flags) && is_due(State(old))).then_some(old & !flags.0);
        self.atomic.fetch_update(Relaxed, Relaxed, cleared).is_ok()
    }

    #[inline(always)]
    fn is_brief(self, state: State) -> bool {
        state.0 & HOLDER == u64::from(Holder::BRIEF.0) & HOLDER && self.scope == Scope::Threads
    }
}
