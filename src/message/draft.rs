//! A message that a producer is writing.
//!
//! Invariant: a draft holds the producers' end, with room for its frame. Its length is written last.

use super::frames::{Frames, Word, frame_words};
use crate::error::PushError;
use crate::queue::{Access, Reservation};
use crate::ring::Position;
use bytemuck::Zeroable;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};

/// Room for one message, which is written as a `[u8]`. At first its bytes are zeroes, except in a segment
/// whose peers are trusted, where they are left from earlier messages. [`commit`](Self::commit) sends
/// it. Dropping it, as a panic does, sends nothing.
///
/// Other producers wait until then, and their `try_` calls report
/// [`Busy`](crate::Refusal::Busy). So a thread that holds a draft and pushes to the same queue waits
/// for itself.
#[must_use = "a draft sends nothing until it is committed"]
pub struct Draft<'a> {
    frames: &'a Frames,
    reservation: Reservation<'a>,
    /// The message's words, unless it is written in place.
    copy: Option<Box<[Word]>>,
    len: usize,
}

impl<'a> Draft<'a> {
    /// # Safety
    /// `reservation` holds the producers' end of the ring that `frames` belongs to, with the slots that
    /// [`Frames::room_for`] gives for `len`.
    #[inline(always)]
    pub(super) unsafe fn new(
        frames: &'a Frames,
        reservation: Reservation<'a>,
        access: Access,
        len: usize,
    ) -> Self {
        let copy =
            (access == Access::Copy).then(|| vec![Word::zeroed(); frame_words(len) - 1].into());
        if access == Access::InPlace {
            let words = frame_words(len);
            // SAFETY: the frame is reserved.
            unsafe {
                frames.to_write(reservation.run().slot, words).cast::<Word>().write_bytes(0, words)
            };
        }
        Self { frames, reservation, copy, len }
    }

    /// Keeps the first `len` bytes, for a message that turns out shorter than was reserved.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Sends the message, and returns its position.
    ///
    /// If the queue has been closed meanwhile, the error holds the bytes, and allocates to do so.
    #[inline(always)]
    pub fn commit(self) -> Result<Position, PushError<Vec<u8>>> {
        let Self { frames, mut reservation, copy, len } = self;
        let (run, words) = (reservation.run(), frame_words(len));
        if !reservation.is_inherited() {
            // SAFETY: the frame is reserved.
            unsafe {
                match &copy {
                    Some(copy) => _ = frames.put(run.slot, &bytemuck::cast_slice(copy)[..len]),
                    None => frames.to_write(run.slot, 1).cast::<Word>().write(Word::of_len(len)),
                }
            }
        }
        let Err(refusal) = reservation.publish(words) else { return Ok(run.start.after(words)) };
        // SAFETY: the frame was not published, and no producer locks a closed end.
        let in_place = || unsafe { &(&*frames.to_read(run.slot, words))[1..] };
        let bytes: &[u8] = bytemuck::cast_slice(copy.as_deref().unwrap_or_else(in_place));
        Err(PushError::new(refusal, bytes[..len].to_vec()))
    }

    #[inline(always)]
    fn in_place(&self) -> *mut [Word] {
        self.frames.to_write(self.reservation.run().slot, frame_words(self.len))
    }
}

impl Deref for Draft<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the frame is reserved and initialised, and only this draft reaches it.
        let words = self.copy.as_deref().unwrap_or_else(|| unsafe { &(&*self.in_place())[1..] });
        &bytemuck::cast_slice(words)[..self.len]
    }
}

impl DerefMut for Draft<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        let frame = self.in_place();
        // SAFETY: as in `deref`.
        let words = self.copy.as_deref_mut().unwrap_or_else(|| unsafe { &mut (&mut *frame)[1..] });
        &mut bytemuck::cast_slice_mut(words)[..self.len]
    }
}

// A panic sends nothing.
impl UnwindSafe for Draft<'_> {}
impl RefUnwindSafe for Draft<'_> {}

impl fmt::Debug for Draft<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("len", &self.len).finish_non_exhaustive()
    }
}
