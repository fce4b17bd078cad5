//! Pushing and popping with one thread for each lane.
//!
//! The leader reserves for the wave and broadcasts the base. Each lane uses the slot at
//! `base + rank`. When all have, the leader publishes.
//!
//! Invariant: the lanes meet in the name of one end of one queue, so none uses a base that was
//! reserved elsewhere.

use super::consumer::Consumer;
use super::producer::Producer;
use super::reservation::Reservation;
use crate::ring::{Position, Run, Side};
use crate::sync::{Call, WaitLimit};
use crate::wait::Core;
use crate::wave::{Lane, Operation};
use crate::{Mask, PushError, Refusal};
use std::mem::ManuallyDrop;
use std::ptr;
use std::time::Duration;

impl<T> Producer<T> {
    /// [`push_wave`](Self::push_wave) for lanes that are threads. Every lane in `mask` calls it, and
    /// gets the position of its own value, or the value back.
    ///
    /// # Panics
    /// As [`Lane::ballot`] does.
    ///
    /// ```
    /// use wavequeue::wave::{Width, Workgroup};
    ///
    /// let (tx, rx) = wavequeue::ticketed(8);
    /// std::thread::scope(|s| {
    ///     for mut lane in Workgroup::new(4, Width::WAVE64).unwrap() {
    ///         let tx = &tx;
    ///         s.spawn(move || {
    ///             let id = lane.id();
    ///             let odd = lane.ballot(lane.wave_mask(), id % 2 == 1);
    ///             if odd.contains(id) {
    ///                 tx.push_lane(&mut lane, odd, id).unwrap();
    ///             }
    ///         });
    ///     }
    /// });
    /// assert_eq!(rx.try_iter().collect::<Vec<_>>(), [1, 3]);
    /// ```
    #[cfg_attr(loom, track_caller)]
    pub fn push_lane(
        &self,
        lane: &mut Lane,
        mask: Mask,
        value: T,
    ) -> Result<Position, PushError<T>> {
        let _call = Call::begin("push_lane");
        self.push_lane_within(lane, mask, value, WaitLimit::Forever)
    }

    /// Like [`push_lane`](Self::push_lane), waiting only for the other lanes.
    pub fn try_push_lane(
        &self,
        lane: &mut Lane,
        mask: Mask,
        value: T,
    ) -> Result<Position, PushError<T>> {
        self.push_lane_within(lane, mask, value, WaitLimit::Try)
    }

    /// Like [`push_lane`](Self::push_lane), waiting for room for the leader's `timeout` at most.
    pub fn push_lane_timeout(
        &self,
        lane: &mut Lane,
        mask: Mask,
        value: T,
        timeout: Duration,
    ) -> Result<Position, PushError<T>> {
        self.push_lane_within(lane, mask, value, WaitLimit::For(timeout))
    }

    fn push_lane_within(
        &self,
        lane: &mut Lane,
        mask: Mask,
        value: T,
        limit: WaitLimit,
    ) -> Result<Position, PushError<T>> {
        let (slots, operation, rank) =
            (&self.0.slots, Operation::Push(address(&self.0.core)), mask.rank(lane.id()));
        let mut reservation = None;
        let reserved = lane.elect(mask, operation, || {
            Ok(keep(&mut reservation, self.0.reserve(self.0.whole(Side::Producer, mask)?, limit)?))
        });
        let [base, _] = match reserved {
            Ok(run) => run,
            Err(refusal) => return Err(PushError::new(refusal, value)),
        };
        let value = ManuallyDrop::new(value);
        // SAFETY: the leader has reserved a slot for each rank. The copy counts only if it is
        // published, the original only if it is not.
        unsafe { slots.put(slots.after(base as usize, rank), ptr::read(&*value)) };
        match lane.elect(mask, operation, || publish(reservation)) {
            Ok([start, _]) => Ok(Position(start).after(rank + 1)),
            Err(refusal) => Err(PushError::new(refusal, ManuallyDrop::into_inner(value))),
        }
    }
}

impl<T> Consumer<T> {
    /// [`pop_wave`](Self::pop_wave) for lanes that are threads. Every lane in `mask` calls it. A
    /// closed queue's last items go to the lowest lanes, and the others get [`Refusal::Closed`].
    ///
    /// # Panics
    /// As [`Lane::ballot`] does.
    #[cfg_attr(loom, track_caller)]
    pub fn pop_lane(&self, lane: &mut Lane, mask: Mask) -> Result<T, Refusal> {
        let _call = Call::begin("pop_lane");
        self.pop_lane_within(lane, mask, WaitLimit::Forever)
    }

    /// Like [`pop_lane`](Self::pop_lane), waiting only for the other lanes.
    pub fn try_pop_lane(&self, lane: &mut Lane, mask: Mask) -> Result<T, Refusal> {
        self.pop_lane_within(lane, mask, WaitLimit::Try)
    }

    /// Like [`pop_lane`](Self::pop_lane), waiting for items for the leader's `timeout` at most.
    pub fn pop_lane_timeout(
        &self,
        lane: &mut Lane,
        mask: Mask,
        timeout: Duration,
    ) -> Result<T, Refusal> {
        self.pop_lane_within(lane, mask, WaitLimit::For(timeout))
    }

    fn pop_lane_within(&self, lane: &mut Lane, mask: Mask, limit: WaitLimit) -> Result<T, Refusal> {
        let (slots, operation, rank) =
            (&self.0.slots, Operation::Pop(address(&self.0.core)), mask.rank(lane.id()));
        let mut reservation = None;
        let [base, len] = lane.elect(mask, operation, || {
            Ok(keep(&mut reservation, self.0.reserve(self.0.whole(Side::Consumer, mask)?, limit)?))
        })?;
        // SAFETY: the leader has reserved `len` slots. The item is not ours until they are released.
        let value = (rank < len as usize)
            .then(|| ManuallyDrop::new(unsafe { slots.take(slots.after(base as usize, rank)) }));
        lane.elect(mask, operation, || publish(reservation))?;
        let cause = || if self.is_closed() { Refusal::Closed } else { Refusal::Deserted };
        value.map(ManuallyDrop::into_inner).ok_or_else(cause)
    }
}

/// Keeps the leader's reservation, and returns its first slot and its length.
fn keep<'a>(kept: &mut Option<Reservation<'a>>, reservation: Reservation<'a>) -> [u64; 2] {
    let run = kept.insert(reservation).run();
    [run.slot as u64, run.len as u64]
}

/// Publishes the leader's reservation, and returns the position before it.
fn publish(kept: Option<Reservation<'_>>) -> Result<[u64; 2], Refusal> {
    let mut reservation = kept.expect("the lane that reserved leads again");
    let Run { start, len, .. } = reservation.run();
    reservation.publish(len).map(|()| [start.get(), 0])
}

fn address(core: &Core) -> usize {
    ptr::from_ref(core).addr()
}
