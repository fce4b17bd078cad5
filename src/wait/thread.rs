//! How a thread waits: it parks, or at the front of a segment's line it sleeps on the futex.
//!
//! A timed call whose time is up goes on as a `try_` call. Such a call waits for the calls that are in
//! progress at its end, and for nothing else.
//!
//! Invariant: a call that is refused holds nothing, and has moved nothing.

use super::core::Core;
use super::line::{Answer, Sleeper, Waiter};
use super::list::{Mover, Node, Owner, Turn, Want};
use super::waker::AnyWaker;
use crate::Refusal;
use crate::peers::{Contender, GRACE};
use crate::ring::{Claim, Demand, Flags, Hold, Obstacle, Position, Ring, Side};
use crate::sync::{Call, Scope, Thread, Wait, WaitLimit};
use std::pin::pin;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

/// How long a call may wait, and how.
#[derive(Clone, Copy)]
pub(crate) struct WaitOptions {
    pub(crate) limit: WaitLimit,
    /// How long to spin before sleeping, if the handle has chosen.
    pub(crate) spin: Option<Duration>,
}

impl Core {
    /// Waits until the call has its end, or another thread has served it with `mover`.
    #[inline(always)]
    pub(crate) fn take_turn(
        &self,
        demand: Demand,
        claim: Claim,
        options: WaitOptions,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        let scope = Scope::enter();
        let first = self.attempt_calmly(demand, claim, options);
        scope.leave(&first.0.map_err(Obstacle::refusal));
        match first {
            (Ok(hold), _) => Ok(Turn::Holding(hold)),
            (Err(Obstacle::Refused(refusal)), _) => Err(refusal),
            (Err(obstacle), spun) => {
                self.wait_for_turn(demand, claim, (obstacle, spun), options, mover)
            }
        }
    }

    #[inline(never)]
    fn wait_for_turn(
        &self,
        demand: Demand,
        claim: Claim,
        first: (Obstacle, Duration),
        options: WaitOptions,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        let turn = self.blocked(demand.side, options, |thread| {
            match self.spin_for_turn(demand, claim, first, options.spin, &mut thread.wait) {
                Some(hold) => Ok(Turn::Holding(hold)),
                None => thread.wait_in_line(self, Want::Slots(demand, claim.flags), mover),
            }
        });
        if options.limit != WaitLimit::Try {
            self.count_wait(demand.side);
        }
        turn.map_err(|refusal| match (refusal, options.limit) {
            (Refusal::TimedOut, WaitLimit::Try) => demand.shortage(),
            (Refusal::Busy, WaitLimit::For(_)) => Refusal::TimedOut,
            _ => refusal,
        })
    }

    /// Waits until the consumers have released the item at `position`.
    pub(crate) fn wait_handled(
        &self,
        position: Position,
        options: WaitOptions,
    ) -> Result<(), Refusal> {
        let _call = Call::begin("wait_handled");
        if self.is_handled(position) {
            return Ok(());
        }
        self.blocked(Side::Producer, options, |thread| {
            match self.spin_until_handled(position, &mut thread.wait) {
                true => Ok(()),
                false => thread.wait_in_line(self, Want::Handled(position), None).map(drop),
            }
        })
    }

    pub(crate) fn is_handled(&self, position: Position) -> bool {
        // A forked child that only asks this is a producer too, if it can get a seat.
        _ = self.holder();
        crate::sync::summarize(|| self.ring.check_handled(position).is_ok())
    }

    /// Runs one wait at `side`, and learns from it how long the next should spin.
    #[inline(always)]
    fn blocked<R>(
        &self,
        side: Side,
        options: WaitOptions,
        run: impl FnOnce(&mut Blocked) -> R,
    ) -> R {
        let history = &self.gate(side).history;
        let wait = Wait::new(options.limit, options.spin.unwrap_or_else(|| history.spin()));
        let mut thread = Blocked { wait, grace: Grace::default(), contender: None };
        let result = run(&mut thread);
        if options.limit != WaitLimit::Try {
            thread.wait.record_in(history);
        }
        result
    }
}

/// A thread in a call that cannot go ahead.
#[derive(Hash)]
struct Blocked {
    wait: Wait,
    grace: Grace,
    /// Present once it is the front of a segment's line.
    contender: Option<Contender>,
}

impl Blocked {
    #[inline(never)]
    fn wait_in_line(
        &mut self,
        core: &Core,
        want: Want,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        // A thread that sleeps on a futex cannot be told that it has been served.
        let mover = mover.filter(|_| core.seat().is_none());
        // SAFETY: only the lifetime changes, and the waiter does not outlive this function.
        let mover = mover.map(|mover| unsafe {
            std::mem::transmute::<NonNull<Mover<'_>>, NonNull<Mover<'static>>>(mover.into())
        });
        let owner = match self.wait.verdict() {
            Err(Refusal::TimedOut) => Owner::TryingThread,
            _ if self.wait.is_patient() => Owner::Thread,
            _ => Owner::TimedThread,
        };
        let waiter = pin!(Waiter::new(core, Node::new(want, owner, mover)));
        let Poll::Ready(turn) = waiter.as_ref().wait(self) else { unreachable!("a thread sleeps") };
        if let Some((contender, seat)) = self.contender.take().zip(core.seat()) {
            contender.retire(seat, want.side());
        }
        turn
    }
}

impl Sleeper for Blocked {
    fn is_abandoned(&mut self, core: &Core, side: Side) -> bool {
        core.seat().is_some_and(|seat| seat.recovery.check_peers(side, &mut self.wait))
    }

    fn lock(&mut self, ring: &Ring, demand: Demand, claim: Claim) -> Result<Hold, Obstacle> {
        match &mut self.contender {
            Some(contender) => contender.lock(ring, demand, claim),
            None => ring.attempt(demand, claim),
        }
    }

    fn check_patience(&self, obstacle: Obstacle) -> Result<(), Refusal> {
        match (self.wait.verdict(), obstacle) {
            (Err(Refusal::TimedOut), Obstacle::Held(own)) if own.has(Flags::CLAIMED) => {
                Err(Refusal::Busy)
            }
            (Err(Refusal::TimedOut), Obstacle::Held(_) | Obstacle::Behind) => Ok(()),
            (verdict, _) => verdict,
        }
    }

    fn waker(&self) -> AnyWaker {
        AnyWaker::Thread(Thread::current())
    }

    fn sleep(
        &mut self,
        core: &Core,
        node: &Node,
        obstacle: Obstacle,
        answer: Answer,
    ) -> Poll<Result<(), Refusal>> {
        let (is_late, wait) = (self.wait.verdict() == Err(Refusal::TimedOut), &mut self.wait);
        match (answer, core.seat()) {
            (Answer::Woken, _) => wait.read_clock(),
            (Answer::Asleep { is_stuck: true }, _) if is_late => Err(Refusal::Busy)?,
            _ if is_late => self.grace.pause(core)?,
            (Answer::Asleep { .. }, _) => {
                while !node.is_signalled.load(Relaxed) {
                    if !wait.spin() {
                        wait.park();
                        break;
                    }
                }
            }
            (Answer::Alone, None) => wait.pause(),
            (Answer::Alone, Some(seat)) => match (node.want, &mut self.contender, obstacle) {
                (Want::Slots(demand, _), Some(contender), _) => {
                    contender.sleep(seat, demand, obstacle, wait)?
                }
                (Want::Slots(demand, _), None, _) => {
                    self.contender = Some(Contender::new(seat, demand))
                }
                (_, _, Obstacle::Short(theirs)) => seat.watch(Side::Consumer, theirs, wait),
                _ => unreachable!("nothing else keeps a position from being handled"),
            },
        }
        Poll::Ready(Ok(()))
    }
}

/// The time that a `try_` call gives to the calls in progress at its end.
#[derive(Default, Hash)]
pub(crate) struct Grace(Option<Wait>);

impl Grace {
    /// Pauses before another attempt. A thread always finishes its call, but a process may have been
    /// stopped, so on a segment this gives `Busy` in the end.
    pub(crate) fn pause(&mut self, core: &Core) -> Result<(), Refusal> {
        let limit = core.seat().map_or(WaitLimit::Uncancellable, |_| WaitLimit::For(GRACE));
        let wait = self.0.get_or_insert_with(|| Wait::new(limit, Duration::ZERO));
        wait.verdict().or(Err(Refusal::Busy))?;
        wait.pause();
        Ok(())
    }
}
