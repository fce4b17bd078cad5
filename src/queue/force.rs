//! The push that makes room by taking the oldest item out.
//!
//! It is the one call that holds both ends, the producers' first, so that nobody else gets the room
//! that it makes. It passes both lines, and waits only for calls in progress.
//!
//! Invariant: it locks the consumers' end only while the ring is full and that end is not closed. The
//! last consumer's drop closes it, and then waits for such a holder before it drops what is left.

use super::Producer;
use super::core::{Core, Waiting};
use super::end::Side;
use super::processes::GRACE;
use super::ring::{Demand, Hold, Obstacle};
use crate::lock::{Flags, Rank};
use crate::sync::{Patience, Wait};
use crate::{PushError, Refusal};
use std::mem::ManuallyDrop;
use std::time::Duration;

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
    let mut obstruction = Obstruction::at(Side::Producer);
    loop {
        match core.ring.attempt(Demand { least: 0, ..ROOM }, Rank::Next) {
            Ok(hold) => return Ok(hold),
            Err(Obstacle::Refused(refusal)) => return Err(refusal),
            Err(_) => obstruction.wait(core)?,
        }
    }
}

/// For the holder of the producers' end: locks the oldest item, unless there is room.
fn lock_oldest(core: &Core) -> Result<Option<Hold>, Refusal> {
    let (ring, mut obstruction) = (&core.ring, Obstruction::at(Side::Consumer));
    loop {
        let full = match ring.look(ROOM) {
            Ok(_) => return Ok(None),
            Err(Obstacle::Short(theirs)) => theirs,
            Err(obstacle) => return Err(refusal_of_holder(obstacle)),
        };
        if let Some(state) = ring.word(Side::Consumer).lock(full, Rank::Next, ring.holder()) {
            let unlock =
                |_: &Refusal| core.wake(Side::Consumer, ring.release(Side::Consumer, state, 0));
            return take_held(core, OLDEST).inspect_err(unlock).map(Some);
        }
        obstruction.wait(core)?;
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

/// A wait for whoever holds an end.
struct Obstruction {
    side: Side,
    wait: Option<Wait>,
    is_stuck: bool,
}

impl Obstruction {
    fn at(side: Side) -> Self {
        Self { side, wait: None, is_stuck: false }
    }

    /// Pauses before the next attempt. Fails if the last one came after the holder was seen to be
    /// more than a call in progress.
    fn wait(&mut self, core: &Core) -> Result<(), Refusal> {
        if self.is_stuck {
            return Err(Refusal::Busy);
        }
        self.wait.iter_mut().for_each(Wait::pause);
        self.is_stuck = match &core.waiting {
            Waiting::Threads(_) => {
                self.wait.get_or_insert_with(Wait::for_calls_in_progress);
                core.ring.word(self.side).load().has(Flags::CLAIMED)
            }
            Waiting::Processes(processes, _) => {
                let start = || Wait::new(Patience::For(GRACE), Duration::ZERO);
                processes.unblock(&core.ring, self.side, self.wait.get_or_insert_with(start))
            }
        };
        Ok(())
    }
}
