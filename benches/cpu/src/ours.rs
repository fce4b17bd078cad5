//! Our contenders. `against.sh` compiles this file a second time, on another commit of the crate.

use super::wavequeue::shm::Segment;
use super::wavequeue::wave::Width;
use super::wavequeue::{self, Consumer, Mask, Pool, Producer};
use crate::pools::{CELLS, Lender};
use crate::processes::Channel;
use crate::queues::{CAPACITY, Item, Queue};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

/// Our blocking calls, on the queue that `M` makes.
pub struct Ours<M>(M);
pub type Bounded = Ours<Barging>;
pub type Ticketed = Ours<Tickets>;
/// A segment, with both its ends in this process.
pub type Shared = Ours<InSegment>;

pub trait Make {
    fn make<T: Item>(capacity: usize) -> (Producer<T>, Consumer<T>);
}

pub struct Barging;
pub struct Tickets;
pub struct InSegment;

impl Make for Barging {
    fn make<T: Item>(capacity: usize) -> (Producer<T>, Consumer<T>) {
        wavequeue::bounded(capacity)
    }
}

impl Make for Tickets {
    fn make<T: Item>(capacity: usize) -> (Producer<T>, Consumer<T>) {
        wavequeue::ticketed(capacity)
    }
}

impl Make for InSegment {
    fn make<T: Item>(capacity: usize) -> (Producer<T>, Consumer<T>) {
        let segment = Segment::anonymous(capacity).unwrap();
        (segment.producer().unwrap(), segment.consumer().unwrap())
    }
}

impl<T: Item, M: Make> Queue<T> for Ours<M> {
    type Tx = Producer<T>;
    type Rx = Consumer<T>;

    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
        vec![M::make(capacity); count]
    }

    #[inline(always)]
    fn send(tx: &mut Self::Tx, items: &[T]) {
        match items {
            [item] => tx.push(*item).unwrap(),
            _ => tx.push_wave(Mask::first(items.len()), items).unwrap(),
        };
    }

    #[inline(always)]
    fn receive(rx: &mut Self::Rx, out: &mut [T]) -> usize {
        match out {
            [item] => {
                *item = rx.pop().unwrap();
                1
            }
            _ => rx.pop_slice(out).unwrap(),
        }
    }

    #[inline(always)]
    fn poll(rx: &mut Self::Rx) -> bool {
        rx.try_pop().is_ok()
    }

    fn receive_within(rx: &mut Self::Rx, timeout: Duration) -> bool {
        rx.pop_timeout(timeout).is_ok()
    }

    #[inline(always)]
    fn send_wave(tx: &mut Self::Tx, mask: ::wavequeue::Mask, values: &[T; 64], _: &mut [T; 64]) {
        tx.push_wave(Mask::from_bits(mask.bits()), values).unwrap();
    }
}

impl Channel for Shared {
    fn create() -> [OwnedFd; 2] {
        let segment = Segment::<u64>::anonymous(CAPACITY).unwrap();
        [(); 2].map(|()| segment.as_fd().try_clone_to_owned().unwrap())
    }

    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize {
        let mut rx = Segment::from_fd(channel).unwrap().fail_when_deserted().consumer().unwrap();
        move |out| Self::receive(&mut rx, out)
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]) {
        let mut tx = Segment::from_fd(channel).unwrap().fail_when_deserted().producer().unwrap();
        move |items| Self::send(&mut tx, items)
    }
}

pub struct Buffers(Pool<u64>);

impl Lender for Buffers {
    fn new(buffers: usize) -> Self {
        let mut pool = Pool::new(buffers, Width::new(CELLS).unwrap()).unwrap();
        (0..buffers).for_each(|_| _ = pool.fill(vec![0; CELLS]).unwrap());
        Self(pool)
    }

    #[inline(always)]
    fn with_buffer(&self, work: impl FnOnce(&mut [u64])) {
        work(&mut self.0.take(Mask::first(CELLS)).unwrap());
    }
}
