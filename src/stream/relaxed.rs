//! How an item travels in a relaxed stream, as `stream_slots.hpp` writes it: seven bytes in each word.
//!
//! Invariant: a word's top byte is that of its lap's stamp once it holds its part of that lap's item.

use super::Laps;
use crate::sync::{AtomicU64, Words};
use bytemuck::Pod;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

const PART_BYTES: usize = 7;

/// The words for one slot. They are padded, so that the GPU can store them in aligned pairs.
pub(super) const fn words_each<T>() -> usize {
    match size_of::<T>().div_ceil(PART_BYTES) {
        1 => 1,
        parts => parts.next_multiple_of(2),
    }
}

/// The words of all the slots.
pub(super) struct Parts {
    words: Words<AtomicU64>,
    laps: Laps,
}

impl Parts {
    /// # Safety
    /// `base` points to [`words_each`] aligned, initialised words for each slot, which outlive this value.
    pub(super) unsafe fn at<T>(base: NonNull<u8>, laps: Laps) -> Self {
        // SAFETY: promised by the caller.
        Self { words: unsafe { Words::at(base, laps.capacity() * words_each::<T>()) }, laps }
    }

    /// The ticket's item, if all its parts have come.
    #[inline]
    pub(super) fn receive<T: Pod>(&self, ticket: u64) -> Option<T> {
        let words = &self.words[self.laps.slot(ticket) * words_each::<T>()..][..words_each::<T>()];
        let mut item = T::zeroed();
        for (bytes, word) in bytemuck::bytes_of_mut(&mut item).chunks_mut(PART_BYTES).zip(words) {
            let [part @ .., stamp] = word.load(Relaxed).to_le_bytes();
            if stamp != self.laps.stamp(ticket) as u8 {
                return None;
            }
            bytes.copy_from_slice(&part[..bytes.len()]);
        }
        Some(item)
    }
}
