//! Sleeping on a word that other processes share.
//!
//! A futex is 32 bits wide, so the kernel compares only the word's low half. That half holds every
//! flag and the cursor's lowest bits. If the word changes and that half happens to end up the same, a
//! sleeper may miss the change. It then sees it at its next regular check for dead peers.

use crate::sync::{AtomicU32, AtomicU64};
use rustix::io::Errno;
use rustix::thread::futex::{self, Flags};
use rustix::time::{ClockId, Timespec, clock_gettime};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// How long to sleep on memory that the kernel keeps no futex for, such as `memfd_secret`'s.
const NAP: Duration = Duration::from_millis(1);

/// Sleeps unless the word's low half differs from `seen`. It may also return for no reason.
pub(super) fn wait(word: &AtomicU64, seen: u32, bitset: NonZeroU32, until: Instant) {
    let left = until.saturating_duration_since(Instant::now());
    let end = (Timespec::try_from(left).ok())
        .and_then(|left| clock_gettime(ClockId::Monotonic).checked_add(left));
    match futex::wait_bitset(low_half(word), Flags::empty(), seen, end.as_ref(), bitset) {
        Ok(()) | Err(Errno::AGAIN | Errno::INTR | Errno::TIMEDOUT) => {}
        Err(_) => std::thread::sleep(left.min(NAP)),
    }
}

pub(super) fn wake(word: &AtomicU64, bitset: NonZeroU32, count: u32) {
    // Where this fails, so does `wait`, and nobody is asleep for long.
    let _ = futex::wake_bitset(low_half(word), Flags::empty(), count, bitset);
}

fn low_half(word: &AtomicU64) -> &AtomicU32 {
    let half = usize::from(cfg!(target_endian = "big"));
    // SAFETY: the half is aligned and lies inside the word. Only the kernel reads through the
    // reference, so Rust makes no access of mixed size.
    unsafe { AtomicU32::from_ptr(word.as_ptr().cast::<u32>().add(half)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kernel keeps no shared futex for a private page that cannot be written, either.
    #[test]
    fn a_wait_that_the_kernel_refuses_still_sleeps() {
        let page = memmap2::MmapMut::map_anon(8).unwrap().make_read_only().unwrap();
        // SAFETY: the word is aligned and mapped, and only the kernel reads it.
        let word = unsafe { &*page.as_ptr().cast::<AtomicU64>() };
        let (bitset, start) = (NonZeroU32::MIN, Instant::now());
        assert_eq!(
            futex::wait_bitset(low_half(word), Flags::empty(), 1, None, bitset),
            Err(Errno::FAULT)
        );
        wait(word, 0, bitset, start + 1000 * NAP);
        assert!(start.elapsed() >= NAP);
    }
}
