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
use crate::ring::Slots;
use bytemuck::{Pod, Zeroable};
use std::iter;
use std::ptr::{self, NonNull};

/// One slot. A `u64` is aligned to only 4 bytes on some targets.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(8))]
pub(crate) struct Word([u32; 2]);

// SAFETY: it is eight bytes with no padding, and any values will do.
unsafe impl Zeroable for Word {}
// SAFETY: as above.
unsafe impl Pod for Word {}

pub(super) const WORD: usize = size_of::<Word>();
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

/// The messages in `frames`, up to the first whose length is damaged. Given their `common_len`, it
/// reads no lengths, so finding one message need not wait for the one before.
#[inline]
pub(super) fn messages(
    mut frames: &[Word],
    common_len: Option<usize>,
) -> impl Iterator<Item = &[u8]> + Clone {
    iter::from_fn(move || {
        let (len, frame);
        len = common_len.or_else(|| frames.first()?.len())?;
        (frame, frames) = frames.split_at_checked(frame_words(len))?;
        Some(&bytemuck::cast_slice(&frame[1..])[..len])
    })
}

/// Whole frames that lie one after another.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) messages: usize,
    pub(super) words: usize,
    /// The length of every message, if they have one.
    pub(super) common_len: Option<usize>,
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
    #[inline]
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

    /// Where a slot would be, for prefetching.
    #[inline(always)]
    pub(super) fn address(&self, slot: usize) -> *const u8 {
        self.array.bytes().0.wrapping_add(slot * WORD)
    }

    /// # Safety
    /// As for [`Slots::touch`].
    #[inline(always)]
    pub(super) unsafe fn touch(&self, slot: usize, count: usize, step: usize) {
        // SAFETY: promised by the caller.
        unsafe { self.array.touch(slot, count, step) }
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
            copy(bytes.as_ptr(), frame.add(1), bytes.len());
        }
        if slot + words < self.capacity { slot + words } else { slot + words - self.capacity }
    }

    /// # Safety
    /// The slot is the caller's.
    #[inline(always)]
    unsafe fn word(&self, slot: usize) -> Word {
        // SAFETY: promised by the caller. Volatile, so that the length checked is the one used.
        bytemuck::cast(unsafe { self.to_read(slot, 1).cast::<u64>().read_volatile() })
    }

    /// The length of the message at `slot`, unless it is damaged.
    ///
    /// # Safety
    /// The `available` slots from `slot` on are the caller's, and there is at least one.
    #[inline(always)]
    pub(super) unsafe fn len_at(&self, slot: usize, available: usize) -> Option<usize> {
        // SAFETY: promised by the caller.
        let len = unsafe { self.word(slot) }.len()?;
        self.room_for(len).is_ok_and(|words| words <= available).then_some(len)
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
        let (mut span, end) = (Span::default(), available.min(self.capacity - slot));
        while span.messages < most && span.words < end {
            // SAFETY: these slots are the caller's.
            let Some(len) = (unsafe { self.len_at(slot + span.words, available - span.words) })
            else {
                break;
            };
            // Messages in a row often have one length. Guessing so lets the loads overlap, where each
            // would otherwise wait for the one before to give its address.
            let (words, first) = (frame_words(len), Word::of_len(len));
            span.common_len = (span.messages == 0).then_some(len);
            loop {
                span.messages += 1;
                span.words += words;
                let fits = span.messages < most && span.words + words <= end;
                // SAFETY: the slot is the caller's if the frame fits.
                if !fits || unsafe { self.word(slot + span.words) } != first {
                    break;
                }
            }
        }
        if span.messages > 0 { Ok(span) } else { Err(Refusal::Damaged) }
    }
}

/// Copies `len` bytes. For a short message, a call to `memcpy` would cost more than the rest of its call.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut Word, len: usize) {
    let to = to.cast::<u8>();
    // SAFETY: promised by the caller. Each arm passes a count that is at most `len`.
    let both_ends = |count| unsafe {
        ptr::copy_nonoverlapping(from, to, count);
        ptr::copy_nonoverlapping(from.add(len - count), to.add(len - count), count);
    };
    match len {
        8..=16 => both_ends(8),
        17..=32 => both_ends(16),
        // SAFETY: promised by the caller.
        _ => unsafe { ptr::copy_nonoverlapping(from, to, len) },
    }
}
