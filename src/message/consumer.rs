//! The end that messages come out at.
//!
//! Invariant: only whole frames are published, so one available slot means a whole message.

use super::batch::{Batch, Message};
use super::frames::{Frames, WORD};
use crate::error::Refusal;
use crate::queue::{self, Reservation};
use crate::ring::{Demand, Side};
use crate::sync::{Call, WaitLimit};
use crate::wait::{AsConsumer, Source};
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

pub(super) const A_MESSAGE: Demand = Demand { side: Side::Consumer, least: 1, most: 1 };

/// The end of a message queue that messages come out at. Clone it, or share it by reference.
///
/// Its calls wait and fail as [`crate::Consumer`]'s do. A length that another process has spoiled
/// gives [`Refusal::Damaged`], after the messages before it.
#[derive(Clone)]
pub struct Consumer {
    pub(super) ring: queue::Consumer<()>,
    pub(super) frames: Frames,
}

impl Consumer {
    /// # Safety
    /// `frames` is the array of this ring and of no other, and the ring keeps its memory.
    pub(crate) unsafe fn new(ring: queue::Consumer<()>, frames: Frames) -> Self {
        Self { ring, frames }
    }

    /// Lends the next message, waiting for it. It counts as handled when it is dropped, and other
    /// consumers wait until then.
    #[inline(always)]
    #[cfg_attr(loom, track_caller)]
    pub fn read(&self) -> Result<Message<'_>, Refusal> {
        let _call = Call::begin("read");
        self.message_within(WaitLimit::Forever)
    }

    /// Like [`read`](Self::read), without waiting.
    #[inline(always)]
    pub fn try_read(&self) -> Result<Message<'_>, Refusal> {
        self.message_within(WaitLimit::Try)
    }

    /// Like [`read`](Self::read), waiting for `timeout` at most.
    pub fn read_timeout(&self, timeout: Duration) -> Result<Message<'_>, Refusal> {
        self.message_within(WaitLimit::For(timeout))
    }

    /// Like [`read`](Self::read), as a future. If it is dropped before it completes, nothing has been
    /// read.
    pub async fn read_async(&self) -> Result<Message<'_>, Refusal> {
        self.message(self.ring.0.claim_async(A_MESSAGE).await?)
    }

    #[inline(always)]
    fn message_within(&self, limit: WaitLimit) -> Result<Message<'_>, Refusal> {
        self.message(self.ring.0.claim(A_MESSAGE, limit)?)
    }

    #[inline(always)]
    fn message<'a>(&'a self, reservation: Reservation<'a>) -> Result<Message<'a>, Refusal> {
        // SAFETY: every caller reserves at the consumers' end of this ring.
        unsafe { Message::new(&self.frames, reservation, self.ring.0.access) }
    }

    /// Lends up to `most` messages with one reservation, waiting for at least one. It may leave some
    /// that have arrived for the next call.
    ///
    /// # Panics
    /// If `most` is zero.
    ///
    /// ```
    /// use wavequeue::Mask;
    ///
    /// let (tx, rx) = wavequeue::message::bounded(4096);
    /// tx.push_wave(Mask::from_bits(0b101), &["put", "idle", "fetch-add"])?;
    /// assert!(rx.read_batch(64)?.iter().eq([&b"put"[..], b"fetch-add"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn read_batch(&self, most: usize) -> Result<Batch<'_>, Refusal> {
        let _call = Call::begin("read_batch");
        self.batch_within(most, WaitLimit::Forever)
    }

    /// Like [`read_batch`](Self::read_batch), without waiting.
    #[inline]
    pub fn try_read_batch(&self, most: usize) -> Result<Batch<'_>, Refusal> {
        self.batch_within(most, WaitLimit::Try)
    }

    /// Like [`read_batch`](Self::read_batch), waiting for `timeout` at most.
    pub fn read_batch_timeout(&self, most: usize, timeout: Duration) -> Result<Batch<'_>, Refusal> {
        self.batch_within(most, WaitLimit::For(timeout))
    }

    /// Like [`read_batch`](Self::read_batch), as a future. If it is dropped before it completes, nothing
    /// has been read.
    pub async fn read_batch_async(&self, most: usize) -> Result<Batch<'_>, Refusal> {
        let reservation = self.ring.0.claim_async(self.ring.batch_of(most)).await?;
        // SAFETY: it is at the consumers' end of this ring.
        unsafe { Batch::new(&self.frames, reservation, self.ring.0.access, most) }
    }

    #[inline(always)]
    fn batch_within(&self, most: usize, limit: WaitLimit) -> Result<Batch<'_>, Refusal> {
        let reservation = self.ring.0.claim(self.ring.batch_of(most), limit)?;
        // SAFETY: it is at the consumers' end of this ring.
        unsafe { Batch::new(&self.frames, reservation, self.ring.0.access, most) }
    }

    super::common::common_methods!();
}

/// Yields a copy of each message. It ends, panics and waits as [`crate::Consumer`]'s `Stream` does.
#[cfg(feature = "stream")]
impl futures_core::Stream for Consumer {
    type Item = Vec<u8>;

    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<Vec<u8>>> {
        let this = self.get_mut();
        let hold =
            std::task::ready!(this.ring.0.poll_next(crate::ring::Flags::CLAIMED, context.waker()));
        let message = hold.and_then(|hold| this.message(Reservation::new(&this.ring.0.core, hold)));
        queue::next_item(message.map(|message| message.to_vec())).into()
    }
}

impl AsConsumer for Consumer {
    fn source(&self) -> Box<dyn Source> {
        self.ring.source()
    }
}

// A panic leaves the queue with whole messages, and its ends unlocked.
impl UnwindSafe for Consumer {}
impl RefUnwindSafe for Consumer {}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ring.0.describe("message::Consumer", WORD, f)
    }
}
