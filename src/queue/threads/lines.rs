//! The lines of a queue between threads, and the one way in which they move.
//!
//! Invariant: once a line has been advanced, its front is either woken, or has flagged the word that
//! it waits for. So have its observers.

use super::call::{Call, Calls, LineState, Mover, Owner, Turn};
use crate::Refusal;
use crate::lock::{FlagError, Flags, Holder, Line, LineGuard, Priority, Scope, Status, Waiter};
use crate::queue::ring::{Demand, Obstacle, Position, Released, Ring, Side};
use crate::sync::{self, AnyWaker, Key, OVERDUE};
use crossbeam_utils::CachePadded;
use std::ptr::NonNull;
use std::task::Waker;

/// Who goes next at an end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Whoever is running.
    Barging,
    /// Whoever has the lowest ticket.
    Ticketed,
}

/// Who advances a line.
#[derive(Clone, Copy)]
pub(super) enum Caller<'a, 'line> {
    /// A caller of the opposite end, who only wakes. If it served too, each line could hand it
    /// work from the other for ever.
    Opposite,
    /// A caller of this end, with its own call if that is in the line.
    Own(Option<&'a Waiter<'line, Call, LineState>>),
}

/// What came of trying the call at the front of a line.
enum Step {
    /// It has the end, or has been served.
    Done(Turn),
    /// It could go on, but only its owner can make it.
    Runnable,
}

/// The lines of one queue.
pub(crate) struct Threads {
    orders: [Order; 2],
    lines: [CachePadded<Line<Call, LineState>>; 2],
    /// Those who wait for a position to be handled. The position is their ticket.
    pub(super) unhandled: CachePadded<Line<Position>>,
}

impl Threads {
    pub(crate) fn new(orders: [Order; 2]) -> Self {
        Self { orders, lines: Default::default(), unhandled: CachePadded::default() }
    }

    pub(crate) fn order(&self, side: Side) -> Order {
        self.orders[side as usize]
    }

    /// Whether a call is strict when it finds too little. A future is then strict whatever it finds,
    /// since it never becomes overdue.
    pub(crate) fn is_strict(&self, demand: Demand) -> bool {
        self.order(demand.side) == Order::Ticketed || demand.needs_many()
    }

    /// Tells those who waited for a release at `side`.
    pub(crate) fn wake(&self, ring: &Ring, side: Side, released: Released) {
        if sync::has_failed() {
            return;
        }
        if released.has_watchers {
            self.wake_watchers(ring, side);
        }
        if released.old.has(Flags::QUEUED) {
            self.advance(ring, side, self.line(side), Caller::Own(None));
        }
    }

    /// Tells those who watch the cursor at `side` that it has moved, or that the ring is closed.
    pub(crate) fn wake_watchers(&self, ring: &Ring, side: Side) {
        self.advance(ring, side.opposite(), self.line(side.opposite()), Caller::Opposite);
        if side == Side::Consumer {
            drop(advance_unhandled(ring, self.unhandled.lock()));
        }
    }

    /// As [`Source::observe`](sync::Source::observe), for a call with `demand`.
    pub(crate) fn observe(&self, ring: &Ring, demand: Demand, key: Key, waker: &Waker) -> bool {
        let (waker, mut line) = (waker.clone(), self.line(demand.side));
        if !flag_unless_ready(ring, demand) {
            return false;
        }
        let replaced = line.state().observers.insert(key, demand.least, waker);
        drop(line);
        drop(replaced);
        true
    }

    pub(crate) fn forget(&self, side: Side, key: Key) {
        let removed = self.line(side).state().observers.remove(key);
        drop(removed);
    }

    pub(super) fn line(&self, side: Side) -> Calls<'_> {
        self.lines[side as usize].lock()
    }

    /// Finishes calls from the front of a line until one must wait, which restores the invariant.
    /// Returns the status of the caller's own call.
    pub(super) fn advance(
        &self,
        ring: &Ring,
        side: Side,
        mut line: Calls<'_>,
        caller: Caller<'_, '_>,
    ) -> Status {
        let (me, may_serve) = match caller {
            Caller::Own(me) => (me, true),
            Caller::Opposite => (None, false),
        };
        let mut has_watchers = false;
        while let Some(&Call { demand, owner, .. }) = line.front() {
            let mine = me.filter(|me| line.is_front(me));
            let step = match owner {
                _ if mine.is_some() => ring
                    .attempt(demand, Priority::Next, Holder::THREAD)
                    .map(Turn::Holding)
                    .map(Step::Done),
                Owner::Thread { mover: Some(mover), .. } if may_serve && line.is_strict() => {
                    serve(ring, demand, mover, &mut has_watchers).map(Step::Done)
                }
                _ => could_go(ring, demand, line.state().dispatched).map(|()| Step::Runnable),
            };
            let outcome = match step {
                Ok(Step::Done(turn)) => Some(Ok(turn)),
                Err(Obstacle::Refused(refusal)) => Some(Err(refusal)),
                // This future leaves the line with no outcome, and tries again when it is polled.
                Ok(Step::Runnable) if matches!(owner, Owner::Task) && !self.is_strict(demand) => {
                    line.state().dispatched += 1;
                    None
                }
                // Any other call keeps its place, and advances the line itself when it wakes.
                Ok(Step::Runnable) => {
                    line.wake_front();
                    break;
                }
                Err(Obstacle::Short(_)) if !line.is_strict() && demand.needs_many() => {
                    line.make_front_strict();
                    continue;
                }
                Err(_) if !line.is_strict() && is_overdue(ring, side, owner) => {
                    line.make_front_strict();
                    continue;
                }
                Err(obstacle) if arrange_wakeup(ring, side, obstacle, &mut line) => break,
                // The obstacle went away before it could be flagged.
                Err(_) => continue,
            };
            line.front().expect("it has not moved").outcome.set(outcome);
            match mine {
                Some(me) => _ = line.leave(me),
                None => line = line.finish_front(),
            }
        }
        if line.promise(ring.word(side)).is_err() {
            line.wake_front();
        }
        let status = me.map_or(Status::Done, |me| line.status(me));
        let is_due = |&slots: &usize| !flag_unless_ready(ring, Demand::exactly(side, slots));
        let due = line.state().observers.take(is_due);
        // Unlocks, and then wakes the calls that were finished or told to look again.
        drop(line);
        due.into_iter().for_each(AnyWaker::wake);
        if has_watchers {
            self.wake_watchers(ring, side);
        }
        status
    }
}

/// Whether a call could lock its end now, even after `dispatched` futures have each taken a slot.
fn could_go(ring: &Ring, demand: Demand, dispatched: usize) -> Result<(), Obstacle> {
    let least = demand.least + dispatched;
    match ring.look(Demand { least, most: least, ..demand })?.own {
        own if own.holder().is_some() => Err(Obstacle::Held(own)),
        _ => Ok(()),
    }
}

/// Whether a thread has been passed, and has waited too long to be passed again.
fn is_overdue(ring: &Ring, side: Side, owner: Owner) -> bool {
    let Owner::Thread { since: (start, seen), .. } = owner else { return false };
    !ring.word(side).peek().is_unmoved_since(seen) && sync::now() - start >= OVERDUE
}

/// For an observer: makes sure that its end's line is advanced when that may have become ready for
/// `demand`. False if it is ready already, or a brief holder is in the way.
fn flag_unless_ready(ring: &Ring, demand: Demand) -> bool {
    loop {
        let flagged = match ring.readiness(demand, Scope::Threads) {
            Ok(()) => return false,
            // The line has a strict call, whose leaving advances it.
            Err(Obstacle::Held(own)) if own.has(Flags::PROMISED) => return true,
            Err(obstacle) => flag(ring, demand.side, obstacle),
        };
        if flagged != Err(FlagError::Stale) {
            return flagged.is_ok();
        }
    }
}

/// Carries out a call for its owner. Sets `has_watchers` if the opposite end must be told.
fn serve(
    ring: &Ring,
    demand: Demand,
    mut mover: NonNull<Mover<'static>>,
    has_watchers: &mut bool,
) -> Result<Turn, Obstacle> {
    let hold = ring.attempt(demand, Priority::Next, Holder::THREAD)?;
    // SAFETY: the call is in a line that the caller has locked, so its owner is still waiting, and
    // nobody else is using the mover.
    unsafe { mover.as_mut()(hold.run) };
    let released = ring.release(hold.side, hold.state, hold.run.len);
    *has_watchers |= released.has_watchers;
    released.is_accepted.then_some(Turn::Served(hold.run)).ok_or(Obstacle::Refused(Refusal::Closed))
}

/// Finishes the waits for positions that are handled, or never will be.
pub(super) fn advance_unhandled<'a>(
    ring: &Ring,
    mut line: LineGuard<'a, Position>,
) -> LineGuard<'a, Position> {
    while let Some(&position) = line.front() {
        match ring.check_handled(position, ring.word(Side::Consumer).load()) {
            Ok(()) | Err(Obstacle::Refused(_)) => line = line.finish_front(),
            Err(obstacle) if arrange_wakeup(ring, Side::Producer, obstacle, &mut line) => break,
            Err(_) => {}
        }
    }
    line
}

/// Makes sure that the front of a line at `side` learns when `obstacle` is gone. False if it is gone
/// already.
fn arrange_wakeup<C, S>(
    ring: &Ring,
    side: Side,
    obstacle: Obstacle,
    line: &mut LineGuard<'_, C, S>,
) -> bool {
    let flagged = if line.is_front_woken() { Ok(()) } else { flag(ring, side, obstacle) };
    if flagged == Err(FlagError::Brief) {
        line.wake_front();
    }
    flagged != Err(FlagError::Stale)
}

/// Asks whoever removes an `obstacle` at `side` to advance that end's line.
fn flag(ring: &Ring, side: Side, obstacle: Obstacle) -> Result<(), FlagError> {
    let flagged = match obstacle {
        Obstacle::Short(theirs) => ring.watch(side.opposite(), theirs, Scope::Threads),
        _ => ring.word(side).flag(Flags::QUEUED, Scope::Threads, |own| own.holder().is_some()),
    };
    flagged.map(drop)
}
