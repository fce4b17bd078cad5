//! One end of the cursor ring, as it lies in memory: a word, and notes that its holders keep.

use super::position::Position;
use super::word::{Cursor, State};
use crate::sync::{self, Note};
use std::sync::atomic::AtomicU64;

/// The two ends of a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// A whole word, so that a struct that holds it can be copied without a stall in the store buffer.
#[repr(usize)]
pub(crate) enum Side {
    Producer,
    Consumer,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Producer, Self::Consumer];

    #[inline]
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Producer => Self::Consumer,
            Self::Consumer => Self::Producer,
        }
    }
}

/// Zeroed memory is an end at position 0. The layout is part of the segment format.
///
/// Only the holder writes `lap_start` and `cached_opposite`. Anyone may read them, since an old value is as true
/// as a new one, and merely less useful.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct End {
    pub(super) word: sync::AtomicU64,
    /// Keeps the notes off the word's cache line, where loading them would stall behind the lock.
    _gap: [AtomicU64; 7],
    /// The full 64-bit position at which some lap began. It lags the cursor by under two laps.
    pub(crate) lap_start: Note,
    /// The opposite cursor, as it was at some earlier time.
    pub(crate) cached_opposite: Note,
    /// The state of the slip: see `pace`.
    pub(crate) pace: AtomicU64,
    /// How many calls had to wait.
    pub(crate) waits: AtomicU64,
    /// What a wave of producers waits for, or zero: see `deadlock`.
    pub(super) wave: sync::AtomicU64,
}

impl End {
    /// An end whose next item is at `position`, for testing the wraps.
    #[cfg(test)]
    pub(crate) fn starting_at(position: u64) -> Self {
        let word = sync::AtomicU64::new(State::new(Cursor(position), super::Holder(0)).0);
        let end = Self { word, ..Self::default() };
        end.lap_start.set(position);
        end.cached_opposite.set(position);
        end
    }

    /// Whether `ends` can be those of a ring of `capacity`, which may be in use.
    #[cfg(feature = "shm")]
    #[cfg_attr(loom, allow(dead_code, reason = "loom opens no segment"))]
    pub(crate) fn agree([producers, consumers]: &[Self; 2], capacity: usize) -> bool {
        let scope = super::Scope::Processes;
        let cursor = |end: &Self| super::Word { atomic: &end.word, scope }.load().cursor();
        let head = cursor(consumers);
        let len = cursor(producers).since(head);
        // The two cursors are of one moment only if the first has stood still.
        let has_moved = cursor(consumers).since(head) != 0;
        let laps_apart =
            producers.lap_start.peek().wrapping_sub(consumers.lap_start.peek()).cast_signed();
        (has_moved || len <= capacity as u64) && laps_apart % capacity as i64 == 0
    }

    /// The full position of a recent `state`. The note of the lap may be older or newer than it.
    #[inline]
    pub(crate) fn position(&self, state: State) -> Position {
        let lap = self.lap_start.peek();
        Position(lap.wrapping_add_signed(state.cursor().offset_from(Cursor(lap))))
    }
}
