//! The Rust host's path that checks a block of stamps at once. Smaller rings never reach it.

use crate::calls::{producer_is_handled, producer_new, producer_push};
use crate::harness::{Depth::Unbounded, spawn};
use crate::platform::check;
use wavequeue::model;

const BLOCK: usize = 16;
const LATE: u32 = 99;

/// On the second lap, one push may take any slot of the block and stall there. The host gets the
/// whole block, or else just the items before that slot.
#[test]
fn one_late_stamp_holds_a_block_back() {
    let outcomes = (0..BLOCK).flat_map(|late| [(late, late), (late, BLOCK)]);
    check(Unbounded, outcomes, || {
        let (mut rx, host) = model::stream_to_host::<u32>(BLOCK);
        let tx = producer_new(BLOCK as u32, &host);
        let push = move |value| producer_push(tx, value).position().unwrap();
        let mut items = [0; BLOCK];
        (0..BLOCK).for_each(|_| _ = push(0));
        assert_eq!(rx.try_pop_slice(&mut items), Ok(BLOCK));
        // So that no push of the second lap waits.
        assert!(producer_is_handled(tx, BLOCK as u64));

        let producer = spawn(move || push(LATE));
        let mut expected: Vec<u32> = (1..BLOCK as u32).collect();
        expected.iter().for_each(|&value| _ = push(value));
        let count = rx.try_pop_slice(&mut items).unwrap_or(0);
        let late = producer.join() as usize - 1 - BLOCK;
        expected.insert(late, LATE);
        assert_eq!(items[..count], expected[..count]);
        (late, count)
    });
}
