//! The page map: which pages are in use, and where each block ends. `heap.hpp` does the same on a GPU.
//!
//! One word describes 32 pages: a `used` bit for each in its low half, and an `end` mark in its
//! high half. A run that spans words is claimed from its last word down, and released from its
//! first word up.
//!
//! Invariant: a used page without an end mark is followed by a used page of the same run. So a
//! block's length can be read from its first page, at any moment and with no lock.

use crate::sync::{AtomicU64, Words};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The pages that one word describes.
pub(super) const SPAN: usize = 32;
/// The most scans for one request, however fast the map changes.
const SCANS: usize = 16;

/// Consecutive pages.
pub(super) type Run = Range<usize>;

/// A request for consecutive blocks: the end of each, in pages from the start of the first.
#[derive(Clone, Copy)]
pub(super) struct Cuts<'a>(pub(super) &'a [usize]);

impl Cuts<'_> {
    #[inline]
    pub(super) fn pages(self) -> usize {
        self.0.last().copied().unwrap_or(0)
    }

    /// The end marks in `word`, for a run that starts at page `start`.
    #[inline]
    fn marks(self, start: usize, word: usize) -> u64 {
        let last_pages = self.0.iter().map(|cut| start + cut - 1);
        last_pages.filter(|page| page / SPAN == word).map(|page| 1 << (SPAN + page % SPAN)).sum()
    }
}

pub(super) struct PageMap {
    words: Words<AtomicU64>,
    pages: usize,
}

impl PageMap {
    pub(super) fn new(words: Words<AtomicU64>, pages: usize) -> Self {
        Self { words, pages }
    }

    /// Claims the first run that fits, looking from the word `from` to the end and then from the
    /// start. Returns the run's first page, or `None` once two scans in a row have
    /// found no room in the same map, or after `SCANS` scans have found none.
    pub(super) fn reserve(&self, cuts: Cuts<'_>, from: usize) -> Option<usize> {
        let mut before = None;
        for _ in 0..SCANS {
            match self.scan(cuts, from) {
                Ok(start) => return Some(start),
                Err(digest) if before == Some(digest) => break,
                Err(digest) => before = Some(digest),
            }
        }
        None
    }

    /// Searches the whole map once. If it finds no room, it returns a hash of the words that it saw.
    fn scan(&self, cuts: Cuts<'_>, from: usize) -> Result<usize, u64> {
        let (count, words) = (cuts.pages(), self.words.len());
        // `free` counts the free pages just below `word`.
        let (mut word, mut steps, mut free, mut digest) = (from, 0, 0, 0u64);
        // A hole may straddle `from`. So after a full lap, the search goes on to that hole's end.
        while steps < words || free > (steps - words) * SPAN {
            let used = self.used(word);
            digest = (digest.rotate_left(29) ^ u64::from(used)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let fit = if free + used.trailing_zeros() as usize >= count {
                Some(word * SPAN - free)
            } else {
                first_fit(!used, count).map(|bit| word * SPAN + bit)
            };
            if let Some(start) = fit {
                if self.claim(start, cuts) {
                    return Ok(start);
                }
                free = 0;
                continue;
            }
            free = if used == 0 { free + SPAN } else { used.leading_zeros() as usize };
            (word, steps) = (word + 1, steps + 1);
            if word == words {
                (word, free) = (0, 0);
            }
        }
        Err(digest)
    }

    /// Claims the pages from `start` on, which lie in the heap, or else leaves them as they were.
    #[inline]
    pub(super) fn claim(&self, start: usize, cuts: Cuts<'_>) -> bool {
        let run = start..start + cuts.pages();
        for word in words_of(&run).rev() {
            let bits = bits_of(&run, word);
            let take = |old| (old & bits == 0).then(|| old | bits | cuts.marks(start, word));
            // Acquire: pairs with the update in `release`, after the last owner's accesses.
            if self.words[word].fetch_update(Acquire, Relaxed, take).is_err() {
                self.release((word + 1) * SPAN..run.end);
                return false;
            }
        }
        true
    }

    /// Frees pages that the caller has claimed.
    #[inline]
    pub(super) fn release(&self, run: Run) {
        if run.is_empty() {
            return;
        }
        for word in words_of(&run) {
            let bits = bits_of(&run, word);
            // Release: pairs with the update in `claim`.
            self.words[word].fetch_and(!(bits | bits << SPAN), Release);
        }
    }

    /// The pages of the block that starts at `start`. Only a damaged map has none.
    pub(super) fn block_at(&self, start: usize) -> Option<Run> {
        let rest = start..self.pages;
        words_of(&rest).find_map(|word| {
            let ends = self.words[word].load(Relaxed) >> SPAN & bits_of(&rest, word);
            (ends != 0).then(|| start..word * SPAN + ends.trailing_zeros() as usize + 1)
        })
    }

    /// The `used` bits of `word`. Pages past the end of the heap count as used.
    #[inline]
    pub(super) fn used(&self, word: usize) -> u32 {
        (self.words[word].load(Relaxed) | !bits_of(&(0..self.pages), word)) as u32
    }

    /// Whether `run` is the beginning of a hole.
    #[inline]
    pub(super) fn starts_hole(&self, run: &Run) -> bool {
        let is_used = |page: usize| self.used(page / SPAN) >> (page % SPAN) & 1 == 1;
        run.end <= self.pages
            && run.start.checked_sub(1).is_none_or(is_used)
            && words_of(run).all(|word| u64::from(self.used(word)) & bits_of(run, word) == 0)
    }

    pub(super) fn free_pages(&self) -> usize {
        (0..self.words.len()).map(|word| self.used(word).count_zeros() as usize).sum()
    }
}

#[inline]
fn words_of(run: &Run) -> Range<usize> {
    run.start / SPAN..run.end.div_ceil(SPAN)
}

/// The `used` bits of `run` in one of its words.
#[inline]
fn bits_of(run: &Run, word: usize) -> u64 {
    let below = |page: usize| (1u64 << page.saturating_sub(word * SPAN).min(SPAN)) - 1;
    below(run.end) & !below(run.start)
}

/// The lowest bit at which `count` consecutive ones start.
#[inline]
fn first_fit(mut ones: u32, count: usize) -> Option<usize> {
    // Each bit that is still set is the start of at least `known` ones.
    let mut known = 1;
    while known < count && ones != 0 {
        let step = known.min(count - known).min(SPAN / 2);
        ones &= ones >> step;
        known += step;
    }
    (ones != 0).then(|| ones.trailing_zeros() as usize)
}
