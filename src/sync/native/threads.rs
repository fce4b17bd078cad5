//! Sleeping on a word within one process.
//!
//! Sleepers share a fixed table of condition variables. A table that grew with the number of
//! threads, as parking_lot's does, would allocate in the middle of a push.

use super::{AtomicU64, Bed, Channel, Wake};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// A word's address and a channel.
type Key = (usize, Channel);

struct Sleepers {
    count: usize,
    /// The key that all of them sleep on, if it is the same.
    key: Option<Key>,
}

struct Bucket {
    sleepers: Mutex<Sleepers>,
    woken: Condvar,
}

const BUCKET_BITS: u32 = 8;

static TABLE: [CachePadded<Bucket>; 1 << BUCKET_BITS] = [const {
    CachePadded::new(Bucket { sleepers: Mutex::new(Sleepers { count: 0, key: None }), woken: Condvar::new() })
}; _];

fn find(word: &AtomicU64, channel: Channel) -> (Key, MutexGuard<'static, Sleepers>, &'static Condvar) {
    let address = std::ptr::from_ref(word).addr();
    let hash = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS);
    let bucket = &TABLE[(hash as usize + usize::from(channel.0)) % TABLE.len()];
    ((address, channel), bucket.sleepers.lock().unwrap_or_else(PoisonError::into_inner), &bucket.woken)
}

pub(super) fn wait(bed: Bed<'_>, until: Option<Instant>) -> bool {
    let (key, mut sleepers, woken) = find(bed.word, bed.channel);
    // A waker changes the word and then takes this lock, so it is either seen here or sees us.
    if bed.word.load(Relaxed) != bed.seen {
        return true;
    }
    sleepers.key = (sleepers.count == 0 || sleepers.key == Some(key)).then_some(key);
    sleepers.count += 1;
    let (mut sleepers, in_time) = match until {
        None => (woken.wait(sleepers).unwrap_or_else(PoisonError::into_inner), true),
        Some(until) => {
            let left = until.saturating_duration_since(Instant::now());
            let (sleepers, result) = woken.wait_timeout(sleepers, left).unwrap_or_else(PoisonError::into_inner);
            (sleepers, !result.timed_out())
        }
    };
    sleepers.count -= 1;
    in_time
}

pub(super) fn wake(word: &AtomicU64, channel: Channel, whom: Wake) {
    let (key, sleepers, woken) = find(word, channel);
    if sleepers.count == 0 || sleepers.key.is_some_and(|theirs| theirs != key) {
        return;
    }
    if whom == Wake::One && sleepers.count > 1 && sleepers.key.is_some() {
        // The lock is kept, so that no stranger arrives in time to take this one wakeup.
        woken.notify_one();
    } else {
        drop(sleepers);
        woken.notify_all();
    }
}
