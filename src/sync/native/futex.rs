//! Sleeping on a word that other processes share.
//!
//! A futex is 32 bits wide, so the kernel compares only the word's low half. That half holds every
//! flag, and sleeps between processes are short rounds, so a wakeup missed by it is only late.

use super::{AtomicU32, AtomicU64, Bed, Channel, Wake};
use rustix::io::{Errno, retry_on_intr};
use rustix::thread::futex::{self, Flags};
use rustix::time::{ClockId, Timespec, clock_gettime};
use std::num::NonZeroU32;
use std::time::Instant;

pub(super) fn wait(bed: Bed<'_>, until: Option<Instant>) -> bool {
    let left = until.and_then(|until| Timespec::try_from(until.saturating_duration_since(Instant::now())).ok());
    let end = left.and_then(|left| clock_gettime(ClockId::Monotonic).checked_add(left));
    let (word, seen, bit) = (low_half(bed.word), bed.seen as u32, bit(bed.channel));
    // A signal must not pass for a wakeup, or frequent ones would put off the patrol for ever.
    retry_on_intr(|| futex::wait_bitset(word, Flags::empty(), seen, end.as_ref(), bit))
        != Err(Errno::TIMEDOUT)
}

pub(super) fn wake(word: &AtomicU64, channel: Channel, whom: Wake) {
    let count = match whom {
        Wake::One => 1,
        Wake::All => i32::MAX.cast_unsigned(),
    };
    // This fails only for an address that is not mapped.
    let _ = futex::wake_bitset(low_half(word), Flags::empty(), count, bit(channel));
}

fn bit(channel: Channel) -> NonZeroU32 {
    NonZeroU32::new(1 << channel.0).expect("a channel is below 32")
}

fn low_half(word: &AtomicU64) -> &AtomicU32 {
    let half = usize::from(cfg!(target_endian = "big"));
    // SAFETY: the half is aligned and lies inside the word. Only the kernel reads through the
    // reference, so Rust makes no access of mixed size.
    unsafe { AtomicU32::from_ptr(word.as_ptr().cast::<u32>().add(half)) }
}
