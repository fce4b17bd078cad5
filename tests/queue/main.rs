//! The queue between threads. Every test runs on both `bounded` and `ticketed`.

mod basics;
mod closing;
mod linearizable;
mod ownership;
mod properties;
mod threads;
mod waiting;

use std::thread;
use std::time::Duration;
use wavequeue::{Consumer, Producer};

fn both<T: Send>(capacity: usize) -> [(Producer<T>, Consumer<T>); 2] {
    [wavequeue::bounded(capacity), wavequeue::ticketed(capacity)]
}

const MOMENT: Duration = Duration::from_millis(20);

/// Gives threads that were just started the time to block.
fn settle() {
    thread::sleep(MOMENT);
}
