//! How messages lie in the ring's slots. A *frame* is one word for the length, then the bytes, padded
//! to a whole word.
//!
//! A frame that starts near the end of the ring runs on into an *overhang*, and so stays contiguous.
//! It counts as the first slots of the next lap, whose owner therefore owns the overhang too.
//!
//! Invariant: a frame starts below the capacity and is no longer than the overhang allows, so no
//! access leaves the array, whatever a length in it says.

use super::error::Error;
use crate::error::{CapacityError, Refusal};
use crate::queue::Slots;
use bytemuck::{Pod, Zeroable};
use std::ptr::{self, NonNull};

/// One slot. A `u64` is aligned to only 4 bytes on some targets.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct Word([u32; 2]);

// SAFETY: it is eight bytes with no padding, and any values will do.
unsafe impl Zeroable for Word {}
// SAFETY: as above.
unsafe impl Pod for Word {}

const WORD: usize = size_of::<Word>();
/// The largest capacity, in words. Half of it in bytes fits a length's 32 bits.
const MAX_CAPACITY: usize = 1 << 29;

impl Word {
    /// The first word of a frame: the length, and its complement to tell it from damage.
    #[inline]
    pub(super) fn of_len(len: usize) -> Self {
        Self([len as u32, !(len as u32)])
    }

    #[inline]
    fn len(self) -> Option<usize> {
        (self.0[0] == !self.0[1]).then_some(self.0[0] as usize)
    }
}

/// The words in the frame of a message of `len` bytes.
#[inline]
pub(super) fn frame_words(len: usize) -> usize {
    1 + len.div_ceil(WORD)
}

/// The first message in `frames`, and the frames after it.
#[inline]
pub(super) fn split_first(frames: &[Word]) -> Option<(&[u8], &[Word])> {
    let len = frames.first()?.len()?;
    let (frame, rest) = frames.split_at_checked(frame_words(len))?;
    Some((&bytemuck::cast_slice(&frame[1..])[..len], rest))
}

/// Whole frames that lie one after another.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) messages: usize,
    pub(super) words: usize,
}

/// The array of a ring of messages.
#[derive(Clone)]
pub(crate) struct Frames {
    array: Slots<Word>,
    capacity: usize,
}

impl Frames {
    /// The capacity in words of a queue of `bytes`.
    pub(crate) fn capacity_for(bytes: usize) -> Result<usize, CapacityError> {
        match bytes.div_ceil(2 * WORD) * 2 {
            0 => Err(CapacityError::Zero),
            capacity @ ..=MAX_CAPACITY => Ok(capacity),
            _ => Err(CapacityError::TooLarge(bytes)),
        }
    }

    /// The words in the array of a ring of `capacity` words.
    pub(crate) fn array_len(capacity: usize) -> Result<usize, CapacityError> {
        let is_valid = capacity.is_multiple_of(2) && capacity <= MAX_CAPACITY;
        is_valid.then_some(capacity / 2 * 3).ok_or(CapacityError::TooLarge(capacity))
    }

    /// # Safety
    /// `base` points to [`array_len`](Self::array_len) initialised words, which outlive this value.
    pub(crate) unsafe fn new(base: NonNull<u8>, capacity: usize) -> Self {
        // SAFETY: promised by the caller.
        Self { array: unsafe { Slots::new(base.cast(), capacity / 2 * 3) }, capacity }
    }

    /// In words.
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The longest message, in bytes.
    #[inline]
    pub(super) fn max_len(&self) -> usize {
        self.capacity / 2 * WORD
    }

    /// The slots that a message of `len` bytes takes.
    #[inline]
    pub(super) fn room_for(&self, len: usize) -> Result<usize, Error> {
        let max = self.max_len();
        if len <= max { Ok(frame_words(len)) } else { Err(Error::TooLarge { len, max }) }
    }

    /// The slots that all of `messages` take.
    #[inline]
    pub(super) fn room_for_all(&self, messages: &[&[u8]]) -> Result<usize, Error> {
        let mut words: usize = 0;
        for bytes in messages {
            words = words.saturating_add(self.room_for(bytes.len())?);
        }
        let (len, max) = (words.saturating_mul(WORD), self.capacity * WORD);
        if len <= max { Ok(words) } else { Err(Error::TooLarge { len, max }) }
    }

    /// The `words` slots from `slot` on, which are part of one frame or of one [`Span`].
    #[inline]
    pub(super) fn to_read(&self, slot: usize, words: usize) -> *const [Word] {
        self.array.to_read(slot, words)[0]
    }

    /// The same, for the caller to write.
    #[inline]
    pub(super) fn to_write(&self, slot: usize, words: usize) -> *mut [Word] {
        self.array.to_write(slot, words)[0]
    }

    /// Writes a frame, and returns the slot of the next.
    ///
    /// # Safety
    /// `bytes` has passed [`room_for`](Self::room_for), and that many slots from `slot` on are the
    /// caller's.
    #[inline(always)]
    pub(super) unsafe fn put(&self, slot: usize, bytes: &[u8]) -> usize {
        let words = frame_words(bytes.len());
        let frame = self.to_write(slot, words).cast::<Word>();
        // SAFETY: the frame is in the array and the caller's, and holds the length and the bytes.
        unsafe {
            frame.write(Word::of_len(bytes.len()));
            ptr::copy_nonoverlapping(bytes.as_ptr(), frame.add(1).cast(), bytes.len());
        }
        if slot + words < self.capacity { slot + words } else { slot + words - self.capacity }
    }

    /// Finds from one to `most` frames at `slot`. It stops where the ring wraps, and before damage.
    ///
    /// # Safety
    /// The `available` slots from `slot` on are the caller's.
    #[inline]
    pub(super) unsafe fn scan(
        &self,
        slot: usize,
        available: usize,
        most: usize,
    ) -> Result<Span, Refusal> {
        let mut span = Span { messages: 0, words: 0 };
        while span.messages < most && span.words < available.min(self.capacity - slot) {
            // SAFETY: the word is the caller's. Volatile, so that the length checked is the one used.
            let first = unsafe { self.to_read(slot + span.words, 1).cast::<u64>().read_volatile() };
            match bytemuck::cast::<_, Word>(first).len().map(|len| self.room_for(len)) {
                Some(Ok(words)) if words <= available - span.words => span.words += words,
                _ => break,
            }
            span.messages += 1;
        }
        if span.messages > 0 { Ok(span) } else { Err(Refusal::Damaged) }
    }
}
