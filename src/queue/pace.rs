//! Tuning that keeps the two ends out of each other's cache lines. None of it affects a result.

use crate::sync::{Guarded, TUNED};

/// The other end is close when it is fewer slots away than this.
const NEAR: usize = 256;
/// The length of one slip: about 0.9 µs.
const PAUSES: u32 = 32;
/// After slips that gain nothing, one chance in 2 to this power is taken at least.
const MAX_MISSES: u64 = 10;
/// How far ahead of a reservation to prefetch, in bytes.
const AHEAD: usize = 1024;
/// The most to prefetch for one reservation. The hardware follows longer copies by itself.
const MAX_PREFETCH: usize = 1024;
const CACHE_LINE: usize = 64;

/// Lets the other end get ahead when it is close, since two ends that work on one line pass it back
/// and forth for every item. `refresh` reads its cursor again and returns what is now available.
///
/// A slip that gains no more than one call's worth only adds latency, so each such miss doubles the
/// number of chances passed over. `state` holds the misses, and above them the chances left to pass.
#[inline]
pub(super) fn slip(state: &Guarded, capacity: usize, wanted: usize, available: u64, refresh: impl FnOnce() -> u64) {
    if !TUNED || available >= NEAR.min(capacity / 4) as u64 {
        return;
    }
    let (misses, to_pass) = (state.get() & 0xff, state.get() >> 8);
    if to_pass > 0 {
        return state.set((to_pass - 1) << 8 | misses);
    }
    for _ in 0..PAUSES {
        std::hint::spin_loop();
    }
    let gained = refresh() > available + wanted as u64;
    let misses = if gained { 0 } else { (misses + 1).min(MAX_MISSES) };
    state.set(((1 << misses) - 1) << 8 | misses);
}

/// Prefetches the lines that later calls like this one will use, if they are already this end's.
/// The reservation is `len` bytes at `offset` in a ring of `size`, with `spare` more behind it.
#[inline(always)]
pub(super) fn prefetch(base: *const u8, size: usize, offset: usize, len: usize, spare: usize, to_write: bool) {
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
