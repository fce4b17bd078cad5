//! Messages that a consumer is reading.
//!
//! Invariant: a batch holds the consumers' end, and its frames are the first in the queue.

use super::frames::{self, Frames, Span, Word};
use crate::error::Refusal;
use crate::queue::{Access, Position, Reservation};
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::thread::panicking;
use std::{fmt, iter, ptr};

/// Messages read with one reservation. Dropping the batch frees their room and makes them count as
/// handled. Other consumers wait until then, so a thread that reads again first waits for itself.
///
/// If a thread panics or a process dies holding a batch, the next consumer gets its messages.
#[must_use = "dropping a batch discards its messages"]
pub struct Batch<'a> {
    /// A pointer, since a reference would have to stay good until `drop` has returned.
    lent: *const [Word],
    /// What `lent` points to, unless the messages are read in place.
    _copy: Vec<Word>,
    span: Span,
    reservation: Reservation<'a>,
    /// Whether the thread was already unwinding when it took the batch.
    was_panicking: bool,
}

// SAFETY: `lent` stands for a shared reference to plain data.
unsafe impl Send for Batch<'_> {}
// SAFETY: as above.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// # Safety
    /// `reservation` holds the consumers' end of the ring that `frames` belongs to.
    #[inline]
    pub(super) unsafe fn new(
        frames: &'a Frames,
        mut reservation: Reservation<'a>,
        access: Access,
        most: usize,
    ) -> Result<Self, Refusal> {
        let run = reservation.widen();
        // SAFETY: the run is reserved.
        let span = unsafe { frames.scan(run.slot, run.len, most) }?;
        let (mut lent, mut copy) = (frames.to_read(run.slot, span.words), Vec::new());
        if access == Access::Copy {
            copy.reserve_exact(lent.len());
            // SAFETY: the words are reserved and initialised, and the copy has room for them.
            unsafe {
                ptr::copy_nonoverlapping(lent.cast(), copy.as_mut_ptr(), lent.len());
                copy.set_len(lent.len());
            }
            lent = ptr::slice_from_raw_parts(copy.as_ptr(), copy.len());
        }
        Ok(Self { lent, _copy: copy, span, reservation, was_panicking: panicking() })
    }

    #[inline]
    fn frames(&self) -> &[Word] {
        // SAFETY: they are the batch's own copy, or reserved slots that nobody writes.
        unsafe { &(&*self.lent)[..self.span.words] }
    }

    /// The messages in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.frames();
        iter::from_fn(move || {
            let bytes;
            (bytes, rest) = frames::split_first(rest)?;
            Some(bytes)
        })
    }

    /// The number of messages.
    #[must_use]
    pub fn len(&self) -> usize {
        self.span.messages
    }

    /// Whether the batch has been truncated to nothing.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the last message.
    #[must_use]
    pub fn position(&self) -> Position {
        self.reservation.run().start.after(self.span.words)
    }

    /// Keeps the first `len` messages, and leaves the rest in the queue for the next call.
    pub fn truncate(&mut self, len: usize) {
        if len < self.len() {
            let words = self.iter().take(len).map(|bytes| frames::frame_words(bytes.len())).sum();
            self.span = Span { messages: len, words };
        }
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.was_panicking || !panicking() {
            _ = self.reservation.publish(self.span.words);
        }
    }
}

// The next consumer gets the messages after a panic, and they cannot be changed.
impl UnwindSafe for Batch<'_> {}
impl RefUnwindSafe for Batch<'_> {}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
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
    batch: Batch<'a>,
    len: usize,
}

impl<'a> Message<'a> {
    /// Fails if a peer has changed the length since the batch was scanned.
    #[inline]
    pub(super) fn new(mut batch: Batch<'a>) -> Result<Self, Refusal> {
        if let Some((bytes, [])) = frames::split_first(batch.frames()) {
            return Ok(Self { len: bytes.len(), batch });
        }
        batch.truncate(0);
        Err(Refusal::Damaged)
    }

    /// The position that its push returned.
    #[must_use]
    pub fn position(&self) -> Position {
        self.batch.position()
    }

    /// Leaves the message in the queue, for the next call.
    pub fn keep(mut self) {
        self.batch.truncate(0);
    }
}

impl Deref for Message<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.batch.frames()[1..])[..self.len]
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
