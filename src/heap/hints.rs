//! Where to look first, so that an allocation's cost does not grow with the heap.
//!
//! There are two hints: the block that was freed last, and the place where the last search ended. They
//! only choose among free runs, so a stale hint is safe. Both lead to the beginning of a hole (a run
//! of free pages), so blocks of equal size pack with no gaps.

use super::map::{Cuts, PageMap, SPAN};
use crate::sync::{AtomicU32, TUNED};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

/// Requests are classed by the logarithm of their length, and each class resumes its own search.
/// Otherwise a long request would skip small holes, and short requests would then not find them.
const CLASSES: usize = 12;

pub(super) struct Hints(CachePadded<Places>);

struct Places {
    /// The first page of the block that was freed last.
    freed: AtomicU32,
    /// For each class, the word in which its last search ended.
    rovers: [AtomicU32; CLASSES],
}

impl Hints {
    pub(super) fn new() -> Self {
        let rovers = std::array::from_fn(|_| AtomicU32::new(0));
        Self(CachePadded::new(Places { freed: AtomicU32::new(0), rovers }))
    }

    /// [`PageMap::reserve`], from the likeliest place.
    #[inline]
    pub(super) fn reserve(&self, map: &PageMap, cuts: Cuts<'_>) -> Option<usize> {
        if !TUNED {
            return map.reserve(cuts, 0);
        }
        let (freed, count) = (self.0.freed.load(Relaxed) as usize, cuts.pages());
        if map.starts_hole(&(freed..freed + count)) && map.claim(freed, cuts) {
            return Some(freed);
        }
        let rover = &self.0.rovers[(count.ilog2() as usize).min(CLASSES - 1)];
        let start = map.reserve(cuts, back_up(map, rover.load(Relaxed) as usize))?;
        set(rover, (start + count - 1) / SPAN);
        Some(start)
    }

    #[inline]
    pub(super) fn note_freed(&self, start: usize) {
        if TUNED {
            set(&self.0.freed, start);
        }
    }
}

/// If `word` starts with a free page, finds the word in which that hole begins. This only retraces
/// words that searches have already crossed, so it at most doubles their work.
fn back_up(map: &PageMap, word: usize) -> usize {
    if map.used(word) & 1 == 1 {
        return word;
    }
    (0..word).rfind(|&below| map.used(below) != 0).unwrap_or(0)
}

/// Stores only a new value, since any store takes the cache line away from the other cores.
#[inline]
fn set(hint: &AtomicU32, value: usize) {
    if hint.load(Relaxed) != value as u32 {
        hint.store(value as u32, Relaxed);
    }
}
