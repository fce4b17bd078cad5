//! Messages that a consumer is reading.
//!
//! Invariant: each is a view of [`Held`] frames, and reads nothing outside them.

use super::frames::{self, Frames};
use super::held::Held;
use crate::error::Refusal;
use crate::queue::{Access, Progress, Reservation};
use crate::ring::Position;
use std::fmt;
use std::ops::Deref;

/// Messages read with one reservation. Dropping the batch frees their room and makes them count as
/// handled. Other consumers wait until then, so a thread that reads again first waits for itself.
///
/// If a loop over the batch ends early, only the messages that it was given count as handled, and the
/// rest stay in the queue. If a thread panics or a process dies holding a batch, all its messages stay.
#[must_use = "dropping a batch discards its messages"]
pub struct Batch<'a> {
    held: Held<'a>,
    len: usize,
    /// The length of every message, if they have one.
    common_len: Option<usize>,
    progress: Progress,
}

impl<'a> Batch<'a> {
    /// # Safety
    /// `reservation` holds the consumers' end of the ring that `frames` belongs to.
    #[inline(always)]
    pub(super) unsafe fn new(
        frames: &'a Frames,
        mut reservation: Reservation<'a>,
        access: Access,
        most: usize,
    ) -> Result<Self, Refusal> {
        let run = reservation.widen();
        // SAFETY: the run is reserved.
        unsafe {
            let span = frames.scan(run.slot, run.len, most)?;
            Ok(Self {
                held: Held::new(frames, reservation, access, span.words),
                len: span.messages,
                common_len: span.common_len,
                progress: Progress::default(),
            })
        }
    }

    /// The messages in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.progress.follow(self.messages(), self.len)
    }

    #[inline]
    fn messages(&self) -> impl Iterator<Item = &[u8]> + Clone {
        frames::messages(self.held.words(), self.common_len)
    }

    /// The number of messages.
    #[must_use]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the batch has been truncated to nothing.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the last message.
    #[must_use]
    pub fn position(&self) -> Position {
        self.held.loan.position()
    }

    /// Keeps the first `len` messages, and leaves the rest in the queue for the next call.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        if len < self.len() {
            let words =
                self.messages().take(len).map(|bytes| frames::frame_words(bytes.len())).sum();
            self.held.loan.truncate(words);
            self.len = len;
        }
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        let reached = self.progress.reached();
        self.truncate(reached);
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.messages()).finish()
    }
}

/// One message, which is read as a `[u8]`. It is a [`Batch`] of one, and other consumers wait for it
/// in the same way.
///
/// Its bytes cannot be read after it is dropped:
///
/// ```compile_fail,E0505
/// # let (tx, rx) = wavequeue::message::bounded(64);
/// let message = rx.read().unwrap();
/// let bytes: &[u8] = &message;
/// drop(message);
/// println!("{bytes:?}");
/// ```
#[must_use = "dropping a message discards it"]
pub struct Message<'a> {
    held: Held<'a>,
    len: usize,
}

impl<'a> Message<'a> {
    /// # Safety
    /// As for [`Batch::new`].
    #[inline(always)]
    pub(super) unsafe fn new(
        frames: &'a Frames,
        mut reservation: Reservation<'a>,
        access: Access,
    ) -> Result<Self, Refusal> {
        let run = reservation.widen();
        // SAFETY: the run is reserved.
        unsafe {
            let len = frames.len_at(run.slot, run.len).ok_or(Refusal::Damaged)?;
            Ok(Self { held: Held::new(frames, reservation, access, frames::frame_words(len)), len })
        }
    }

    /// The position that its push returned.
    #[must_use]
    pub fn position(&self) -> Position {
        self.held.loan.position()
    }

    /// Leaves the message in the queue, for the next call.
    pub fn keep(mut self) {
        self.held.loan.truncate(0);
    }
}

impl Deref for Message<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.held.words()[1..])[..self.len]
    }
}

impl AsRef<[u8]> for Message<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
