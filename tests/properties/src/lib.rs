//! Random calls, checked against sequential references. Run them with `cargo test -p properties`.

#![cfg(test)]

mod deque;
mod heap;
#[cfg(feature = "porcupine-rs")]
mod linearizable;

use wavequeue::{Consumer, Producer};

fn both<T: Send>(capacity: usize) -> [(Producer<T>, Consumer<T>); 2] {
    [wavequeue::bounded(capacity), wavequeue::ticketed(capacity)]
}
