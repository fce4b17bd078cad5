//! Tuning that keeps the two ends out of each other's cache lines. None of it affects a result.

use super::{Cursor, Demand, End, Ring, Run, Side, Slots, Storage};
use crate::sync::{TUNED, spin_for};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The other end is close when it is fewer slots away than this, and than a quarter of the ring.
const NEAR: usize = 1024;
const SHORTEST_SLIP: Duration = Duration::from_nanos(750);
/// Each slip that gains nothing doubles the chances that are passed over, this many times at most.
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
    /// The next slip lasts 2 to this power times the shortest.
    stretch: u16,
    /// Slips in a row that gained nothing.
    misses: u16,
    /// Chances to slip that are still to be passed over.
    to_pass: u16,
}

impl Record {
    #[inline(always)]
    fn of(end: &End) -> Self {
        let [stretch, misses, to_pass, _]: [u16; 4] = bytemuck::cast(end.pace.load(Relaxed));
        Self { stretch, misses, to_pass }
    }

    #[inline(always)]
    fn store(self, end: &End) {
        end.pace.store(bytemuck::cast([self.stretch, self.misses, self.to_pass, 0]), Relaxed);
    }
}

#[inline(always)]
fn near(ring: &Ring) -> u64 {
    NEAR.min(ring.capacity() / 4) as u64
}

/// Whether a call that has found `available` slots should [`slip`]. If it is passing over its chances to,
/// this uses one up.
#[inline(always)]
pub(super) fn is_slip_due(ring: &Ring, side: Side, available: u64) -> bool {
    if !TUNED || available >= near(ring) {
        return false;
    }
    let record = Record::of(ring.end(side));
    let Some(to_pass) = record.to_pass.checked_sub(1) else { return true };
    Record { to_pass, ..record }.store(ring.end(side));
    false
}

/// Lets the other end get ahead when it is close, since two ends that work on one cache line pass it back
/// and forth for every item. Returns how long it paused.
///
/// Slips stretch while a fast stream stays close. With a slow one they only add latency, so each
/// that gains little doubles the number of chances passed over.
pub(crate) fn slip(ring: &Ring, demand: Demand) -> Duration {
    let side = demand.side;
    if ring.known_offer(demand, ring.word(side).peek()).is_some() {
        return Duration::ZERO;
    }
    let refresh = || {
        let [own, theirs] = [side, side.opposite()].map(|side| ring.word(side).peek().cursor());
        ring.available(side, own, theirs)
    };
    let available = refresh();
    if !is_slip_due(ring, side, available) {
        return Duration::ZERO;
    }
    let Record { stretch, misses, .. } = Record::of(ring.end(side));
    let (stretch, misses, near) = (stretch.min(MAX_STRETCH), misses.min(MAX_MISSES), near(ring));
    let length = SHORTEST_SLIP * (1 << stretch);
    let [midway, after] = [(); 2].map(|()| {
        spin_for(length / 2);
        refresh()
    });
    // It stopped with room to go on, so it sent a request, however large, and not a stream.
    let has_stopped = after == midway && after < ring.capacity() as u64 / 2;
    let record = match after.saturating_sub(available) {
        gain if has_stopped || gain <= demand.most.max(MIN_GAIN << stretch) as u64 => {
            Record { stretch: 0, misses: misses + 1, to_pass: (1 << misses) - 1 }
        }
        gain if gain < near => Record { stretch: stretch + 1, misses: 0, to_pass: 0 },
        gain => Record {
            stretch: stretch.saturating_sub((gain > 3 * near).into()),
            misses: 0,
            to_pass: 0,
        },
    };
    record.store(ring.end(side));
    length
}

/// Fetches the cache lines that later calls like this one will use, if they are among the `spare` slots
/// that follow `run`.
///
/// # Safety
/// The caller holds the end of `demand`, and `run` and the spare slots are available to it.
#[inline(always)]
pub(crate) unsafe fn fetch_ahead<T>(slots: &Slots<T>, demand: Demand, run: Run, spare: usize) {
    let ((base, size), to_write) = (slots.bytes(), demand.side == Side::Producer);
    let [offset, len, spare_bytes] = [run.slot, run.len, spare].map(|count| count * size_of::<T>());
    if demand.most == 1 && (1..=CACHE_LINE).contains(&size_of::<T>()) {
        // A locked instruction waits for the stores before it, and some processors do not take a
        // shared line for a prefetch. So stores take a block of lines together, for one wait.
        let block = (AHEAD / size_of::<T>()).next_power_of_two();
        if to_write && run.slot.is_multiple_of(block) {
            // SAFETY: the spare slots are the caller's, and hold no items.
            unsafe { slots.touch(run.slot + 1, spare.min(block - 1), CACHE_LINE) };
        }
        return;
    } else if spare_bytes < AHEAD {
        return;
    }
    let ahead = if offset + AHEAD < size { offset + AHEAD } else { offset + AHEAD - size };
    prefetch_line(base.wrapping_add(ahead), to_write);
    for line in 1..len.min(MAX_PREFETCH).min(size - ahead).div_ceil(CACHE_LINE) {
        prefetch_line(base.wrapping_add(ahead + line * CACHE_LINE), to_write);
    }
}

/// For a consumer that spins on an empty ring: fetches the slot that it waits for, so that the item
/// and the cursor arrive together and not one after the other.
#[inline]
pub(crate) fn fetch_awaited(ring: &Ring, storage: &Storage, side: Side) {
    if side == Side::Consumer {
        let end = ring.end(side);
        let slot = ring.word(side).peek().cursor().since(Cursor(end.lap_start.peek())) as usize;
        prefetch_line(storage.address(slot.checked_sub(ring.capacity()).unwrap_or(slot)), false);
    }
}

#[inline(always)]
pub(crate) fn prefetch_line(address: *const u8, to_write: bool) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch accesses nothing, and cannot fault whatever the address.
    unsafe {
        if to_write {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        } else {
            std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }
    let _ = (address, to_write);
}
