//! The push that makes room by taking the oldest item out.
//!
//! It is the one call that holds both ends, the producers' first, so that nobody else gets the room
//! that it makes. It passes both lines, and waits only for calls in progress.
//!
//! Invariant: it locks the consumers' end only while the ring is full and that end is not closed. The
//! last consumer's drop closes it, and then waits for such a holder before it drops what is left.

use super::core::Core;
use super::producer::Producer;
use super::ring::{Demand, Hold, Obstacle, Side};
use super::wait::HolderWait;
use crate::lock::{Flags, Priority, Scope, State};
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
        let mut hold = match lock_producers(core) {
            Ok(hold) => hold,
            Err(refusal) => return Err(PushError::new(refusal, (value, None))),
        };
        let (mut oldest, mut released) = (None, None);
        let room = lock_oldest(core).and_then(|consumers| {
            if let Some(Hold { side, state, run }) = consumers {
                // SAFETY: the slot is reserved, and is released next.
                oldest = Some(unsafe { slots.take(run.slot) });
                released = Some(ring.release(side, state, 1));
            }
            take_held(core, ROOM)
        });
        // A close can still refuse the item, so the slot gets a copy and the original is kept.
        let value = ManuallyDrop::new(value);
        if let Ok(room) = room {
            hold = room;
            // SAFETY: the slot is reserved. The copy counts only if it is published, the original
            // only if it is not.
            unsafe { slots.put(hold.run.slot, std::ptr::read(&*value)) };
        }
        let published = core.publish(hold, room.is_ok().into());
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

/// Locks the producers' end, with or without room.
fn lock_producers(core: &Core) -> Result<Hold, Refusal> {
    let mut holder = HolderWait::at(Side::Producer);
    loop {
        match core.ring.attempt(Demand { least: 0, ..ROOM }, Priority::Next, core.holder()?) {
            Ok(hold) => return Ok(hold),
            Err(Obstacle::Refused(refusal)) => return Err(refusal),
            Err(Obstacle::Held(state) | Obstacle::Short(state)) => {
                wait_for(&mut holder, core, state)?
            }
        }
    }
}

/// For the holder of the producers' end: locks the oldest item, unless there is room.
fn lock_oldest(core: &Core) -> Result<Option<Hold>, Refusal> {
    let (ring, mut holder) = (&core.ring, HolderWait::at(Side::Consumer));
    loop {
        let full = match ring.look(ROOM) {
            Ok(_) => return Ok(None),
            Err(Obstacle::Short(theirs)) => theirs,
            Err(obstacle) => return Err(refusal_of_holder(obstacle)),
        };
        if let Some(state) = ring.word(Side::Consumer).lock(full, Priority::Next, core.holder()?) {
            let unlock =
                |_: &Refusal| core.wake(Side::Consumer, ring.release(Side::Consumer, state, 0));
            return take_held(core, OLDEST).inspect_err(unlock).map(Some);
        }
        wait_for(&mut holder, core, full)?;
    }
}

/// For the holder of an end: takes up a slot that it knows to be there.
fn take_held(core: &Core, demand: Demand) -> Result<Hold, Refusal> {
    core.ring.look(demand).map(|offer| core.ring.take(demand, offer)).map_err(refusal_of_holder)
}

/// Only a peer that breaks the protocol can move a held end, or take back a slot.
fn refusal_of_holder(obstacle: Obstacle) -> Refusal {
    match obstacle {
        Obstacle::Refused(refusal) => refusal,
        Obstacle::Short(_) | Obstacle::Held(_) => Refusal::Damaged,
    }
}

/// Pauses for the holder of an end that was in `state`, unless that is a guard between threads.
fn wait_for(holder: &mut HolderWait, core: &Core, state: State) -> Result<(), Refusal> {
    let is_guard = core.scope() == Scope::Threads && state.has(Flags::CLAIMED);
    if is_guard { Err(Refusal::Busy) } else { holder.pause(core) }
}
