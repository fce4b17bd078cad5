//! One thread for each lane.

use super::cell::{Cell, Divergence, Meeting, Operation, Payload};
use super::{Mask, ShapeError, Width, check_threads};
use crate::sync::Call;
use std::sync::Arc;
use std::{fmt, mem, vec};

/// The lanes of a workgroup, to be handed out one to a thread. Thread `i` is lane `i % width` of
/// wave `i / width`, and each wave has a broadcast cell of its own.
///
/// ```
/// use wavequeue::wave::{Width, Workgroup};
///
/// std::thread::scope(|s| {
///     for mut lane in Workgroup::new(6, Width::new(4).unwrap()).unwrap() {
///         s.spawn(move || {
///             let (mask, thread) = (lane.wave_mask(), lane.thread() as u64);
///             let leader = lane.broadcast(mask, || thread);
///             assert_eq!(leader, thread / 4 * 4);
///         });
///     }
/// });
/// ```
#[derive(Debug)]
#[must_use]
pub struct Workgroup(vec::IntoIter<Lane>);

impl Workgroup {
    /// A workgroup of `threads`, in waves of `width`. The last wave may be partial.
    ///
    /// # Errors
    /// Unless `threads` is from 1 to 1,024.
    pub fn new(threads: usize, width: Width) -> Result<Self, ShapeError> {
        check_threads(threads)?;
        let lanes = width.waves(threads).enumerate().flat_map(|(wave, wave_mask)| {
            let cell = Arc::new(Cell::new(wave_mask.count()));
            wave_mask.lanes().map(move |id| Lane {
                cell: Arc::clone(&cell),
                wave_mask,
                width,
                wave,
                id,
                has_left: false,
            })
        });
        Ok(Self(lanes.collect::<Vec<_>>().into_iter()))
    }
}

impl Iterator for Workgroup {
    type Item = Lane;

    fn next(&mut self) -> Option<Lane> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Workgroup {}

/// One thread's place in a [`Workgroup`].
///
/// Like CUDA's `_sync` calls, each collective call takes the mask of the lanes that make it, and
/// returns when all of them have come. Lanes outside the mask are free to do something else.
pub struct Lane {
    cell: Arc<Cell>,
    wave_mask: Mask,
    width: Width,
    wave: usize,
    id: usize,
    has_left: bool,
}

impl Lane {
    /// This lane's number in its wave.
    #[must_use]
    pub fn id(&self) -> usize {
        self.id
    }

    /// Its wave's number in the workgroup.
    #[must_use]
    pub fn wave(&self) -> usize {
        self.wave
    }

    /// Its thread's number in the workgroup.
    #[must_use]
    pub fn thread(&self) -> usize {
        self.wave * self.width.get() + self.id
    }

    /// All the lanes that its wave has.
    pub fn wave_mask(&self) -> Mask {
        self.wave_mask
    }

    /// Returns those lanes of `mask` that voted yes.
    ///
    /// # Panics
    /// If `mask` lacks this lane or has lanes that the wave lacks. It also panics, rather than
    /// wait for ever, if a lane in `mask` has been dropped or is in a different call with the same leader.
    #[cfg_attr(loom, track_caller)]
    pub fn ballot(&mut self, mask: Mask, vote: bool) -> Mask {
        let _call = Call::begin("ballot");
        let payload = self.meet(Meeting { mask, operation: Operation::Ballot }, vote, |votes| {
            Ok([votes.bits(), 0])
        });
        Mask::from_bits(first_word(payload))
    }

    /// Elects the lowest lane of `mask`, which alone calls `value`, and returns that to them all.
    /// What each lane did before the call is visible to every other after it.
    ///
    /// # Panics
    /// As [`ballot`](Self::ballot) does.
    #[cfg_attr(loom, track_caller)]
    pub fn broadcast(&mut self, mask: Mask, value: impl FnOnce() -> u64) -> u64 {
        let _call = Call::begin("broadcast");
        first_word(self.elect(mask, Operation::Broadcast, || Ok([value(), 0])))
    }

    /// Waits for all of `mask`, has the leader `act`, and broadcasts the result.
    pub(crate) fn elect(
        &mut self,
        mask: Mask,
        operation: Operation,
        act: impl FnOnce() -> Payload,
    ) -> Payload {
        self.meet(Meeting { mask, operation }, false, |_| act())
    }

    fn meet(&mut self, meeting: Meeting, vote: bool, act: impl FnOnce(Mask) -> Payload) -> Payload {
        // Whatever goes wrong, the others must not be left waiting for this lane.
        struct LeaveOnPanic<'a>(&'a mut Lane);

        impl Drop for LeaveOnPanic<'_> {
            fn drop(&mut self) {
                self.0.leave();
            }
        }

        let guard = LeaveOnPanic(self);
        let payload = guard
            .0
            .try_meet(meeting, vote, act)
            .unwrap_or_else(|divergence| panic!("{divergence}"));
        mem::forget(guard);
        payload
    }

    fn try_meet(
        &self,
        meeting: Meeting,
        vote: bool,
        act: impl FnOnce(Mask) -> Payload,
    ) -> Result<Payload, Divergence> {
        let (mask, me) = (meeting.mask, Mask::only(self.id));
        assert!(mask.contains(self.id), "lane {} is not in the mask {mask:?}", self.id);
        assert!(mask & self.wave_mask == mask, "the mask {mask:?} has lanes that the wave lacks");
        if self.has_left {
            return Err(Divergence::Left(self.id));
        }
        if meeting.leader() != self.id {
            return self.cell.attend(self.id, meeting, vote);
        }
        let own_vote = if vote { me } else { Mask::NONE };
        if mask == me {
            return Ok(act(own_vote));
        }
        let payload = act(self.cell.gather(meeting)? | own_vote);
        self.cell.post(meeting, payload);
        Ok(payload)
    }

    fn leave(&mut self) {
        if !mem::replace(&mut self.has_left, true) {
            self.cell.leave(self.id);
        }
    }
}

fn first_word(payload: Payload) -> u64 {
    payload.expect("only a queue or a pool refuses")[0]
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.leave();
    }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane").field("wave", &self.wave).field("id", &self.id).finish()
    }
}
