//! The hosts' paths that check a block of stamps at once. Smaller rings never reach them.

use crate::calls::*;
use crate::harness::{Depth::Unbounded, spawn};
use crate::platform::check;
use wavequeue::model;

const BLOCK: usize = 16;
const LATE: u32 = 99;

/// On the second lap, one push may take any slot of the block and stall there. Returns that slot, and
/// how many items the host's `pop_slice` then got.
fn race(tx: Producer, mut pop_slice: impl FnMut(&mut [u32; BLOCK]) -> usize) -> (usize, usize) {
    let push = move |value| producer_push(tx, value).position().unwrap();
    let mut items = [0; BLOCK];
    (0..BLOCK).for_each(|_| _ = push(0));
    assert_eq!(pop_slice(&mut items), BLOCK);
    // So that no push of the second lap waits.
    assert!(producer_is_handled(tx, BLOCK as u64));

    let producer = spawn(move || push(LATE));
    let mut expected: Vec<u32> = (1..BLOCK as u32).collect();
    expected.iter().for_each(|&value| _ = push(value));
    let count = pop_slice(&mut items);
    let late = producer.join() as usize - 1 - BLOCK;
    expected.insert(late, LATE);
    assert_eq!(items[..count], expected[..count]);
    (late, count)
}

/// The host gets the whole block, or else just the items before the late one.
fn outcomes() -> impl Iterator<Item = (usize, usize)> {
    (0..BLOCK).flat_map(|late| [(late, late), (late, BLOCK)])
}

#[test]
fn one_late_stamp_holds_a_block_back() {
    check(Unbounded, outcomes(), || {
        let (mut rx, host) = model::stream_to_host::<u32>(BLOCK);
        race(producer_new(BLOCK as u32, &host), |items| rx.try_pop_slice(items).unwrap_or(0))
    });
}

#[test]
fn one_late_stamp_holds_a_block_back_for_a_host_in_cpp() {
    check(Unbounded, outcomes(), || {
        let rx = host_consumer_new(BLOCK as u32);
        race(host_consumer_handle(rx), |items| host_consumer_read_block(rx, items) as usize)
    });
}
