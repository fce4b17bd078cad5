//! Waiting between threads: at each end, a line of calls in the order of their tickets.
//!
//! Nobody sleeps holding an end. Whoever changes what a line waits for [advances](Threads::advance)
//! it, and only a call that can go on is woken.
//!
//! While a *strict* call is in the line, the end is `PROMISED`: no newcomer passes, and whoever comes
//! by serves the line, moving the items of sleeping calls for them. On `ticketed` every call is
//! strict, which makes the end a ticket lock. On `bounded` only waves and overdue calls are.
//!
//! Invariant: whenever a line is unlocked, its front is either woken, or has flagged the word that it
//! waits for.

use super::Position;
use super::end::Side;
use super::ring::{Demand, Hold, Obstacle, Released, Ring, Run};
use crate::Refusal;
use crate::lock::{Flags, Line, LineGuard, Rank, Scope, Status, Ticket, Unflagged, Waiter};
use crate::sync::{self, Wait};
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::pin::pin;
use std::ptr::NonNull;
use std::time::Duration;

/// A call that has waited this long, and has been passed, is passed no more. Handing an end over
/// can idle it for a context switch, so this bounds how often that happens.
pub(super) const OVERDUE: Duration = Duration::from_micros(500);

/// A line that this many have joined since it was last empty may be a convoy: each thread that is
/// served comes straight back, and sleeps behind the next. A newcomer who finds enough for it at such
/// a line naps once before it takes its ticket, which lets the line run out.
const CONVOY: usize = 32;

/// Who goes next at an end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Whoever is running.
    Barging,
    /// Whoever has the lowest ticket.
    Ticketed,
}

/// Moves a call's items into or out of a run of slots. It runs no user code, and any thread may call
/// it.
pub(super) type Mover<'a> = dyn FnMut(Run) + 'a;

/// How a call's wait ended.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    /// It has the end.
    Holding(Hold),
    /// Another thread has moved its items through these slots.
    Served(Run),
}

/// A call, as it stands in a line.
struct Call {
    demand: Demand,
    /// Absent if the caller needs the slots itself.
    mover: Option<NonNull<Mover<'static>>>,
    outcome: Cell<Option<Result<Turn, Refusal>>>,
}

// SAFETY: a mover only copies items, which are `Send`, while their owner is blocked.
unsafe impl Send for Call {}

/// Who advances a line.
#[derive(Clone, Copy)]
enum Visitor<'a, 'line> {
    /// A caller of the opposite end, who only wakes. If it served too, each line could hand it
    /// work from the other for ever.
    Opposite,
    /// A caller of this end, with its own call if that is in the line.
    Own(Option<&'a Waiter<'line, Call>>),
}

pub(crate) struct Threads {
    orders: [Order; 2],
    lines: [CachePadded<Line<Call>>; 2],
    /// Those who wait for a position to be handled. The position is their ticket.
    unhandled: CachePadded<Line<Position>>,
}

impl Threads {
    pub(super) fn new(orders: [Order; 2]) -> Self {
        Self { orders, lines: Default::default(), unhandled: CachePadded::default() }
    }

    pub(super) fn order(&self, side: Side) -> Order {
        self.orders[side as usize]
    }

    pub(super) fn is_strict(&self, demand: Demand) -> bool {
        self.order(demand.side) == Order::Ticketed || demand.is_wave()
    }

    /// Takes a ticket, and waits for its turn.
    pub(super) fn wait_in_line(
        &self,
        ring: &Ring,
        demand: Demand,
        mover: Option<&mut Mover<'_>>,
        wait: &mut Wait,
    ) -> Result<Turn, Refusal> {
        // SAFETY: only the lifetime changes, and the waiter does not outlive this function.
        let mover = mover.map(|mover| unsafe {
            std::mem::transmute::<NonNull<Mover<'_>>, NonNull<Mover<'static>>>(mover.into())
        });
        let waiter = pin!(Waiter::new(Call { demand, mover, outcome: Cell::new(None) }));
        let (me, side) = (&*waiter, demand.side);
        let mut line = self.line(side);
        if self.is_strict(demand) && line.arrivals() >= CONVOY && ring.look(demand).is_ok() {
            self.advance(ring, side, line, Visitor::Own(None));
            wait.nap();
            line = self.line(side);
        }
        line.take_ticket(waiter.as_ref());
        if self.is_strict(demand) {
            line.make_strict(me);
        }
        let mut overtime = None;
        loop {
            let status = self.advance(ring, side, line, Visitor::Own(Some(me)));
            match wait.verdict() {
                _ if status == Status::Done => break,
                Ok(()) => sleep(me, status, wait),
                Err(refusal) => {
                    line = self.line(side);
                    // A call is either unlinked or served, never both.
                    if line.status(me) == Status::Done {
                        break;
                    } else if refusal != Refusal::TimedOut || is_stuck(ring, demand, &line) {
                        line.leave(me);
                        self.advance(ring, side, line, Visitor::Own(None));
                        return Err(refusal);
                    }
                    // Only calls in progress are ahead, and even a `try_` call waits for those.
                    line.make_strict(me);
                    drop(line);
                    overtime.iter_mut().for_each(Wait::pause);
                    overtime.get_or_insert_with(Wait::for_calls_in_progress);
                }
            }
            line = self.line(side);
            if !line.rearm(me) {
                break;
            } else if line.is_front(me) && wait.elapsed() >= OVERDUE {
                line.make_strict(me);
            }
        }
        me.call().outcome.get().expect("a finished call has an outcome")
    }

    /// For a `try_` call that found its end held: serves the line, and returns whether the end is
    /// stuck behind a batch or a waiting wave.
    pub(super) fn unblock(&self, ring: &Ring, side: Side) -> bool {
        let own = ring.word(side).load();
        if own.has(Flags::CLAIMED) || !own.has(Flags::PROMISED) {
            return own.has(Flags::CLAIMED);
        }
        self.advance(ring, side, self.line(side), Visitor::Own(None));
        has_waiting_wave(ring, &self.line(side))
    }

    /// Tells those who waited for a release at `side`.
    pub(super) fn wake(&self, ring: &Ring, side: Side, released: Released) {
        if sync::has_failed() {
            return;
        }
        if released.has_watchers {
            self.wake_watchers(ring, side);
        }
        if released.old.has(Flags::QUEUED) {
            self.advance(ring, side, self.line(side), Visitor::Own(None));
        }
    }

    /// Tells those who watch the cursor at `side` that it has moved, or that the ring is closed.
    pub(super) fn wake_watchers(&self, ring: &Ring, side: Side) {
        self.advance(ring, side.opposite(), self.line(side.opposite()), Visitor::Opposite);
        if side == Side::Consumer {
            drop(advance_unhandled(ring, self.unhandled.lock()));
        }
    }

    /// Waits until the consumers have released the item at `position`, or never will.
    pub(super) fn wait_handled(
        &self,
        ring: &Ring,
        position: Position,
        wait: &mut Wait,
    ) -> Result<(), Refusal> {
        let waiter = pin!(Waiter::new(position));
        let (me, mut line) = (&*waiter, self.unhandled.lock());
        line.join(waiter.as_ref(), Ticket(position.get()));
        loop {
            line = advance_unhandled(ring, line);
            let status = line.status(me);
            if status == Status::Done {
                return Ok(());
            } else if let Err(refusal) = wait.verdict() {
                line.leave(me);
                drop(advance_unhandled(ring, line));
                return Err(refusal);
            }
            drop(line);
            sleep(me, status, wait);
            line = self.unhandled.lock();
            line.rearm(me);
        }
    }

    fn line(&self, side: Side) -> LineGuard<'_, Call> {
        self.lines[side as usize].lock()
    }

    /// Finishes calls from the front of a line until one must wait, which restores the invariant.
    /// Returns the status of the visitor's own call.
    fn advance(
        &self,
        ring: &Ring,
        side: Side,
        mut line: LineGuard<'_, Call>,
        visitor: Visitor<'_, '_>,
    ) -> Status {
        let (me, may_serve) = match visitor {
            Visitor::Own(me) => (me, true),
            Visitor::Opposite => (None, false),
        };
        let mut has_watchers = false;
        while let Some(call) = line.front() {
            let mine = me.filter(|me| line.is_front(me));
            let turn = match call.mover {
                _ if mine.is_some() => ring.attempt(call.demand, Rank::Next).map(Turn::Holding),
                Some(mover) if may_serve && line.is_strict() => {
                    serve(ring, call.demand, mover, &mut has_watchers)
                }
                _ => match ring.look(call.demand) {
                    Ok(offer) if offer.own.holder().is_some() => Err(Obstacle::Held(offer.own)),
                    Ok(_) => {
                        line.wake_front();
                        break;
                    }
                    Err(obstacle) => Err(obstacle),
                },
            };
            match turn {
                Ok(turn) => call.outcome.set(Some(Ok(turn))),
                Err(Obstacle::Refused(refusal)) => call.outcome.set(Some(Err(refusal))),
                Err(obstacle) if wait_for(ring, side, obstacle, &mut line) => break,
                Err(_) => continue,
            }
            match mine {
                Some(me) => _ = line.leave(me),
                None => line = line.finish_front(),
            }
        }
        if line.promise(ring.word(side)).is_err() {
            line.wake_front();
        }
        let status = me.map_or(Status::Done, |me| line.status(me));
        drop(line);
        if has_watchers {
            self.wake_watchers(ring, side);
        }
        status
    }
}

/// Whether a call in `line` waits for more than calls in progress.
fn is_stuck(ring: &Ring, demand: Demand, line: &LineGuard<'_, Call>) -> bool {
    match ring.look(demand) {
        Ok(offer) => offer.own.has(Flags::CLAIMED) || has_waiting_wave(ring, line),
        Err(obstacle) => matches!(obstacle, Obstacle::Short(_)),
    }
}

fn has_waiting_wave(ring: &Ring, line: &LineGuard<'_, Call>) -> bool {
    let is_short = |demand| matches!(ring.look(demand), Err(Obstacle::Short(_)));
    line.front().is_some_and(|call| call.demand.is_wave() && is_short(call.demand))
}

/// Carries out a call for its owner. Sets `has_watchers` if the opposite end must be told.
fn serve(
    ring: &Ring,
    demand: Demand,
    mut mover: NonNull<Mover<'static>>,
    has_watchers: &mut bool,
) -> Result<Turn, Obstacle> {
    let hold = ring.attempt(demand, Rank::Next)?;
    // SAFETY: the call is in a line that the caller has locked, so its owner is still waiting, and
    // nobody else is using the mover.
    unsafe { mover.as_mut()(hold.run) };
    let released = ring.release(hold.side, hold.state, hold.run.len);
    *has_watchers |= released.has_watchers;
    released.is_accepted.then_some(Turn::Served(hold.run)).ok_or(Obstacle::Refused(Refusal::Closed))
}

/// Finishes the waits for positions that are handled, or never will be.
fn advance_unhandled<'a>(
    ring: &Ring,
    mut line: LineGuard<'a, Position>,
) -> LineGuard<'a, Position> {
    while let Some(&position) = line.front() {
        match ring.check_handled(position, ring.word(Side::Consumer).load()) {
            Ok(()) | Err(Obstacle::Refused(_)) => line = line.finish_front(),
            Err(obstacle) if wait_for(ring, Side::Producer, obstacle, &mut line) => break,
            Err(_) => {}
        }
    }
    line
}

/// Makes sure that the front of a line at `side` learns when `obstacle` is gone. False if it is gone
/// already.
fn wait_for<C>(ring: &Ring, side: Side, obstacle: Obstacle, line: &mut LineGuard<'_, C>) -> bool {
    if line.is_front_woken() {
        return true;
    }
    let flagged = match obstacle {
        Obstacle::Short(theirs) => ring.watch(side.opposite(), theirs, Scope::Threads),
        _ => ring.word(side).flag(Flags::QUEUED, Scope::Threads, |own| own.holder().is_some()),
    };
    if matches!(flagged, Err(Unflagged::Brief)) {
        line.wake_front();
    }
    !matches!(flagged, Err(Unflagged::Stale))
}

/// A waiter that is left woken has a brief holder in its way, who cannot be asked for a wakeup.
fn sleep<C>(me: &Waiter<'_, C>, status: Status, wait: &mut Wait) {
    if status == Status::Woken { wait.pause() } else { me.sleep(wait) }
}
