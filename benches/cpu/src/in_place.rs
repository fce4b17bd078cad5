//! Items of 256 bytes that are made in their slots, and read there.

use crate::queues::{CAPACITY, Item, Queue, Rtrb};
use crate::retry::retry;
use crate::shapes::{Run, race, sum_below};

pub type Large = [u64; 32];

pub trait InPlace: Queue<Large> {
    /// Waits for room for `count` items, and sends that many of `items`.
    fn write(tx: &mut Self::Tx, count: usize, items: impl Iterator<Item = Large>);

    /// Waits for at least one item, shows up to `most` to `visit`, and returns how many.
    fn read(rx: &mut Self::Rx, most: usize, visit: impl FnMut(&Large)) -> usize;
}

/// One producer and one consumer, `N` items a call.
pub fn in_place<Q: InPlace, const N: usize>(count: u64) -> Run {
    let count = count.next_multiple_of(N as u64);
    let (mut tx, mut rx) = Q::ends(1, CAPACITY).remove(0);
    let producer = move || {
        (0..count).step_by(N).for_each(|first| Q::write(&mut tx, N, (first..).map(Large::of)));
        0
    };
    let consumer = move || {
        let (mut left, mut sum) = (count, 0);
        while left > 0 {
            left -= Q::read(&mut rx, N, |item| sum += item.iter().sum::<u64>() / 32) as u64;
        }
        sum
    };
    Run { items: count, time: race(vec![Box::new(producer), Box::new(consumer)], sum_below(count)) }
}

impl InPlace for Rtrb {
    #[inline(always)]
    fn write(tx: &mut Self::Tx, count: usize, mut items: impl Iterator<Item = Large>) {
        retry(|| tx.write_chunk_uninit(count).map_or(0, |chunk| chunk.fill_from_iter(&mut items)));
    }

    #[inline(always)]
    fn read(rx: &mut Self::Rx, most: usize, mut visit: impl FnMut(&Large)) -> usize {
        retry(|| {
            let chunk = match rx.read_chunk(most) {
                Ok(chunk) => chunk,
                Err(rtrb::chunks::ChunkError::TooFewSlots(0)) => return 0,
                Err(rtrb::chunks::ChunkError::TooFewSlots(len)) => rx.read_chunk(len).unwrap(),
            };
            let ((first, second), len) = (chunk.as_slices(), chunk.len());
            first.iter().chain(second).for_each(&mut visit);
            chunk.commit_all();
            len
        })
    }
}
