//! Tuning that keeps the two ends out of each other's cache lines. None of it affects a result.

use crate::sync::{Guarded, TUNED};
use std::cell::Cell;

/// The other end is close when it is fewer slots away than this, and than a quarter of the ring.
const NEAR: usize = 1024;
/// The length of the shortest slip: about 1 µs.
const PAUSES: u32 = 32;
/// After slips that gain nothing, one chance in 2 to this power is taken at least.
const MAX_MISSES: u16 = 10;
/// The fewest slots that the shortest slip must gain to be worth its latency.
const MIN_GAIN: usize = 4;
/// The longest slip is 2 to this power times the shortest.
const MAX_STRETCH: u16 = 3;
/// How far ahead of a reservation to prefetch, in bytes.
const AHEAD: usize = 1024;
/// The most to prefetch for one reservation. The hardware follows longer copies by itself.
const MAX_PREFETCH: usize = 1024;
const CACHE_LINE: usize = 64;

/// What an end has learned from its slips, one field to a 16-bit part of a word.
struct Record {
    /// The next slip lasts `PAUSES << stretch`.
    stretch: u16,
    /// Slips in a row that gained nothing.
    misses: u16,
    /// Chances to slip that are still to be passed over.
    to_pass: u16,
}

/// Lets the other end get ahead when it is close, since two ends that work on one line pass it back
/// and forth for every item. `refresh` reads its cursor again and returns what is now available.
///
/// Slips stretch while a fast stream stays close. With a slow one they only add latency, so each
/// that gains little doubles the number of chances passed over.
#[inline]
pub(super) fn slip(
    state: &Guarded,
    capacity: usize,
    wanted: usize,
    available: u64,
    refresh: impl FnOnce() -> u64,
) {
    let near = NEAR.min(capacity / 4) as u64;
    if !TUNED || available >= near {
        return;
    }
    let [stretch, misses, to_pass, _]: [u16; 4] = bytemuck::cast(state.get());
    let (stretch, misses) = (stretch.min(MAX_STRETCH), misses.min(MAX_MISSES));
    let record = if to_pass > 0 {
        Record { stretch, misses, to_pass: to_pass - 1 }
    } else {
        (0..PAUSES << stretch).for_each(|_| std::hint::spin_loop());
        match refresh().saturating_sub(available) {
            gain if gain <= wanted.max(MIN_GAIN << stretch) as u64 => {
                Record { stretch: 0, misses: misses + 1, to_pass: (1 << misses) - 1 }
            }
            gain if gain < near => Record { stretch: stretch + 1, misses: 0, to_pass: 0 },
            gain => Record {
                stretch: stretch.saturating_sub((gain > 3 * near).into()),
                misses: 0,
                to_pass: 0,
            },
        }
    };
    state.set(bytemuck::cast([record.stretch, record.misses, record.to_pass, 0]));
}

thread_local! {
    static HAS_WAITED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn note_wait() {
    HAS_WAITED.set(true);
}

/// Whether this is the thread's first push since it waited on any queue. Such a push is likely a
/// reply, to a consumer that is spinning and has both its lines.
#[inline(always)]
pub(super) fn is_reply() -> bool {
    TUNED && HAS_WAITED.get() && HAS_WAITED.replace(false)
}

/// Prefetches the lines that later calls like this one will use, if they are already this end's.
/// The reservation is `len` bytes at `offset` in a ring of `size`, with `spare` more behind it.
#[inline(always)]
pub(super) fn prefetch(
    base: *const u8,
    size: usize,
    offset: usize,
    len: usize,
    spare: usize,
    to_write: bool,
) {
    if spare < AHEAD || size <= AHEAD {
        return;
    }
    let ahead = if offset + AHEAD < size { offset + AHEAD } else { offset + AHEAD - size };
    prefetch_line(base.wrapping_add(ahead), to_write);
    for line in 1..len.min(MAX_PREFETCH).min(size - ahead).div_ceil(CACHE_LINE) {
        prefetch_line(base.wrapping_add(ahead + line * CACHE_LINE), to_write);
    }
}

#[inline(always)]
pub(crate) fn prefetch_line(address: *const u8, to_write: bool) {
    cfg_select! {
        all(target_arch = "x86_64", not(miri)) => {
            // SAFETY: a prefetch accesses nothing, and cannot fault whatever the address.
            unsafe {
                if to_write {
                    std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
                } else {
                    std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
                }
            }
        }
        _ => {
            let _ = (address, to_write);
        }
    }
}
