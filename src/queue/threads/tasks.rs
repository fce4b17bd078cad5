//! A future's place in a line between threads.
//!
//! Invariant: a future that is dropped leaves its line and advances it, so that a wakeup that was
//! meant for it goes to the next.

use super::call::{Call, LineState, Owner, Turn};
use super::lines::{Caller, Threads, advance_unhandled};
use crate::Refusal;
use crate::lock::{Status, Ticket, Waiter};
use crate::queue::ring::{Demand, Hold, Position, Ring};
use crate::sync::{self, AnyWaker};
use std::pin::Pin;
use std::task::{Context, Poll};

/// Waits until the call has its end. It takes its ticket when it is first polled.
pub(crate) struct Locking<'a> {
    threads: &'a Threads,
    ring: &'a Ring,
    demand: Demand,
    /// Present from the first poll to the last.
    waiter: Option<Waiter<'a, Call, LineState>>,
}

impl<'a> Locking<'a> {
    pub(crate) fn new(threads: &'a Threads, ring: &'a Ring, demand: Demand) -> Self {
        Self { threads, ring, demand, waiter: None }
    }
}

impl Future for Locking<'_> {
    type Output = Result<Hold, Refusal>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: the waiter is never moved, only dropped in place.
        let Self { threads, ring, demand, waiter } = unsafe { self.get_unchecked_mut() };
        let (waker, side) = (AnyWaker::Task(context.waker().clone()), demand.side);
        let mut line = threads.line(side);
        let me = match &*waiter {
            Some(me) => {
                if !line.rearm(me, waker) && me.call().outcome.get().is_none() {
                    line.state().dispatched -= 1;
                    // SAFETY: as above.
                    line.rejoin(unsafe { Pin::new_unchecked(me) });
                }
                me
            }
            None => {
                let me = &*waiter.insert(Waiter::new(Call::new(*demand, Owner::Task), waker));
                // SAFETY: as above.
                line.take_ticket(unsafe { Pin::new_unchecked(me) });
                if threads.is_strict(*demand) {
                    line.make_strict(me);
                }
                me
            }
        };
        if threads.advance(ring, side, line, Caller::Own(Some(me))) != Status::Done {
            return Poll::Pending;
        }
        // With no outcome, it has been sent off again while the line was unlocked, and so woken.
        let Some(outcome) = me.call().outcome.get() else { return Poll::Pending };
        *waiter = None;
        Poll::Ready(outcome.map(Turn::into_hold))
    }
}

impl Drop for Locking<'_> {
    fn drop(&mut self) {
        if let Some(me) = self.waiter.as_ref().filter(|_| !sync::has_failed()) {
            let mut line = self.threads.line(self.demand.side);
            if !line.leave(me) && me.call().outcome.get().is_none() {
                line.state().dispatched -= 1;
            }
            self.threads.advance(self.ring, self.demand.side, line, Caller::Own(None));
        }
    }
}

/// Waits until the item at a position is handled, or never will be.
pub(crate) struct Handling<'a> {
    threads: &'a Threads,
    ring: &'a Ring,
    position: Position,
    waiter: Option<Waiter<'a, Position>>,
}

impl<'a> Handling<'a> {
    pub(crate) fn new(threads: &'a Threads, ring: &'a Ring, position: Position) -> Self {
        Self { threads, ring, position, waiter: None }
    }
}

impl Future for Handling<'_> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // SAFETY: the waiter is never moved, only dropped in place.
        let Self { threads, ring, position, waiter } = unsafe { self.get_unchecked_mut() };
        let waker = AnyWaker::Task(context.waker().clone());
        let mut line = threads.unhandled.lock();
        let me = match &*waiter {
            Some(me) => {
                line.rearm(me, waker);
                me
            }
            None => {
                let me = &*waiter.insert(Waiter::new(*position, waker));
                // SAFETY: as above.
                line.join(unsafe { Pin::new_unchecked(me) }, Ticket(position.get()));
                me
            }
        };
        match advance_unhandled(ring, line).status(me) {
            Status::Done => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }
}

impl Drop for Handling<'_> {
    fn drop(&mut self) {
        if let Some(me) = self.waiter.as_ref().filter(|_| !sync::has_failed()) {
            let mut line = self.threads.unhandled.lock();
            if line.leave(me) {
                drop(advance_unhandled(self.ring, line));
            }
        }
    }
}
