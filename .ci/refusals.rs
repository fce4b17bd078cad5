//! The calls whose Arm assembly `targets.sh` reads.

use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use wavequeue::{Consumer, Producer};

#[unsafe(no_mangle)]
pub fn probe_try_pop(rx: &Consumer<u64>) -> bool {
    rx.try_pop().is_ok()
}

#[unsafe(no_mangle)]
pub fn probe_try_push(tx: &Producer<u64>) -> bool {
    tx.try_push(0).is_ok()
}

/// Shows that the target has the weaker load, and that the check would see it.
#[unsafe(no_mangle)]
pub fn probe_acquire(word: &AtomicU64) -> u64 {
    word.load(Acquire) + word.load(Acquire)
}
