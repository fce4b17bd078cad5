//! The queue between threads. Every test runs on both `bounded` and `ticketed`.

mod basics;
mod closing;
mod drafts;
mod forcing;
mod losses;
mod ownership;
mod threads;
mod waiting;

use std::thread;
use std::time::Duration;
use wavequeue::{Consumer, Producer};

fn both<T: Send>(capacity: usize) -> [(Producer<T>, Consumer<T>); 2] {
    [wavequeue::bounded(capacity), wavequeue::ticketed(capacity)]
}

/// [`both`], and a segment if this build has them.
fn every(capacity: usize) -> impl Iterator<Item = (Producer<u64>, Consumer<u64>)> {
    #[cfg(all(feature = "shm", not(any(miri, loom, wavequeue_shuttle))))]
    let segment = {
        let segment = wavequeue::shm::Segment::anonymous(capacity).unwrap();
        Some((segment.producer().unwrap(), segment.consumer().unwrap()))
    };
    #[cfg(not(all(feature = "shm", not(any(miri, loom, wavequeue_shuttle)))))]
    let segment = None;
    both(capacity).into_iter().chain(segment)
}

const MOMENT: Duration = Duration::from_millis(20);

/// Gives threads that were just started the time to block.
fn settle() {
    thread::sleep(MOMENT);
}
