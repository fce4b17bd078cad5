//! Calls for the C and Python packages. None of them is part of the crate's API.
//!
//! They reach a message where it lies, through a raw pointer, so they need neither a private copy nor
//! trust in other processes. A `timeout` of `None` gives the `try_` form.
//!
//! Invariant: a call that only copies bytes does not claim its end, so it makes no `try_` call `Busy`.

use super::consumer::{A_MESSAGE, Consumer};
use super::error::Error;
use super::frames::{Word, frame_words};
use super::producer::Producer;
use crate::error::Refusal;
use crate::queue::Access;
use crate::ring::{Demand, Position, Side};
use crate::sync::WaitLimit;
use std::ptr;
use std::time::Duration;

fn limit(timeout: Option<Duration>) -> WaitLimit {
    timeout.map_or(WaitLimit::Try, WaitLimit::For)
}

#[doc(hidden)]
impl Consumer {
    /// Shows the next message to `copy`, which must not wait. The message is popped if `copy` returns
    /// true, and otherwise stays in the queue.
    pub fn pop_with(
        &self,
        timeout: Option<Duration>,
        copy: impl FnOnce(*const [u8]) -> bool,
    ) -> Result<(), Refusal> {
        let mut reservation = self.ring.0.reserve(A_MESSAGE, limit(timeout))?;
        let run = reservation.widen();
        // SAFETY: the run is reserved.
        let len = unsafe { self.frames.len_at(run.slot, run.len) }.ok_or(Refusal::Damaged)?;
        let frame = self.frames.to_read(run.slot, frame_words(len)).cast::<Word>();
        let is_taken = copy(ptr::slice_from_raw_parts(frame.wrapping_add(1).cast(), len));
        if is_taken { reservation.publish(frame_words(len)) } else { Ok(()) }
    }
}

#[doc(hidden)]
impl Producer {
    /// Sends `head` and then `body` as one message.
    ///
    /// # Safety
    /// `body` can be read throughout the call.
    pub unsafe fn push_joined(
        &self,
        head: &[u8],
        body: *const [u8],
        timeout: Option<Duration>,
    ) -> Result<Position, Error> {
        let len = head.len() + body.len();
        let words = self.frames.room_for(len)?;
        // SAFETY: the run is reserved, and has room for the length and both parts.
        self.send(words, limit(timeout), |_, run| unsafe {
            let frame = self.frames.to_write(run.slot, words).cast::<Word>();
            frame.write(Word::of_len(len));
            let bytes = frame.add(1).cast::<u8>();
            bytes.copy_from_nonoverlapping(head.as_ptr(), head.len());
            bytes.add(head.len()).copy_from_nonoverlapping(body.cast(), body.len());
        })
    }

    /// Reserves `most` bytes, which are zeroes unless peers are trusted, for `fill` to write. It returns
    /// how many to send. If that is more than `most`, nothing is sent and the result is `None`.
    pub fn write_with(
        &self,
        most: usize,
        timeout: Option<Duration>,
        fill: impl FnOnce(*mut u8) -> usize,
    ) -> Result<Option<Position>, Error> {
        let room = Demand::exactly(Side::Producer, self.frames.room_for(most)?);
        let reservation = self.ring.0.claim(room, limit(timeout));
        let mut reservation = reservation.map_err(|refusal| self.refused(room, refusal))?;
        let run = reservation.run();
        let frame = self.frames.to_write(run.slot, frame_words(most)).cast::<Word>();
        let bytes = frame.wrapping_add(1).cast::<u8>();
        if self.ring.0.access != Access::Trusted {
            // SAFETY: the frame is reserved, and has this many bytes after its length.
            unsafe { bytes.write_bytes(0, most) };
        }
        let len = fill(bytes);
        if len > most {
            return Ok(None);
        } else if !reservation.is_inherited() {
            // SAFETY: the frame is reserved.
            unsafe { frame.write(Word::of_len(len)) };
        }
        reservation.publish(frame_words(len))?;
        Ok(Some(run.start.after(frame_words(len))))
    }
}
