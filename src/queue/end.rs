//! One end of the cursor ring: a word that everyone reads, and notes that only its holder does.
//!
//! The word holds the cursor, the flags and the barging lock together. So a single update publishes
//! a wave, unlocks, learns who must be woken, and is ordered against `close`; and a holder that dies
//! before that update has published nothing.

use super::Position;
use crate::lock::barging;
use crate::sync::{self, AtomicU64, Bed, Channel, Guarded, Scope, Waiter, Wake};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The holder may keep the end for long, so `try_` calls should not wait for it.
const CLAIMED: u64 = 1 << 12;
/// Someone may be asleep on `WATCHERS`, until the cursor moves or the end is closed.
const WATCHED: u64 = 1 << 13;
const CLOSED: u64 = 1 << 14;
/// The end's last handle is gone, so its cursor will never move again.
const DESERTED: u64 = 1 << 15;
/// The cursor's low 48 bits fill the rest of the word.
const CURSOR_SHIFT: u32 = 16;

const WATCHERS: Channel = Channel::of(0);

/// The two ends of a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Producer,
    Consumer,
}

impl Side {
    #[inline]
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Producer => Self::Consumer,
            Self::Consumer => Self::Producer,
        }
    }
}

/// A count of the items that have passed an end, of which only the low 48 bits mean anything.
#[derive(Clone, Copy)]
pub(super) struct Cursor(pub(super) u64);

impl Cursor {
    /// Two laps of it fit in half the cursors' range, so "ahead" and "behind" cannot be confused.
    pub(super) const MAX_DISTANCE: u64 = 1 << (62 - CURSOR_SHIFT);

    /// How far this is ahead of `earlier`.
    #[inline]
    pub(super) fn since(self, earlier: Self) -> u64 {
        self.0.wrapping_sub(earlier.0) & (u64::MAX >> CURSOR_SHIFT)
    }
}

/// A reading of an end's word.
#[derive(Clone, Copy)]
pub(super) struct State(pub(super) u64);

impl State {
    #[inline]
    pub(super) fn cursor(self) -> Cursor {
        Cursor(self.0 >> CURSOR_SHIFT)
    }

    #[inline]
    pub(super) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    pub(super) fn is_deserted(self) -> bool {
        self.0 & DESERTED != 0
    }

    pub(super) fn is_claimed(self) -> bool {
        self.0 & CLAIMED != 0
    }
}

/// Zeroed memory is an end at position 0. The layout is part of the segment format.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct End {
    pub(super) word: AtomicU64,
    /// Keeps the notes off the word's line, where loading them would stall behind the lock.
    _gap: [u64; 7],
    /// The full 64-bit position at which some lap began. It lags the cursor by under two laps.
    pub(super) lap: Guarded,
    /// The opposite cursor, as it was at some earlier time.
    pub(super) opposite: Guarded,
    /// The state of the slip: see `pace`.
    pub(super) pace: Guarded,
    /// How many calls had to wait. A statistic, which the checkers need not see.
    pub(super) waits: std::sync::atomic::AtomicU64,
}

impl End {
    /// An end whose next item is at `position`, for testing the wraps.
    #[cfg(test)]
    pub(super) fn starting_at(position: u64) -> Self {
        let end = Self { word: AtomicU64::new(position << CURSOR_SHIFT), ..Self::default() };
        end.lap.set(position);
        end.opposite.set(position);
        end
    }

    /// Whether `ends` can be those of a ring of `capacity`, which may be in use.
    #[cfg(feature = "shm")]
    #[cfg_attr(loom, allow(dead_code, reason = "loom opens no segment"))]
    pub(crate) fn agree([producers, consumers]: &[Self; 2], capacity: usize) -> bool {
        let head = consumers.load().cursor();
        let len = producers.load().cursor().since(head);
        // The two cursors are of one moment only if the first has stood still.
        let has_moved = consumers.load().cursor().since(head) != 0;
        let laps_apart = producers.lap.peek().wrapping_sub(consumers.lap.peek()).cast_signed();
        (has_moved || len <= capacity as u64) && laps_apart % capacity as i64 == 0
    }

    #[inline]
    pub(super) fn load(&self) -> State {
        // Acquire: pairs with the updates in `release` and `mark`.
        State(self.word.load(Acquire))
    }

    /// The full position of a recent `state`. The note of the lap may be older or newer than it.
    #[inline]
    pub(super) fn position(&self, state: State) -> Position {
        let lap = self.lap.peek();
        let ahead = (state.cursor().since(Cursor(lap)) << CURSOR_SHIFT).cast_signed();
        Position(lap.wrapping_add_signed(ahead >> CURSOR_SHIFT))
    }

    /// Moves the cursor on by `count` and unlocks the word, which was `held` when it was locked. If
    /// `unless_closed` and the end is closed, it only unlocks, and returns false.
    #[inline(always)]
    pub(super) fn release(
        &self,
        held: State,
        count: usize,
        unless_closed: bool,
        scope: Scope,
    ) -> bool {
        let accepts = move |old| !(unless_closed && State(old).is_closed());
        let moves = move |old| count != 0 && accepts(old);
        let without_flags = held.0 & (u64::MAX << CURSOR_SHIFT | barging::HOLDER);
        // Release: pairs with `load` and `watch` at the other end, and with the next lock at this.
        let old = sync::update_from(&self.word, without_flags, Release, move |old| {
            let new = barging::unlocked(old) & !CLAIMED;
            if moves(old) {
                (new & !WATCHED).wrapping_add((count as u64) << CURSOR_SHIFT)
            } else {
                new
            }
        });
        if old & WATCHED != 0 && moves(old) {
            sync::wake(&self.word, WATCHERS, Wake::All, scope);
        }
        barging::pass_on(&self.word, old, scope);
        accepts(old)
    }

    /// Tells `try_` calls that the holder may be a while. `release` takes it back.
    pub(super) fn claim(&self) {
        self.word.fetch_or(CLAIMED, Relaxed);
    }

    pub(super) fn close(&self, scope: Scope) {
        self.mark(CLOSED, scope);
    }

    pub(super) fn desert(&self, scope: Scope) {
        self.mark(CLOSED | DESERTED, scope);
    }

    fn mark(&self, flags: u64, scope: Scope) {
        // Release: pairs with `load` and `watch`, so whoever sees the flag sees what led to it.
        if self.word.update(Release, Relaxed, |old| old & !WATCHED | flags) & WATCHED != 0 {
            sync::wake(&self.word, WATCHERS, Wake::All, scope);
        }
    }

    /// Waits a while for the end to move on from `seen`, and reads it again.
    #[inline]
    pub(super) fn watch(&self, seen: State, waiter: &mut Waiter<'_>) -> State {
        if !waiter.spin() {
            let is_unchanged =
                |old: u64| (old ^ seen.0) & (u64::MAX << CURSOR_SHIFT | CLOSED | DESERTED) == 0;
            // Acquire: pairs with the updates in `release` and `mark`.
            let old = self.word.update(Acquire, Relaxed, |old| {
                if is_unchanged(old) { old | WATCHED } else { old }
            });
            if !is_unchanged(old) {
                return State(old);
            }
            waiter.sleep(Bed { word: &self.word, seen: old | WATCHED, channel: WATCHERS });
        }
        self.load()
    }

    pub(super) fn count_wait(&self) {
        self.waits.fetch_add(1, Relaxed);
    }
}
