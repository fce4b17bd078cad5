//! The calls that can be awaited. They need no runtime, and their futures are `Send`.
//!
//! Each makes its blocking twin's attempt with no time to wait. If that fails, it waits for its turn
//! in the line, or on a segment for a notifier's wakeup.
//!
//! Invariant: items move only in the poll that completes a step, so dropping a future loses none.

use super::consumer::Consumer;
use super::core::Waiting;
use super::handle::Handle;
use super::producer::Producer;
use super::reservation::Reservation;
use super::ring::{Demand, Position, Run, Side, Slots};
use super::threads::{Handling, Locking};
use crate::sync::{Key, WaitLimit};
use crate::{PushError, PushSliceError, Refusal};
use std::future::poll_fn;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;
use std::task::{Context, Poll};
use std::time::Duration;

/// Unlike a `try_` call, it lets the other end get ahead when that pays.
const AT_ONCE: WaitLimit = WaitLimit::For(Duration::ZERO);

/// `Pending` if `result` says that the call would have to wait. Then `observe` arranges a wakeup, or
/// returns false to be polled again at once.
fn pending_unless<R>(
    result: Result<R, Refusal>,
    context: &Context<'_>,
    observe: impl FnOnce() -> bool,
) -> Poll<Result<R, Refusal>> {
    if !matches!(result, Err(Refusal::TimedOut)) {
        return Poll::Ready(result);
    } else if !observe() {
        context.waker().wake_by_ref();
    }
    Poll::Pending
}

impl<T> Handle<T> {
    /// [`transfer`](Self::transfer), for a future whose first attempt has failed.
    async fn transfer_later(
        &self,
        demand: Demand,
        mut mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        if let Waiting::Threads(threads) = &self.core.waiting {
            let hold = Locking::new(threads, &self.core.ring, demand).await?;
            mover(&self.slots, hold.run);
            return self.core.publish(hold, hold.run.len).map(|()| hold.run);
        }
        self.retry(demand, || self.transfer(demand, AT_ONCE, &mut mover)).await
    }

    /// [`transfer`](Self::transfer), as a future.
    #[inline]
    pub(crate) async fn transfer_async(
        &self,
        demand: Demand,
        mut mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        match self.transfer(demand, AT_ONCE, &mut mover) {
            Err(Refusal::TimedOut) => self.transfer_later(demand, mover).await,
            result => result,
        }
    }

    /// [`claim`](Self::claim), as a future.
    pub(crate) async fn claim_async(&self, demand: Demand) -> Result<Reservation<'_>, Refusal> {
        let core = &self.core;
        match (self.claim(demand, AT_ONCE), &core.waiting) {
            (Err(Refusal::TimedOut), Waiting::Threads(threads)) => {
                Ok(Reservation::claiming(core, Locking::new(threads, &core.ring, demand).await?))
            }
            (Err(Refusal::TimedOut), _) => self.retry(demand, || self.claim(demand, AT_ONCE)).await,
            (result, _) => result,
        }
    }

    /// On a segment: makes `attempt` whenever the end may have become ready for `demand`.
    async fn retry<R>(
        &self,
        demand: Demand,
        mut attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Result<R, Refusal> {
        let observer = self.observer();
        poll_fn(|context| {
            pending_unless(attempt(), context, || {
                observer.observe_for(demand.least, context.waker())
            })
        })
        .await
    }
}

impl<T> Producer<T> {
    /// Like [`push`](Self::push), as a future. On `ticketed` it takes its ticket when it is first
    /// polled, and holds up later calls if its turn comes and it is not polled again.
    ///
    /// If it is dropped before it completes, nothing has been pushed, and `value` is dropped with it.
    ///
    /// ```
    /// async fn double(from: &wavequeue::Consumer<u32>, to: &wavequeue::Producer<u32>) {
    ///     while let Ok(item) = from.pop_async().await
    ///         && to.push_async(2 * item).await.is_ok()
    ///     {}
    /// }
    /// ```
    #[inline]
    pub async fn push_async(&self, value: T) -> Result<Position, PushError<T>> {
        let mut kept = match self.push_within(value, AT_ONCE) {
            Err(error) if error.refusal() == Refusal::TimedOut => Some(error.into_inner()),
            result => return result,
        };
        // A close can still refuse the item, so the slot gets a copy and the original is kept. It is
        // set aside before a waker can run, and panic.
        let mut copied = None;
        let pushed = self.0.transfer_later(Demand::exactly(Side::Producer, 1), |slots, run| {
            let value = copied.insert(ManuallyDrop::new(kept.take().expect("a mover runs once")));
            // SAFETY: the slot is reserved. The copy counts only if it is published, the original
            // only if it is not.
            unsafe { slots.put(run.slot, ptr::read(&**value)) }
        });
        pushed.await.map(Run::last_position).map_err(|refusal| {
            let value = kept.or(copied.map(ManuallyDrop::into_inner));
            PushError::new(refusal, value.expect("it is in one place or the other"))
        })
    }

    /// Like [`wait_handled`](Self::wait_handled), as a future. Dropping it changes nothing.
    pub async fn wait_handled_async(&self, position: Position) -> Result<(), Refusal> {
        /// Withdraws the future from a notifier.
        struct Withdraw<F: Fn()>(F);

        impl<F: Fn()> Drop for Withdraw<F> {
            fn drop(&mut self) {
                self.0();
            }
        }

        let core = &self.0.core;
        let check = || core.wait_handled(position, self.0.options(WaitLimit::Try));
        match &core.waiting {
            _ if check() != Err(Refusal::Busy) => {}
            Waiting::Threads(threads) => Handling::new(threads, &core.ring, position).await,
            Waiting::Processes(_, notifiers) => {
                let key = Key::new();
                let _withdraw = Withdraw(|| notifiers.handled.forget(key));
                let poll = |context: &mut Context<'_>| {
                    let is_abandoned = core.is_abandoned(Side::Producer);
                    let refusal = if is_abandoned { Refusal::Deserted } else { Refusal::TimedOut };
                    let observe = || notifiers.handled.observe(key, position, context.waker());
                    pending_unless(check().or(Err(refusal)), context, observe)
                };
                return poll_fn(poll).await;
            }
        }
        check()
    }
}

impl<T: Copy> Producer<T> {
    /// Like [`push_slice`](Self::push_slice), as a future.
    ///
    /// If it is dropped before it completes, some first part of `items` may have been pushed. A
    /// caller that must know how much can wait with a [`Select`](crate::Select), and call
    /// [`try_push_slice`](Self::try_push_slice).
    pub async fn push_slice_async(&self, items: &[T]) -> Result<Position, PushSliceError> {
        let (mut pushed, mut last) = (0, Position::default());
        while pushed < items.len() {
            let rest = &items[pushed..];
            let demand = self.0.up_to(Side::Producer, rest.len());
            // SAFETY: the slots are reserved.
            let mover =
                |slots: &Slots<T>, run: Run| unsafe { slots.copy_in(run.slot, &rest[..run.len]) };
            let run = self.0.transfer_async(demand, mover).await;
            let run = run.map_err(|refusal| PushSliceError::new(refusal, pushed))?;
            (pushed, last) = (pushed + run.len, run.last_position());
        }
        Ok(last)
    }
}

impl<T> Consumer<T> {
    /// Like [`pop`](Self::pop), as a future. On `ticketed` it takes its ticket when it is first
    /// polled, and holds up later calls if its turn comes and it is not polled again.
    ///
    /// If it is dropped before it completes, nothing has been popped.
    #[inline]
    pub async fn pop_async(&self) -> Result<T, Refusal> {
        let mut value = MaybeUninit::uninit();
        let popped = self.0.transfer_async(Demand::exactly(Side::Consumer, 1), |slots, run| {
            // SAFETY: the slot is reserved, and is released next.
            value.write(unsafe { slots.take(run.slot) });
        });
        popped.await?;
        // SAFETY: a transfer that succeeds has run its mover.
        Ok(unsafe { value.assume_init() })
    }
}

impl<T: Copy> Consumer<T> {
    /// Like [`pop_slice`](Self::pop_slice), as a future.
    ///
    /// If it is dropped before it completes, nothing has been popped.
    #[inline]
    pub async fn pop_slice_async(&self, out: &mut [T]) -> Result<usize, Refusal> {
        if out.is_empty() {
            return Ok(0);
        }
        let popped =
            self.0.transfer_async(self.0.up_to(Side::Consumer, out.len()), |slots, run| {
                // SAFETY: the slots are reserved, and are released next.
                unsafe { slots.copy_out(run.slot, &mut out[..run.len]) }
            });
        Ok(popped.await?.len)
    }
}

/// Pops until the queue is closed and drained, or refuses for another reason. Like a
/// [`Select`](crate::Select) it takes no ticket, so a stream that is not polled holds up nobody.
#[cfg(feature = "stream")]
impl<T> futures_core::Stream for Consumer<T> {
    type Item = T;

    fn poll_next(self: std::pin::Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        let result = this.pop_within(AT_ONCE);
        pending_unless(result, context, || this.0.own_observer().observe_for(1, context.waker()))
            .map(Result::ok)
    }
}
