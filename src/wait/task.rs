//! How a task waits: its poll returns `Pending`. A poll never sleeps.
//!
//! Invariant: a future locks its end only in the poll that completes it, so dropping one loses nothing.

use super::core::Core;
use super::line::{Answer, Sleeper, Waiter};
use super::list::{Node, Owner, Turn, Want};
use super::thread::WaitOptions;
use super::waker::AnyWaker;
use crate::Refusal;
use crate::ring::{Claim, Demand, Flags, Hold, Obstacle, Position, Side};
use crate::sync::{TUNED, Wait, WaitLimit, each_poll_a_call, summarize};
use std::cell::Cell;
use std::future::poll_fn;
use std::hash::{Hash, Hasher};
use std::pin::pin;
use std::task::{Poll, Waker};
use std::time::Duration;

/// A thread's awaited calls yield to its other tasks once in this many, if none has had to wait.
const YIELD_PERIOD: u32 = 512;

thread_local! {
    /// The awaited calls that this thread has begun since one was `Pending`.
    static STREAK: Cell<u32> = const { Cell::new(0) };
}

/// Counts an awaited call, and returns whether it should yield first. Only one that `is_ready` does:
/// any other will take its ticket and wait.
#[inline(always)]
pub(crate) fn must_yield(is_ready: impl FnOnce() -> bool) -> bool {
    STREAK.set((STREAK.get() + 1) % YIELD_PERIOD);
    TUNED && STREAK.get() == 0 && is_ready()
}

/// Lets the executor run its other tasks.
pub(crate) async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

impl Core {
    /// Whether a newcomer with `demand` would succeed, or be refused for good.
    pub(crate) fn is_ready(&self, demand: Demand) -> bool {
        summarize(|| {
            self.line(demand.side, true).readiness(demand, self.gate(demand.side).is_open()).is_ok()
        })
    }

    /// What a future tries before it takes a ticket. It spins only for a call in progress.
    #[inline(never)]
    pub(crate) fn poll_turn(
        &self,
        demand: Demand,
        claim: Claim,
        spin: Option<Duration>,
    ) -> Option<Hold> {
        let options = WaitOptions { limit: WaitLimit::Forever, spin };
        match self.attempt_calmly(demand, claim, options) {
            (Err(obstacle @ Obstacle::Held(_)), spun) => {
                let wait = &mut Wait::new(WaitLimit::Try, Duration::ZERO);
                self.spin_for_turn(demand, claim, (obstacle, spun), spin, wait)
            }
            (result, _) => result.ok(),
        }
    }

    /// Waits in line until the call has its end, which is locked with `flags`.
    pub(crate) async fn await_turn(&self, demand: Demand, flags: Flags) -> Result<Hold, Refusal> {
        let turn = self.await_in_line(Want::Slots(demand, flags)).await;
        self.count_wait(demand.side);
        turn.map(Turn::into_hold)
    }

    /// Waits until the consumers have released the item at `position`.
    pub(crate) async fn await_handled(&self, position: Position) -> Result<(), Refusal> {
        if must_yield(|| self.is_handled(position)) {
            yield_now().await;
        }
        each_poll_a_call(self.await_in_line(Want::Handled(position))).await.map(drop)
    }

    async fn await_in_line(&self, want: Want) -> Result<Turn, Refusal> {
        let waiter = pin!(Waiter::new(self, Node::new(want, Owner::Future, None)));
        poll_fn(move |context| waiter.as_ref().wait(&mut Polled(context.waker()))).await
    }
}

/// A task in one poll, of which it remembers nothing.
struct Polled<'a>(&'a Waker);

impl Hash for Polled<'_> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Sleeper for Polled<'_> {
    fn is_abandoned(&mut self, core: &Core, side: Side) -> bool {
        core.is_abandoned(side)
    }

    fn waker(&self) -> AnyWaker {
        AnyWaker::Task(self.0.clone())
    }

    fn sleep(
        &mut self,
        _: &Core,
        _: &Node,
        _: Obstacle,
        answer: Answer,
    ) -> Poll<Result<(), Refusal>> {
        match answer {
            Answer::Woken => return Poll::Ready(Ok(())),
            Answer::Asleep { .. } => STREAK.set(0),
            Answer::Alone => self.0.wake_by_ref(),
        }
        Poll::Pending
    }
}

/// A consumer's place in line as a `Stream`, which it keeps from one poll to the next.
#[cfg(feature = "stream")]
#[derive(Default)]
pub(crate) struct Subscriber(Option<std::pin::Pin<Box<Waiter<Core>>>>);

// SAFETY: nothing can be done with a shared reference to it.
#[cfg(feature = "stream")]
unsafe impl Sync for Subscriber {}

#[cfg(feature = "stream")]
impl Subscriber {
    /// Polls for the next item's slot. While the stream is not in line, `newcomer` is tried first.
    pub(crate) fn poll(
        &mut self,
        core: &Core,
        flags: Flags,
        waker: &Waker,
        newcomer: impl FnOnce(Demand) -> Option<Hold>,
    ) -> Poll<Result<Hold, Refusal>> {
        let demand = Demand::exactly(Side::Consumer, 1);
        if self.0.as_ref().is_none_or(|waiter| !waiter.has_joined()) {
            if must_yield(|| core.is_ready(demand)) {
                waker.wake_by_ref();
                return Poll::Pending;
            } else if let Some(hold) = newcomer(demand) {
                return Poll::Ready(Ok(hold));
            }
        }
        let node = || Node::new(Want::Slots(demand, flags), Owner::Observer, None);
        let waiter = self.0.get_or_insert_with(|| Box::pin(Waiter::new(core.clone(), node())));
        let turn = std::task::ready!(waiter.as_ref().wait(&mut Polled(waker)));
        core.count_wait(demand.side);
        Poll::Ready(turn.map(Turn::into_hold))
    }
}
