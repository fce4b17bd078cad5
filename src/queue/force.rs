//! The push that makes room by taking the oldest item out.
//!
//! It is the one call that holds both ends, the producers' first, so that nobody else gets the room
//! that it makes. It passes both lines, and waits only for calls in progress.
//!
//! Invariant: it locks the consumers' end only while the ring is full and that end is not closed. The
//! last consumer's drop closes it, and then waits for such a holder before it drops what is left.

use super::producer::Producer;
use crate::ring::{Claim, Demand, Flags, Obstacle, Ring, Run, Side, State};
use crate::sync::{Call, Scope, checkpoint};
use crate::wait::{Core, Grace};
use crate::{PushError, Refusal};
use std::mem::ManuallyDrop;

const ROOM: Demand = Demand { side: Side::Producer, least: 1, most: 1 };
const OLDEST: Demand = Demand { side: Side::Consumer, ..ROOM };

impl<T> Producer<T> {
    /// Pushes one item without waiting for room. If the queue is full, it first takes the oldest item
    /// out, and returns it. That item counts as handled.
    ///
    /// It passes the calls that wait in line, on `ticketed` too. Taking and pushing are two steps to
    /// a consumer, so with a capacity of one, a `try_pop` between them finds the queue empty.
    ///
    /// # Errors
    /// [`Refusal::Closed`], or [`Refusal::Busy`] if a [`Draft`](crate::Draft) has the producers' end or
    /// a [`Batch`](crate::Batch) has the item that must go. In a segment, a waiting wave or a stopped
    /// process has the same effect.
    ///
    /// The error holds `value`. If a close came between the two steps, it holds the oldest item too.
    ///
    /// ```
    /// let (tx, rx) = wavequeue::bounded(2);
    /// assert_eq!(tx.force_push('a')?, None);
    /// assert_eq!(tx.force_push('b')?, None);
    /// assert_eq!(tx.force_push('c')?, Some('a'));
    /// tx.close();
    /// assert_eq!(tx.force_push('d').unwrap_err().into_inner(), ('d', None));
    /// assert!(rx.iter().eq(['b', 'c']));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn force_push(&self, value: T) -> Result<Option<T>, PushError<(T, Option<T>)>> {
        let (core, slots, ring) = (&self.0.core, &self.0.slots, &self.0.core.ring);
        let _call = Call::begin("force_push");
        let any = Demand { least: 0, ..ROOM };
        let held = match lock(core, Side::Producer, |claim| ring.attempt(any, claim)) {
            Ok(hold) => hold.state,
            Err(refusal) => return Err(PushError::new(refusal, (value, None))),
        };
        let (mut oldest, mut released) = (None, None);
        let room = lock(core, Side::Consumer, |claim| lock_if_full(ring, claim)).and_then(|full| {
            if let Some(consumers) = full {
                let taken = take_held(ring, OLDEST);
                // SAFETY: the slot is reserved, and is released next.
                oldest = taken.ok().map(|run| unsafe { slots.take(run.slot) });
                released = Some(ring.release(Side::Consumer, consumers, taken.is_ok().into()));
                taken?;
            }
            take_held(ring, ROOM)
        });
        // A close can still refuse the item, so the slot gets a copy and the original is kept.
        let value = ManuallyDrop::new(value);
        if let Ok(run) = room {
            // SAFETY: the slot is reserved. The copy counts only if it is published, the original
            // only if it is not.
            unsafe { slots.put(run.slot, std::ptr::read(&*value)) };
        }
        let published = core.release(Side::Producer, held, room.is_ok().into());
        // Only now, so that no end is held across a wakeup.
        if let Some(released) = released {
            core.wake(Side::Consumer, released);
        }
        match room.and(published) {
            Ok(()) => Ok(oldest),
            Err(refusal) => Err(PushError::new(refusal, (ManuallyDrop::into_inner(value), oldest))),
        }
    }
}

/// Repeats `attempt` on the end at `side`, for as long as a call in progress has that.
fn lock<R>(
    core: &Core,
    side: Side,
    attempt: impl Fn(Claim) -> Result<R, Obstacle>,
) -> Result<R, Refusal> {
    let claim = Claim { holder: core.holder()?, flags: Flags::NONE, is_heir: true };
    let (mut grace, _scope) = (Grace::default(), Scope::enter());
    loop {
        checkpoint(&grace);
        let is_freed = || core.seat().is_some_and(|seat| seat.recovery.recover(side));
        match attempt(claim) {
            Ok(locked) => return Ok(locked),
            Err(Obstacle::Refused(refusal)) => return Err(refusal),
            Err(_) if is_freed() => {}
            Err(Obstacle::Held(own)) if own.has(Flags::CLAIMED) => return Err(Refusal::Busy),
            Err(_) => grace.pause(core)?,
        }
    }
}

/// For the holder of the producers' end: locks the consumers' too, unless there is room.
fn lock_if_full(ring: &Ring, claim: Claim) -> Result<Option<State>, Obstacle> {
    match ring.look(ROOM) {
        Ok(_) => Ok(None),
        Err(Obstacle::Short(full)) => {
            ring.word(Side::Consumer).lock(full, claim).map(Some).ok_or(Obstacle::Held(full))
        }
        Err(obstacle) => Err(obstacle.for_holder()),
    }
}

/// For the holder of an end: takes up a slot that it knows to be there.
fn take_held(ring: &Ring, demand: Demand) -> Result<Run, Refusal> {
    match ring.look(demand) {
        Ok(offer) => Ok(ring.take(demand, offer).run),
        Err(Obstacle::Refused(refusal)) => Err(refusal),
        Err(_) => Err(Refusal::Damaged),
    }
}
