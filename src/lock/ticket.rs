//! A ticket lock whose waiters may give up.
//!
//! Each caller takes the next ticket and holds the lock when its turn is served. One that gives up
//! leaves its tickets to its successor, whose turn moves forward to cover them.
//!
//! Invariant: every ticket from `serving` up to `next` belongs to exactly one [`Place`] or lies in
//! the gap, and a gap ends at the turn of a place that will adopt it.

use crate::Refusal;
use crate::sync::{self, AtomicU64, Bed, Channel, Scope, Wake};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

type Ticket = u16;

/// The lock's whole state, which is one word.
#[derive(Clone, Copy)]
struct Line {
    next: Ticket,
    serving: Ticket,
    /// Tickets that were given up and not yet adopted: the first, and one past the last.
    gap: [Ticket; 2],
}

impl Line {
    const NO_GAP: [Ticket; 2] = [0, 0];

    #[inline]
    fn unpack(word: u64) -> Self {
        let field = |i: u32| (word >> (16 * i)) as Ticket;
        Self { next: field(0), serving: field(1), gap: [field(2), field(3)] }
    }

    #[inline]
    fn pack(self) -> u64 {
        let [next, serving, from, to] =
            [self.next, self.serving, self.gap[0], self.gap[1]].map(u64::from);
        next | serving << 16 | from << 32 | to << 48
    }

    fn has_gap_before(self, place: Place) -> bool {
        self.gap != Self::NO_GAP && self.gap[1] == place.turn
    }
}

/// A caller's run of tickets. It holds the lock while `turn` is being served.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    turn: Ticket,
    /// The successor's turn.
    end: Ticket,
}

pub(crate) struct RawTicketLock {
    word: AtomicU64,
}

impl RawTicketLock {
    pub(crate) fn new() -> Self {
        // Starting just short of the wrap makes every test and model cross it.
        let first = Ticket::MAX - 1;
        Self {
            word: AtomicU64::new(Line { next: first, serving: first, gap: Line::NO_GAP }.pack()),
        }
    }

    /// Takes a ticket and calls `wait` until its turn comes. An error from `wait` gives it up.
    #[inline]
    pub(crate) fn lock(
        &self,
        mut wait: impl FnMut(Bed<'_>) -> Result<(), Refusal>,
    ) -> Result<Place, Refusal> {
        let (mut place, mut line) = self.join(&mut wait)?;
        while line.serving != place.turn {
            if line.has_gap_before(place) {
                place.turn = line.gap[0];
                self.word.update(Relaxed, Relaxed, |word| {
                    Line { gap: Line::NO_GAP, ..Line::unpack(word) }.pack()
                });
            } else if let Err(refusal) =
                wait(Bed { word: &self.word, seen: line.pack(), channel: Channel::of(place.turn) })
                && self.leave(place, line)
            {
                return Err(refusal);
            }
            // Acquire: pairs with the update in `unlock`.
            line = Line::unpack(self.word.load(Acquire));
        }
        Ok(place)
    }

    #[inline]
    fn join(
        &self,
        wait: &mut impl FnMut(Bed<'_>) -> Result<(), Refusal>,
    ) -> Result<(Place, Line), Refusal> {
        let take_ticket = |word| {
            let line = Line::unpack(word);
            let next = line.next.wrapping_add(1);
            (next != line.serving).then(|| Line { next, ..line }.pack())
        };
        loop {
            // Acquire: pairs with the update in `unlock`.
            match self.word.try_update(Acquire, Relaxed, take_ticket) {
                Ok(word) => {
                    let line = Line::unpack(word);
                    let place = Place { turn: line.next, end: line.next.wrapping_add(1) };
                    return Ok((place, Line { next: place.end, ..line }));
                }
                // All 65,535 tickets are out. Nobody will say when one is back, so this bed is one
                // that cannot be slept in.
                Err(word) => wait(Bed { word: &self.word, seen: !word, channel: Channel::of(0) })?,
            }
            sync::poll();
        }
    }

    /// Gives up `place` if the state is still `line`. Otherwise the caller must look again.
    #[cold]
    fn leave(&self, place: Place, line: Line) -> bool {
        let is_last = line.next == place.end;
        let left = if is_last {
            Line { next: place.turn, ..line }
        } else if line.gap == Line::NO_GAP {
            Line { gap: [place.turn, place.end], ..line }
        } else {
            // There is room for one gap, and the heir of this one has been woken.
            sync::poll();
            return false;
        };
        let done = self.word.compare_exchange(line.pack(), left.pack(), Relaxed, Relaxed).is_ok();
        if done && !is_last {
            self.call(place.end);
        }
        done
    }

    /// Serves the next turn. `place` must be the holder's.
    #[inline]
    pub(crate) fn unlock(&self, place: Place) {
        // Release: pairs with the update in `join` and the load in `lock`.
        let word = self.word.update(Release, Relaxed, |word| {
            Line { serving: place.end, ..Line::unpack(word) }.pack()
        });
        if Line::unpack(word).next != place.end {
            self.call(place.end);
        }
    }

    fn call(&self, turn: Ticket) {
        sync::wake(&self.word, Channel::of(turn), Wake::All, Scope::Threads);
    }
}
