//! The end that messages go in at.
//!
//! Invariant: a call reserves exactly the slots of its frames, and publishes them all or none.

use super::draft::Draft;
use super::error::Error;
use super::frames::{Frames, WORD};
use super::pace;
use super::wave::{Lanes, Wave};
use crate::error::Refusal;
use crate::queue::{self, Reservation};
use crate::ring::{Demand, Position, Run, Side, Slots};
use crate::sync::{Call, WaitLimit};
use crate::wait::{AsProducer, Look, Observer, Source};
use crate::wave::Mask;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

/// The end of a message queue that messages go in at. Clone it, or share it by reference.
///
/// Its calls wait and fail as [`crate::Producer`]'s do. A message that is longer than
/// [`max_len`](Self::max_len) is refused at once. Short messages do not starve a long one that a
/// thread waits to send.
///
/// A [`Position`] counts the words of 8 bytes that have gone in, so it grows by more than one for a
/// message. To a [`Select`](crate::Select), the handle is ready when there is room for the last call
/// that it refused as `Full`, and before that for an empty message.
pub struct Producer {
    pub(super) ring: queue::Producer<()>,
    pub(super) frames: Frames,
    /// The slots that the last call to find the queue full needed.
    wanted: Arc<AtomicUsize>,
}

impl Producer {
    /// # Safety
    /// `frames` is the array of this ring and of no other, and the ring keeps its memory.
    pub(crate) unsafe fn new(ring: queue::Producer<()>, frames: Frames) -> Self {
        Self { ring, frames, wanted: Arc::new(AtomicUsize::new(1)) }
    }

    /// Copies one message in, waiting for room.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn push(&self, bytes: &[u8]) -> Result<Position, Error> {
        let _call = Call::begin("push");
        self.push_within(bytes, WaitLimit::Forever)
    }

    /// Like [`push`](Self::push), without waiting.
    #[inline]
    pub fn try_push(&self, bytes: &[u8]) -> Result<Position, Error> {
        self.push_within(bytes, WaitLimit::Try)
    }

    /// Like [`push`](Self::push), waiting for `timeout` at most.
    pub fn push_timeout(&self, bytes: &[u8], timeout: Duration) -> Result<Position, Error> {
        self.push_within(bytes, WaitLimit::For(timeout))
    }

    /// Like [`push`](Self::push), as a future. If it is dropped before it completes, nothing has been
    /// sent.
    pub async fn push_async(&self, bytes: &[u8]) -> Result<Position, Error> {
        let room = room(self.frames.room_for(bytes.len())?);
        // SAFETY: the demand is for this message.
        let mover = unsafe { self.mover(bytes) };
        Ok(self.ring.0.transfer_async(room, mover).await?.last_position())
    }

    /// Sends `messages[lane]` for each active lane, with one reservation: in lane order, with no other
    /// message between them, all or nothing. Returns the position of the last.
    ///
    /// A wave that is larger than the queue is refused at once.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn push_wave(&self, mask: Mask, messages: &[impl AsRef<[u8]>]) -> Result<Position, Error> {
        let _call = Call::begin("push_wave");
        self.push_wave_within(mask, messages, WaitLimit::Forever)
    }

    /// Like [`push_wave`](Self::push_wave), without waiting.
    #[inline]
    pub fn try_push_wave(
        &self,
        mask: Mask,
        messages: &[impl AsRef<[u8]>],
    ) -> Result<Position, Error> {
        self.push_wave_within(mask, messages, WaitLimit::Try)
    }

    /// Like [`push_wave`](Self::push_wave), waiting for `timeout` at most.
    pub fn push_wave_timeout(
        &self,
        mask: Mask,
        messages: &[impl AsRef<[u8]>],
        timeout: Duration,
    ) -> Result<Position, Error> {
        self.push_wave_within(mask, messages, WaitLimit::For(timeout))
    }

    /// Like [`push_wave`](Self::push_wave), as a future. If it is dropped before it completes, nothing
    /// has been sent.
    pub async fn push_wave_async(
        &self,
        mask: Mask,
        messages: &[impl AsRef<[u8]>],
    ) -> Result<Position, Error> {
        let mut lanes = Lanes::new();
        let Some(wave) = Wave::gather(&self.frames, mask, messages, &mut lanes)? else {
            return Ok(Position::default());
        };
        // SAFETY: the run has the slots that the wave takes.
        let mover = move |_: &Slots<()>, run: Run| unsafe { wave.put(run.slot) };
        Ok(self.ring.0.transfer_async(room(wave.words()), mover).await?.last_position())
    }

    #[inline(always)]
    fn push_wave_within(
        &self,
        mask: Mask,
        messages: &[impl AsRef<[u8]>],
        limit: WaitLimit,
    ) -> Result<Position, Error> {
        let mut lanes = Lanes::new();
        let Some(wave) = Wave::gather(&self.frames, mask, messages, &mut lanes)? else {
            return Ok(Position::default());
        };
        // SAFETY: the run has the slots that the wave takes.
        self.send(wave.words(), limit, move |_, run| unsafe { wave.put(run.slot) })
    }

    #[inline(always)]
    fn push_within(&self, bytes: &[u8], limit: WaitLimit) -> Result<Position, Error> {
        // SAFETY: the demand is for this message.
        self.send(self.frames.room_for(bytes.len())?, limit, unsafe { self.mover(bytes) })
    }

    #[inline(always)]
    pub(super) fn send(
        &self,
        words: usize,
        limit: WaitLimit,
        mut mover: impl FnMut(&Slots<()>, Run),
    ) -> Result<Position, Error> {
        let run = self.ring.0.transfer(
            room(words),
            limit,
            #[inline(always)]
            move |slots, run| {
                // SAFETY: a mover runs with its run reserved.
                unsafe { self.fetch_ahead(run) };
                mover(slots, run);
            },
        );
        run.map(Run::last_position).map_err(|refusal| self.refused(room(words), refusal))
    }

    /// # Safety
    /// The mover is given only a reserved run of the room that `bytes` takes.
    #[inline(always)]
    unsafe fn mover(&self, bytes: &[u8]) -> impl FnMut(&Slots<()>, Run) {
        // SAFETY: promised by the caller.
        move |_, run| _ = unsafe { self.frames.put(run.slot, bytes) }
    }

    /// Reserves room for a message of `len` bytes, waiting for it, for the caller to write.
    #[inline(always)]
    #[cfg_attr(loom, track_caller)]
    pub fn write(&self, len: usize) -> Result<Draft<'_>, Error> {
        let _call = Call::begin("write");
        self.write_within(len, WaitLimit::Forever)
    }

    /// Like [`write`](Self::write), without waiting.
    #[inline(always)]
    pub fn try_write(&self, len: usize) -> Result<Draft<'_>, Error> {
        self.write_within(len, WaitLimit::Try)
    }

    /// Like [`write`](Self::write), waiting for `timeout` at most.
    pub fn write_timeout(&self, len: usize, timeout: Duration) -> Result<Draft<'_>, Error> {
        self.write_within(len, WaitLimit::For(timeout))
    }

    /// Like [`write`](Self::write), as a future that waits as [`push_async`](Self::push_async) does.
    pub async fn write_async(&self, len: usize) -> Result<Draft<'_>, Error> {
        let reservation = self.ring.0.claim_async(room(self.frames.room_for(len)?)).await?;
        Ok(self.draft(reservation, len))
    }

    #[inline(always)]
    fn write_within(&self, len: usize, limit: WaitLimit) -> Result<Draft<'_>, Error> {
        let room = room(self.frames.room_for(len)?);
        let reservation = self.ring.0.claim(room, limit);
        Ok(self.draft(reservation.map_err(|refusal| self.refused(room, refusal))?, len))
    }

    #[inline(always)]
    fn draft<'a>(&'a self, reservation: Reservation<'a>, len: usize) -> Draft<'a> {
        // SAFETY: both callers reserve the room for `len` at the producers' end of this ring.
        unsafe {
            self.fetch_ahead(reservation.run());
            Draft::new(&self.frames, reservation, self.ring.0.access, len)
        }
    }

    /// # Safety
    /// `run` is reserved at this end.
    #[inline(always)]
    unsafe fn fetch_ahead(&self, run: Run) {
        // SAFETY: promised by the caller, who also has the spare slots.
        unsafe { pace::before_write(&self.frames, run, || self.ring.0.spare(Side::Producer, run)) }
    }

    #[cold]
    pub(super) fn refused(&self, room: Demand, refusal: Refusal) -> Error {
        // A select that sleeps for a longer message would not be woken for this one.
        if refusal == Refusal::Full && self.wanted.swap(room.least, Relaxed) > room.least {
            self.ring.0.core.wake_selects(Side::Producer);
        }
        refusal.into()
    }

    /// Whether the message at `position` has been read and dropped. If so, all that its consumer did
    /// until then is visible to the caller.
    #[must_use]
    pub fn is_handled(&self, position: Position) -> bool {
        self.ring.is_handled(position)
    }

    /// Waits until [`is_handled`](Self::is_handled), as [`crate::Producer::wait_handled`] does.
    #[cfg_attr(loom, track_caller)]
    pub fn wait_handled(&self, position: Position) -> Result<(), Refusal> {
        let _call = Call::begin("wait_handled");
        self.ring.wait_handled(position)
    }

    /// Like [`wait_handled`](Self::wait_handled), waiting for `timeout` at most.
    pub fn wait_handled_timeout(
        &self,
        position: Position,
        timeout: Duration,
    ) -> Result<(), Refusal> {
        self.ring.wait_handled_timeout(position, timeout)
    }

    /// Like [`wait_handled`](Self::wait_handled), as a future. Dropping it changes nothing.
    pub async fn wait_handled_async(&self, position: Position) -> Result<(), Refusal> {
        self.ring.wait_handled_async(position).await
    }

    /// Whether every message sent so far, by any producer, is handled.
    #[must_use]
    pub fn is_quiet(&self) -> bool {
        self.ring.is_quiet()
    }

    /// Waits until every message sent so far, by any producer, is handled.
    #[cfg_attr(loom, track_caller)]
    pub fn quiet(&self) -> Result<(), Refusal> {
        let _call = Call::begin("quiet");
        self.ring.quiet()
    }

    /// Like [`quiet`](Self::quiet), waiting for `timeout` at most.
    pub fn quiet_timeout(&self, timeout: Duration) -> Result<(), Refusal> {
        self.ring.quiet_timeout(timeout)
    }

    /// Like [`quiet`](Self::quiet), as a future. Dropping it changes nothing.
    pub async fn quiet_async(&self) -> Result<(), Refusal> {
        self.ring.quiet_async().await
    }

    super::common::common_methods!();
}

#[inline(always)]
fn room(slots: usize) -> Demand {
    Demand::exactly(Side::Producer, slots)
}

/// A producer as a select sees it.
struct Room {
    observer: Observer,
    wanted: Arc<AtomicUsize>,
}

impl Source for Room {
    fn is_ready(&self, look: Look) -> bool {
        self.observer.is_ready_for(self.wanted.load(Relaxed), look)
    }

    fn observe(&mut self, waker: &Waker) -> Result<bool, Refusal> {
        let wanted = self.wanted.load(Relaxed);
        Ok(self.observer.observe_for(wanted, waker)? && self.wanted.load(Relaxed) == wanted)
    }
}

impl AsProducer for Producer {
    fn source(&self) -> Box<dyn Source> {
        Box::new(Room { observer: self.ring.0.observer(), wanted: Arc::clone(&self.wanted) })
    }
}

// A panic leaves the queue with whole messages, and its ends unlocked.
impl UnwindSafe for Producer {}
impl RefUnwindSafe for Producer {}

impl Clone for Producer {
    fn clone(&self) -> Self {
        // SAFETY: as for this handle.
        unsafe { Self::new(self.ring.clone(), self.frames.clone()) }
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ring.0.describe("message::Producer", WORD, f)
    }
}
