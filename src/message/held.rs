//! The frames that a consumer holds, which a message and a batch are views of.
//!
//! Invariant: they are the first frames in the queue, and the consumers' end is locked until they are
//! dropped.

use super::frames::{self, Frames, Word};
use super::pace;
use crate::queue::{Access, Loan, Reservation};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::slice;

/// Dropping it frees the frames' room, unless a panic is the cause.
pub(super) struct Held<'a> {
    /// A pointer, since a reference would have to stay good until `drop` has returned.
    words: *const Word,
    /// What `words` points to, unless the frames are read in place.
    _copy: Vec<Word>,
    pub(super) loan: Loan<Reservation<'a>>,
}

// SAFETY: `words` stands for a shared reference to plain data.
unsafe impl Send for Held<'_> {}
// SAFETY: as above.
unsafe impl Sync for Held<'_> {}

impl<'a> Held<'a> {
    /// # Safety
    /// `reservation` holds the consumers' end of the ring that `frames` belongs to, and
    /// [`Frames::scan`] or [`Frames::len_at`] has found `words` of frames at its start.
    #[inline(always)]
    pub(super) unsafe fn new(
        frames: &'a Frames,
        reservation: Reservation<'a>,
        access: Access,
        words: usize,
    ) -> Self {
        let (run, mut copy) = (reservation.run(), Vec::new());
        pace::before_read(frames, run, words);
        let mut first = frames.to_read(run.slot, words).cast::<Word>();
        if access == Access::Copy {
            copy = Vec::with_capacity(words);
            // SAFETY: the words are reserved and initialised, and the copy has room for them.
            unsafe { frames::copy(first.cast(), copy.as_mut_ptr(), words * size_of::<Word>()) };
            first = copy.as_ptr();
        }
        let loan = Loan::new(reservation, run.start, words);
        Self { words: first, _copy: copy, loan }
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &[Word] {
        // SAFETY: they are in this value's own copy, or are reserved slots that nobody writes.
        unsafe { slice::from_raw_parts(self.words, self.loan.len()) }
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.loan.undo_if_panicking();
    }
}

// The next consumer gets the frames after a panic, and they cannot be changed.
impl UnwindSafe for Held<'_> {}
impl RefUnwindSafe for Held<'_> {}
