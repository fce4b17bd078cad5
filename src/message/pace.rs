//! Tuning that fetches the frames' cache lines before they are needed. None of it affects a result.

use super::frames::{Frames, WORD};
use crate::ring::{Run, pace::prefetch_line};

const CACHE_LINE: usize = 64;
/// How far ahead to fetch, in words. The hardware follows longer frames by itself.
const AHEAD: usize = 512;

/// A locked instruction waits for the stores before it, so each short message would wait for its own
/// line. Instead, the one that enters a block takes a block of lines together, for one wait.
///
/// # Safety
/// The caller holds the producers' end, and `run` and the `spare` slots after it are available to it.
#[inline(always)]
pub(super) unsafe fn before_write(frames: &Frames, run: Run, spare: impl FnOnce() -> usize) {
    let end = run.slot + run.len;
    if run.slot / AHEAD != end / AHEAD && run.len < AHEAD && end < frames.capacity() {
        let count = spare().min(AHEAD).min(frames.capacity() - end);
        // SAFETY: these slots are the caller's, hold no frames, and end before the overhang.
        unsafe { frames.touch(end, count, CACHE_LINE) };
    }
}

/// Fetches the lines that a later read of as many `words` will use, if `run` shows that they are written.
#[inline(always)]
pub(super) fn before_read(frames: &Frames, run: Run, words: usize) {
    let (ahead, count) = (words.max(AHEAD), words.min(AHEAD));
    if ahead + count <= run.len {
        let first = frames.address(run.slot + ahead);
        for line in 0..(count * WORD).div_ceil(CACHE_LINE) {
            prefetch_line(first.wrapping_add(line * CACHE_LINE), false);
        }
    }
}
