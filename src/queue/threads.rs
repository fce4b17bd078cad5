//! Waiting between threads: at each end, a line of calls in the order of their tickets.
//!
//! Nobody sleeps holding an end. Whoever changes what a line waits for [advances](Threads::advance)
//! it, and only a call that can go on is woken.
//!
//! While a *strict* call is in the line, the end is `PROMISED`: no newcomer passes, and whoever comes
//! by serves the line, moving the items of sleeping calls for them. On `ticketed` every call is
//! strict, which makes the end a ticket lock. On `bounded` only waves and overdue calls are.
//!
//! A future is woken and never served, so that dropping it loses nothing. Unless it is strict, it
//! leaves the line as it is woken, so that it holds up nobody if it is not polled.
//!
//! Invariant: once a line has been advanced, its front is either woken, or has flagged the word that
//! it waits for. So have its observers.

use super::Position;
use super::end::Side;
use super::ring::{Demand, Hold, Obstacle, Released, Ring, Run};
use crate::Refusal;
use crate::lock::{Flags, Line, LineGuard, Rank, Scope, State, Status, Ticket, Unflagged, Waiter};
use crate::sync::{self, Observers, Sleeper, TUNED, Wait};
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::pin::pin;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

/// A call that has waited this long, and has been passed, is passed no more. Handing an end over
/// can idle it for a context switch, so this bounds how often that happens.
pub(super) const OVERDUE: Duration = Duration::from_micros(500);

/// A line is a convoy if each thread that is served comes straight back, finds enough for it, and
/// must still sleep behind the next. After this many such arrivals, newcomers nap once before they
/// take their tickets, which lets the line run out.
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

impl Turn {
    pub(super) fn into_hold(self) -> Hold {
        match self {
            Self::Holding(hold) => hold,
            Self::Served(_) => unreachable!("a call with no mover serves itself"),
        }
    }
}

/// A call, as it stands in a line.
pub(super) struct Call {
    demand: Demand,
    owner: Owner,
    /// Absent for a future that was only sent off to try again.
    pub(super) outcome: Cell<Option<Result<Turn, Refusal>>>,
}

#[derive(Clone, Copy)]
enum Owner {
    Thread {
        /// Absent if the caller needs the slots itself.
        mover: Option<NonNull<Mover<'static>>>,
        /// When the call began to wait, and its end's state then.
        since: (Instant, State),
    },
    Task,
}

impl Call {
    pub(super) fn of_task(demand: Demand) -> Self {
        Self { demand, owner: Owner::Task, outcome: Cell::new(None) }
    }
}

/// What a line's lock guards besides its calls.
#[derive(Default)]
pub(super) struct Extras {
    /// Futures that were sent off to try again, and have not yet. Each counts as one slot taken.
    pub(super) dispatched: usize,
    pub(super) observers: Observers,
    /// Goes up with each arrival that looks like a convoy's, and down with each that does not.
    convoy: usize,
}

pub(super) type Calls<'a> = LineGuard<'a, Call, Extras>;

// SAFETY: a mover only copies items, which are `Send`, while their owner is blocked.
unsafe impl Send for Call {}

/// Who advances a line.
#[derive(Clone, Copy)]
pub(super) enum Visitor<'a, 'line> {
    /// A caller of the opposite end, who only wakes. If it served too, each line could hand it
    /// work from the other for ever.
    Opposite,
    /// A caller of this end, with its own call if that is in the line.
    Own(Option<&'a Waiter<'line, Call, Extras>>),
}

pub(crate) struct Threads {
    orders: [Order; 2],
    lines: [CachePadded<Line<Call, Extras>>; 2],
    /// Those who wait for a position to be handled. The position is their ticket.
    pub(super) unhandled: CachePadded<Line<Position>>,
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

    /// Takes a ticket, and waits for its turn. Once its time is up, it is refused as a `try_` call is.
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
        let side = demand.side;
        let owner = Owner::Thread { mover, since: (wait.start(), ring.word(side).peek()) };
        let call = Call { demand, owner, outcome: Cell::new(None) };
        let waiter = pin!(Waiter::new(call, Sleeper::this_thread()));
        let (me, mut line) = (&*waiter, self.line(side));
        if TUNED && self.is_strict(demand) && is_convoy(ring, demand, &mut line, wait) {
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
                    }
                    let is_late = refusal == Refusal::TimedOut;
                    if let Some(refusal) =
                        if is_late { stuck(ring, demand, &line) } else { Some(refusal) }
                    {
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
            if !line.rearm(me, Sleeper::this_thread()) {
                break;
            }
        }
        me.call().outcome.get().expect("a finished call has an outcome")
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
        let waiter = pin!(Waiter::new(position, Sleeper::this_thread()));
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
            line.rearm(me, Sleeper::this_thread());
        }
    }

    pub(super) fn line(&self, side: Side) -> Calls<'_> {
        self.lines[side as usize].lock()
    }

    /// Finishes calls from the front of a line until one must wait, which restores the invariant.
    /// Returns the status of the visitor's own call.
    pub(super) fn advance(
        &self,
        ring: &Ring,
        side: Side,
        mut line: Calls<'_>,
        visitor: Visitor<'_, '_>,
    ) -> Status {
        let (me, may_serve) = match visitor {
            Visitor::Own(me) => (me, true),
            Visitor::Opposite => (None, false),
        };
        let mut has_watchers = false;
        while let Some(&Call { demand, owner, .. }) = line.front() {
            let mine = me.filter(|me| line.is_front(me));
            let turn = match owner {
                _ if mine.is_some() => {
                    ring.attempt(demand, Rank::Next).map(Turn::Holding).map(Some)
                }
                Owner::Thread { mover: Some(mover), .. } if may_serve && line.is_strict() => {
                    serve(ring, demand, mover, &mut has_watchers).map(Some)
                }
                _ => could_go(ring, demand, line.state().dispatched).map(|()| None),
            };
            let outcome = match turn {
                Ok(None) if matches!(owner, Owner::Task) && !self.is_strict(demand) => {
                    line.state().dispatched += 1;
                    None
                }
                Ok(None) => {
                    line.wake_front();
                    break;
                }
                Ok(Some(turn)) => Some(Ok(turn)),
                Err(Obstacle::Refused(refusal)) => Some(Err(refusal)),
                Err(_) if !line.is_strict() && is_overdue(ring, side, owner) => {
                    line.make_front_strict();
                    continue;
                }
                Err(obstacle) if wait_for(ring, side, obstacle, &mut line) => break,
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
        let observers = &mut line.state().observers;
        let is_due = !observers.is_empty() && !flag_unless_ready(ring, side);
        let due = if is_due { observers.take(|()| true) } else { Vec::new() };
        drop(line);
        due.into_iter().for_each(Sleeper::wake);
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
    !ring.word(side).peek().is_level_with(seen) && sync::now() - start >= OVERDUE
}

/// Counts an arrival at `line`, and says whether it should nap first.
fn is_convoy(ring: &Ring, demand: Demand, line: &mut Calls<'_>, wait: &Wait) -> bool {
    let convoy = match line.front() {
        None => 0,
        Some(_) if ring.is_short(demand) => line.state().convoy.saturating_sub(2),
        Some(_) => (line.state().convoy + 1).min(2 * CONVOY),
    };
    let has_grown = convoy >= std::mem::replace(&mut line.state().convoy, convoy);
    has_grown && convoy >= CONVOY && !wait.never_sleeps() && wait.verdict().is_ok()
}

/// Why a call in `line` waits for more than calls in progress, if it does.
fn stuck(ring: &Ring, demand: Demand, line: &Calls<'_>) -> Option<Refusal> {
    let holds_up = |front: &Call| {
        matches!(front.owner, Owner::Task) || front.demand.is_wave() && ring.is_short(front.demand)
    };
    match ring.look(demand) {
        Ok(offer) if offer.own.has(Flags::CLAIMED) => Some(Refusal::Busy),
        Ok(_) => line.front().is_some_and(holds_up).then_some(Refusal::Busy),
        Err(Obstacle::Short(_)) => Some(demand.shortage()),
        Err(_) => None,
    }
}

/// For the observers at `side`: makes sure that its line is advanced when the end may have become
/// ready. False if it is ready already, or a brief holder is in the way.
pub(super) fn flag_unless_ready(ring: &Ring, side: Side) -> bool {
    loop {
        let flagged = match ring.readiness(side, Scope::Threads) {
            Ok(()) => return false,
            // The line has a strict call, whose leaving advances it.
            Err(Obstacle::Held(own)) if own.has(Flags::PROMISED) => return true,
            Err(obstacle) => flag(ring, side, obstacle),
        };
        if flagged != Err(Unflagged::Stale) {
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
    let hold = ring.attempt(demand, Rank::Next)?;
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
            Err(obstacle) if wait_for(ring, Side::Producer, obstacle, &mut line) => break,
            Err(_) => {}
        }
    }
    line
}

/// Makes sure that the front of a line at `side` learns when `obstacle` is gone. False if it is gone
/// already.
fn wait_for<C, S>(
    ring: &Ring,
    side: Side,
    obstacle: Obstacle,
    line: &mut LineGuard<'_, C, S>,
) -> bool {
    let flagged = if line.is_front_woken() { Ok(()) } else { flag(ring, side, obstacle) };
    if flagged == Err(Unflagged::Brief) {
        line.wake_front();
    }
    flagged != Err(Unflagged::Stale)
}

/// Asks whoever removes an `obstacle` at `side` to advance that end's line.
fn flag(ring: &Ring, side: Side, obstacle: Obstacle) -> Result<(), Unflagged> {
    let flagged = match obstacle {
        Obstacle::Short(theirs) => ring.watch(side.opposite(), theirs, Scope::Threads),
        _ => ring.word(side).flag(Flags::QUEUED, Scope::Threads, |own| own.holder().is_some()),
    };
    flagged.map(drop)
}

/// A waiter that is left woken has a brief holder in its way, who cannot be asked for a wakeup.
fn sleep<C, S>(me: &Waiter<'_, C, S>, status: Status, wait: &mut Wait) {
    if status == Status::Woken { wait.pause() } else { me.sleep(wait) }
}
