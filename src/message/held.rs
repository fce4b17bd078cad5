//! The frames that a consumer holds, which a message and a batch are views of.
//!
//! Invariant: they are the first frames in the queue, and the consumers' end is locked until they are
//! dropped.

use super::frames::{self, Frames, Word};
use super::pace;
use crate::queue::{Access, Position, Reservation};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr;
use std::thread::panicking;

/// Dropping it frees the frames' room, unless a panic is the cause.
pub(super) struct Held<'a> {
    /// A pointer, since a reference would have to stay good until `drop` has returned.
    words: *const [Word],
    /// What `words` points to, unless the frames are read in place.
    _copy: Vec<Word>,
    reservation: Reservation<'a>,
    /// Whether the thread was already unwinding when it took them.
    was_panicking: bool,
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
        pace::before_read(frames, reservation.run(), words);
        let (mut words, mut copy) = (frames.to_read(reservation.run().slot, words), Vec::new());
        if access == Access::Copy {
            copy = Vec::with_capacity(words.len());
            // SAFETY: the words are reserved and initialised, and the copy has room for them.
            unsafe {
                frames::copy(words.cast(), copy.as_mut_ptr(), words.len() * size_of::<Word>())
            };
            words = ptr::slice_from_raw_parts(copy.as_ptr(), words.len());
        }
        // Asked first: a call among the fields would make the compiler build them in memory, and copy them.
        let was_panicking = panicking();
        Self { words, _copy: copy, reservation, was_panicking }
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &[Word] {
        // SAFETY: they are in this value's own copy, or are reserved slots that nobody writes.
        unsafe { &*self.words }
    }

    /// The position of the last frame.
    pub(super) fn position(&self) -> Position {
        self.reservation.run().start.after(self.words.len())
    }

    /// Leaves all but the first `words` in the queue.
    pub(super) fn truncate(&mut self, words: usize) {
        self.words = ptr::slice_from_raw_parts(self.words.cast(), words.min(self.words.len()));
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.was_panicking || !panicking() {
            _ = self.reservation.publish(self.words.len());
        }
    }
}

// The next consumer gets the frames after a panic, and they cannot be changed.
impl UnwindSafe for Held<'_> {}
impl RefUnwindSafe for Held<'_> {}
