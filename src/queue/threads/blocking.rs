//! A thread's wait in a line: it takes a ticket, and sleeps until it is served or woken for its turn.

use super::call::{Call, Calls, Mover, Owner, Turn};
use super::lines::{Caller, Order, Threads, advance_unhandled};
use crate::Refusal;
use crate::lock::{Flags, Status, Ticket, Waiter};
use crate::queue::ring::{Demand, Obstacle, Position, Ring};
use crate::sync::{AnyWaker, TUNED, Wait};
use std::pin::pin;
use std::ptr::NonNull;

/// In a convoy, each thread that is served comes straight back, finds enough for it, and must still
/// sleep behind the next. Such an arrival adds 2 to the line's `convoy`, and any other subtracts 1. From
/// this count on, newcomers nap once before they take their tickets, which lets the line empty.
const CONVOY: usize = 32;

impl Threads {
    /// Takes a ticket, and waits for its turn. Once its time is up, it is refused as a `try_` call is.
    pub(crate) fn wait_in_line(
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
        let waiter = pin!(Waiter::new(Call::new(demand, owner), AnyWaker::this_thread()));
        let (me, mut line) = (&*waiter, self.line(side));
        // A wave that has only lost the lock is an ordinary call. If it kept newcomers out, they would
        // all line up behind it, and each would keep out the next.
        let is_strict =
            self.order(side) == Order::Ticketed || demand.needs_many() && ring.is_short(demand);
        if TUNED && is_strict && is_convoy(ring, demand, &mut line, wait) {
            self.advance(ring, side, line, Caller::Own(None));
            wait.stand_aside();
            line = self.line(side);
        }
        line.take_ticket(waiter.as_ref());
        if is_strict {
            line.make_strict(me);
        }
        let mut overtime = None;
        loop {
            let status = self.advance(ring, side, line, Caller::Own(Some(me)));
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
                        self.advance(ring, side, line, Caller::Own(None));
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
            if !line.rearm(me, AnyWaker::this_thread()) {
                break;
            }
        }
        me.call().outcome.get().expect("a finished call has an outcome")
    }

    /// Waits until the consumers have released the item at `position`, or never will.
    pub(crate) fn wait_handled(
        &self,
        ring: &Ring,
        position: Position,
        wait: &mut Wait,
    ) -> Result<(), Refusal> {
        let waiter = pin!(Waiter::new(position, AnyWaker::this_thread()));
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
            line.rearm(me, AnyWaker::this_thread());
        }
    }
}

/// Counts an arrival at `line`, and says whether it should nap first.
fn is_convoy(ring: &Ring, demand: Demand, line: &mut Calls<'_>, wait: &Wait) -> bool {
    let convoy = match line.front() {
        None => 0,
        Some(_) if ring.is_short(demand) => line.state().convoy.saturating_sub(1),
        Some(_) => (line.state().convoy + 2).min(2 * CONVOY),
    };
    let has_grown = convoy >= std::mem::replace(&mut line.state().convoy, convoy);
    has_grown && convoy >= CONVOY && !wait.never_sleeps() && wait.verdict().is_ok()
}

/// Why a call in `line` waits for more than calls in progress, if it does.
fn stuck(ring: &Ring, demand: Demand, line: &Calls<'_>) -> Option<Refusal> {
    let holds_up = |front: &Call| {
        matches!(front.owner, Owner::Task)
            || front.demand.needs_many() && ring.is_short(front.demand)
    };
    match ring.look(demand) {
        Ok(offer) if offer.own.has(Flags::CLAIMED) => Some(Refusal::Busy),
        Ok(_) => line.front().is_some_and(holds_up).then_some(Refusal::Busy),
        Err(Obstacle::Short(_)) => Some(demand.shortage()),
        Err(_) => None,
    }
}

/// If the waiter is still `Woken` after an advance, a brief holder kept its flag from being set. Nobody
/// will wake it, so it polls instead of parking.
fn sleep<C, S>(me: &Waiter<'_, C, S>, status: Status, wait: &mut Wait) {
    if status == Status::Woken { wait.pause() } else { me.sleep(wait) }
}
