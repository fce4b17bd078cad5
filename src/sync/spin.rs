//! How long to spin: before a sleep, before a ticket, and for a store that is on its way.

use super::TUNED;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The spin while spinning pays: about what a sleep and its wakeup cost.
const USUAL: Duration = Duration::from_micros(10);
/// The spin while it does not: enough for a reply from a thread that is running.
const SHORT: Duration = Duration::from_nanos(1500);
/// Long enough to outlast a wakeup. Two threads that each sleep because the other does would
/// otherwise never get back to spinning.
const PROBE: Duration = Duration::from_micros(60);
/// The most waits from one probe to the next. A power of two.
const PROBE_PERIOD: u32 = 256;

/// Backoffs double in length, from this, and there are this many before a sleep.
pub(super) const SHORTEST_BACKOFF: Duration = Duration::from_nanos(128);
pub(super) const BACKOFFS: u32 = 6;

/// The longest that a call spins before it takes its ticket. Without it, two running threads
/// would hand a lock to each other for every call.
pub(crate) const BEFORE_TICKET: Duration = Duration::from_micros(10);

/// Newcomers may pass a sleeping thread for this long. Handing an end over can idle it for a context
/// switch, so this bounds how often that happens.
pub(crate) const OVERDUE: Duration = Duration::from_micros(500);

/// Far longer than a store stays in a processor's buffer.
const SETTLING: Duration = Duration::from_micros(2);

/// The number of recent waits in a row at one end for which spinning did not pay.
#[derive(Default)]
pub(crate) struct History(AtomicU32);

impl History {
    /// How long the next wait should spin.
    pub(crate) fn spin(&self) -> Duration {
        match self.0.load(Relaxed) {
            0..4 => USUAL,
            misses if misses.is_power_of_two() || misses % PROBE_PERIOD == 0 => PROBE,
            _ => SHORT,
        }
    }

    pub(super) fn record(&self, has_slept: bool, length: Duration) {
        let misses = self.0.load(Relaxed);
        if has_slept || length > USUAL {
            self.0.store(misses.wrapping_add(1), Relaxed);
        } else if misses != 0 {
            self.0.store(0, Relaxed);
        }
    }
}

pub(crate) fn spin_for(length: Duration) {
    spin_until(length, || false);
}

/// Spins until `has_arrived`, for as long as a store can be on its way. False if it did not arrive.
#[cold]
pub(crate) fn settle(has_arrived: impl Fn() -> bool) -> bool {
    TUNED && (has_arrived() || spin_until(SETTLING, has_arrived))
}

fn spin_until(limit: Duration, is_done: impl Fn() -> bool) -> bool {
    let end = Instant::now() + limit;
    while TUNED && Instant::now() < end {
        if is_done() {
            return true;
        }
        std::hint::spin_loop();
    }
    false
}
