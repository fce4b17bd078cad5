//! Where to look first, so that an allocation's cost does not grow with the heap.
//!
//! Hints only choose among runs, and any value is safe. Both lead to the beginning of a hole, so
//! equal blocks pack with no gaps.

use super::map::{Cuts, PageMap, SPAN};
use crate::sync::{AtomicU32, TUNED};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

/// Requests are classed by the logarithm of their length, so that a long one does not move a short
/// one's rover past holes that it could use.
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

/// The word in which the hole at the bottom of `word` begins. A rover goes back no further than it
/// has come, so this at most doubles the work.
fn back_up(map: &PageMap, word: usize) -> usize {
    if map.used(word) & 1 == 1 {
        return word;
    }
    (0..word).rfind(|&below| map.used(below) != 0).unwrap_or(0)
}

/// Leaves the line shared when nothing changes.
#[inline]
fn set(hint: &AtomicU32, value: usize) {
    if hint.load(Relaxed) != value as u32 {
        hint.store(value as u32, Relaxed);
    }
}
