//! What a call asks of the ring, and the answers that it can get. These are plain values.

use super::end::Side;
use super::position::Position;
use super::word::{Cursor, State};
use crate::error::Refusal;

/// What a call asks of an end: the slots it needs, and the slots it could use.
/// `least <= most <= capacity`.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Demand {
    pub(crate) side: Side,
    pub(crate) least: usize,
    pub(crate) most: usize,
}

impl Demand {
    #[inline]
    pub(crate) fn exactly(side: Side, count: usize) -> Self {
        Self { side, least: count, most: count }
    }

    /// What a `try_` call says if it finds too little.
    #[inline]
    pub(crate) fn shortage(self) -> Refusal {
        match self.side {
            Side::Producer => Refusal::Full,
            Side::Consumer => Refusal::Empty,
        }
    }

    /// The demand once nobody is left opposite: a consumer takes the last items, however few.
    pub(crate) fn when_deserted(self) -> Self {
        if self.side == Side::Consumer { Self { least: 1, ..self } } else { self }
    }

    /// Whether it needs several slots at once, so that smaller calls could keep it waiting for ever.
    pub(crate) fn is_wave(self) -> bool {
        self.least > 1
    }
}

/// Why a call cannot go ahead now.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Obstacle {
    /// It never will.
    Refused(Refusal),
    /// There is too little room, or there are too few items, and this is the opposite end's state.
    Short(State),
    /// Another call has this end, or has just had it, and this is its state.
    Held(State),
    /// The call could go ahead, but an earlier one may not be passed.
    Behind,
}

impl Obstacle {
    pub(crate) fn refusal(self) -> Option<Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }

    /// The obstacle of a call that holds its end. Only a peer that breaks the protocol can move that.
    pub(crate) fn for_holder(self) -> Self {
        if let Self::Held(_) = self { Self::Refused(Refusal::Damaged) } else { self }
    }
}

/// What a call would get if it locked its end before that has moved since `own`.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Offer {
    pub(crate) own: State,
    pub(crate) opposite: Cursor,
    pub(crate) available: usize,
}

/// Consecutive slots, which may wrap.
#[derive(Clone, Copy, Default, Hash)]
pub(crate) struct Run {
    /// The position of the item before the first.
    pub(crate) start: Position,
    pub(crate) slot: usize,
    pub(crate) len: usize,
}

impl Run {
    /// The position of the last item.
    #[inline]
    pub(crate) fn last_position(self) -> Position {
        self.start.after(self.len)
    }

    /// How many items it has, and the position of the last.
    #[inline]
    pub(crate) fn pushed(self) -> (usize, Position) {
        (self.len, self.last_position())
    }
}

/// A locked end, which must be released.
#[derive(Clone, Copy, Hash)]
// In a `Result`, the field after `side` overlaps the refusal, so the compiler stores it in pieces, and
// a load of it stalls. This order keeps `state` out of that place.
#[repr(C)]
pub(crate) struct Hold {
    pub(crate) side: Side,
    pub(crate) run: Run,
    pub(crate) state: State,
}

/// What a release found.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Released {
    /// The state that it replaced.
    pub(crate) old: State,
    /// False if a close came first, which stops only producers.
    pub(crate) is_accepted: bool,
    /// Whether the cursor moved while somebody watched it.
    pub(crate) has_watchers: bool,
}
