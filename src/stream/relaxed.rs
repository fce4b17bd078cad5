//! How an item travels in a relaxed stream, as `stream_slots.hpp` writes it: seven bytes in each word.
//!
//! Invariant: a word's top byte is that of its lap's stamp once it holds its part of that lap's item.

use crate::device::Laps;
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
#[derive(Clone)]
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

    pub(super) fn reset(&self) {
        self.words.iter().for_each(|word| word.store(0, Relaxed));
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

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn an_item_comes_only_once_every_part_has_its_laps_stamp() {
        type Item = [u8; 16];
        let mut memory = [0u64; 8];
        // SAFETY: these are four words for each of two slots.
        let parts =
            unsafe { Parts::at::<Item>(NonNull::from(&mut memory).cast(), Laps { shift: 1 }) };
        let words = [0x0206_0504_0302_0100, 0x020d_0c0b_0a09_0807, 0x0200_0000_0000_0f0e];
        for part in [2, 0, 1] {
            assert_eq!(parts.receive::<Item>(3), None);
            parts.words[4 + part].store(words[part], Relaxed);
        }
        let item: Item = std::array::from_fn(|byte| byte as u8);
        assert_eq!(
            [1, 2, 3, 5].map(|ticket| parts.receive(ticket)),
            [None, None, Some(item), None]
        );
    }
}
