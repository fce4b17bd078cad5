//! An end as a [`Select`](crate::Select) sees it. A select takes no ticket, and no wakeup from a call.

#![allow(
    unnameable_types,
    reason = "they keep other crates from implementing the two public traits"
)]

use super::core::Core;
use super::gate::Class;
use super::line::{Answer, Waiter};
use super::list::{Node, Owner, Want};
use super::waker::AnyWaker;
use crate::Refusal;
use crate::ring::{Demand, Obstacle, Side};
use crate::sync::{self, AtomicU64};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::Waker;

/// An end that items go in at, which a [`Select`](crate::Select) can wait for. Only this crate's
/// handles implement it.
pub trait AsProducer {
    #[doc(hidden)]
    fn source(&self) -> Box<dyn Source>;
}

/// An end that items come out at, which a [`Select`](crate::Select) can wait for. Only this crate's
/// handles implement it.
pub trait AsConsumer {
    #[doc(hidden)]
    fn source(&self) -> Box<dyn Source>;
}

/// Whether a look also finds what takes a system call, such as a death.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    Quick,
    Thorough,
}

/// Something that becomes ready. Dropping it withdraws its waker.
pub trait Source: Send + Sync {
    fn is_ready(&self, look: Look) -> bool;

    /// Has `waker` woken once, when it may have become ready. False if that will not happen, because
    /// it is ready or is changing: look again.
    fn observe(&mut self, waker: &Waker) -> Result<bool, Refusal>;

    /// If it is not ready: a word that has to change before a quick look can find it so.
    fn snapshot(&self) -> Option<Snapshot> {
        None
    }
}

/// Tuning: a word, and a value that it has had. It spares a spinning select all but one load for an end.
#[derive(Debug)]
pub struct Snapshot(NonNull<AtomicU64>, u64);

// SAFETY: it stands for a shared reference to an atomic.
unsafe impl Send for Snapshot {}
// SAFETY: as above.
unsafe impl Sync for Snapshot {}

impl Snapshot {
    /// # Safety
    /// The source that it came from is alive.
    #[inline]
    pub(crate) unsafe fn is_current(&self) -> bool {
        // SAFETY: the source keeps its word.
        sync::guess(unsafe { self.0.as_ref() }) == self.1
    }
}

impl Core {
    /// Has the selects that sleep at `side` look again.
    pub(crate) fn wake_selects(&self, side: Side) {
        let (mut waiters, mut wakers) = (self.line(side, false).gate.lock(), Vec::new());
        while let Some(select) = waiters.front(Class::Selects) {
            // SAFETY: it is in this line's list of selects.
            unsafe { waiters.remove(Class::Selects, select, 0) };
            wakers.extend(select.waker.take());
        }
        drop(waiters);
        wakers.into_iter().for_each(AnyWaker::wake);
    }
}

/// One end of a queue. It is ready when a `try_` call would succeed there, or be refused for good.
pub(crate) struct Observer {
    core: Core,
    demand: Demand,
    waiter: Option<Pin<Box<Waiter<Core>>>>,
}

// SAFETY: a shared reference does not reach the waiter.
unsafe impl Sync for Observer {}

impl Observer {
    /// Observes for a call that needs one slot.
    pub(crate) fn new(core: &Core, side: Side) -> Self {
        Self { core: core.clone(), demand: Demand::exactly(side, 1), waiter: None }
    }

    /// [`Source::is_ready`], for a call that needs `slots`.
    #[inline]
    pub(crate) fn is_ready_for(&self, slots: usize, look: Look) -> bool {
        let (core, demand) = (&self.core, Demand::exactly(self.demand.side, slots));
        let Some(seat) = core.seat().filter(|_| look == Look::Thorough) else {
            return core.is_ready(demand);
        };
        let recovery = &seat.recovery;
        recovery.seat().is_err()
            || core.is_ready(demand)
            || match core.ring.is_short(demand) {
                true => recovery.is_abandoned(demand.side),
                false => recovery.recover(demand.side) && core.is_ready(demand),
            }
    }

    /// [`Source::observe`], for a call that needs `slots`.
    pub(crate) fn observe_for(&mut self, slots: usize, waker: &Waker) -> Result<bool, Refusal> {
        if self.core.holder().is_err() {
            return Ok(false);
        } else if std::mem::replace(&mut self.demand.least, slots) != slots {
            self.waiter = None;
        }
        let want = Want::Readiness(Demand::exactly(self.demand.side, slots));
        let new =
            || Box::pin(Waiter::new(self.core.clone(), Node::new(want, Owner::Observer, None)));
        let waiter = self.waiter.get_or_insert_with(new).as_ref();
        let answer = waiter.ask(AnyWaker::Task(waker.clone()), Obstacle::Behind);
        Ok(matches!(answer.inspect_err(|_| _ = waiter.leave())?, Answer::Asleep { .. }))
    }
}

impl Source for Observer {
    fn is_ready(&self, look: Look) -> bool {
        self.is_ready_for(1, look)
    }

    fn snapshot(&self) -> Option<Snapshot> {
        let word = self.core.ring.word(self.demand.side.opposite()).atomic;
        let snapshot = Snapshot(word.into(), sync::guess(word));
        self.core.ring.is_short(self.demand).then_some(snapshot)
    }

    fn observe(&mut self, waker: &Waker) -> Result<bool, Refusal> {
        self.observe_for(1, waker)
    }
}
