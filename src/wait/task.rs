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
use std::borrow::Borrow;
use std::future::poll_fn;
use std::hash::{Hash, Hasher};
use std::pin::{Pin, pin};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Poll, Waker, ready};
use std::time::{Duration, Instant};

/// Awaited calls that have not had to wait look at the clock once in this many.
const CALLS_PER_READING: u32 = 256;
/// They yield to their executor once they have run for this long.
const TIME_SLICE: Duration = Duration::from_micros(250);

/// The awaited calls in a row that have not had to wait. Callers that race may lose a count.
#[derive(Default)]
pub(crate) struct Streak {
    /// The calls since the last look at the clock.
    calls: AtomicU32,
    /// The first such look, in microseconds since some time. It is zero before that.
    start: AtomicU32,
}

impl Streak {
    /// Counts a call, and returns whether it may go ahead without a thought of yielding.
    #[inline(always)]
    pub(crate) fn goes_on(&self) -> bool {
        let calls = self.calls.load(Relaxed);
        self.calls.store(calls.wrapping_add(1), Relaxed);
        calls < CALLS_PER_READING
    }

    /// Counts a call, and returns whether it should yield first. Only one that `is_ready` does: any other
    /// will take its ticket and wait.
    #[inline(always)]
    pub(crate) fn must_yield(&self, is_ready: impl FnOnce() -> bool) -> bool {
        TUNED && !self.goes_on() && self.is_over() && is_ready()
    }

    #[cold]
    fn is_over(&self) -> bool {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let (now, start) = (EPOCH.elapsed().as_micros() as u32 | 1, self.start.load(Relaxed));
        let is_over = start != 0 && u128::from(now.wrapping_sub(start)) >= TIME_SLICE.as_micros();
        self.end();
        if !is_over {
            self.start.store(if start == 0 { now } else { start }, Relaxed);
        }
        is_over
    }

    fn end(&self) {
        self.calls.store(0, Relaxed);
        self.start.store(0, Relaxed);
    }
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

    #[inline(always)]
    pub(crate) fn must_yield(&self, demand: Demand) -> bool {
        self.gate(demand.side).streak.must_yield(|| self.is_ready(demand))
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
        let waiter =
            pin!(Waiter::new(self, Node::new(Want::Slots(demand, flags), Owner::Future, None)));
        poll_fn(move |context| self.poll_in_line(waiter.as_ref(), demand.side, context.waker()))
            .await
    }

    fn poll_in_line(
        &self,
        waiter: Pin<&Waiter<impl Borrow<Self>>>,
        side: Side,
        waker: &Waker,
    ) -> Poll<Result<Hold, Refusal>> {
        let turn = ready!(waiter.wait(&mut Polled(waker)));
        self.count_wait(side);
        Poll::Ready(turn.map(Turn::into_hold))
    }

    /// Waits until the consumers have released the item at `position`.
    pub(crate) async fn await_handled(&self, position: Position) -> Result<(), Refusal> {
        if self.gate(Side::Producer).streak.must_yield(|| self.is_handled(position)) {
            yield_now().await;
        }
        let waiter =
            pin!(Waiter::new(self, Node::new(Want::Handled(position), Owner::Future, None)));
        let wait = poll_fn(move |context| waiter.as_ref().wait(&mut Polled(context.waker())));
        each_poll_a_call(wait).await.map(drop)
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
        core: &Core,
        node: &Node,
        _: Obstacle,
        answer: Answer,
    ) -> Poll<Result<(), Refusal>> {
        match answer {
            Answer::Woken => return Poll::Ready(Ok(())),
            Answer::Asleep { .. } => core.gate(node.want.side()).streak.end(),
            Answer::Alone => self.0.wake_by_ref(),
        }
        Poll::Pending
    }
}

/// A consumer's place in line as a `Stream`, which it keeps from one poll to the next.
#[cfg(feature = "stream")]
#[derive(Default)]
pub(crate) struct Subscriber(Option<Pin<Box<Waiter<Core>>>>);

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
            if core.must_yield(demand) {
                waker.wake_by_ref();
                return Poll::Pending;
            } else if let Some(hold) = newcomer(demand) {
                return Poll::Ready(Ok(hold));
            }
        }
        let node = || Node::new(Want::Slots(demand, flags), Owner::Observer, None);
        let waiter = self.0.get_or_insert_with(|| Box::pin(Waiter::new(core.clone(), node())));
        core.poll_in_line(waiter.as_ref(), demand.side, waker)
    }
}
