//! Our contenders. `against.sh` compiles this file a second time, on another commit of the crate.

use super::wavequeue::shm::Segment;
use super::wavequeue::wave::Width;
use super::wavequeue::{self, Consumer, Mask, Pool, Producer};
use crate::in_place::{InPlace, Large};
use crate::order::{Ordered, Places};
use crate::pools::{CELLS, Lender};
use crate::processes::Channel;
use crate::queues::{CAPACITY, Item, Queue};
use crate::selects::Selector;
use crate::tasks::Awaited;
use std::ops::Range;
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

impl<M: Make> InPlace for Ours<M> {
    #[inline(always)]
    fn write(tx: &mut Self::Tx, count: usize, items: impl Iterator<Item = Large>) {
        let mut draft = tx.write(count).unwrap();
        draft.fill(items);
        draft.commit().unwrap();
    }

    #[inline(always)]
    fn read(rx: &mut Self::Rx, most: usize, visit: impl FnMut(&Large)) -> usize {
        let batch = rx.read(most).unwrap();
        batch.iter().for_each(visit);
        batch.len()
    }
}

impl Selector for Bounded {
    type Queue = Self;

    fn over(queues: &[Consumer<u64>]) -> impl FnMut() -> u64 {
        let mut select = wavequeue::Select::new();
        queues.iter().for_each(|rx| _ = select.consumer(rx));
        move || loop {
            if let Ok(item) = queues[select.ready().unwrap()].try_pop() {
                return item;
            }
        }
    }
}

impl<M: Make + 'static, const N: usize> Awaited<N> for Ours<M> {
    type Tx = Producer<u64>;
    type Rx = Consumer<u64>;

    fn ends(consumers: usize, capacity: usize) -> (Self::Tx, Vec<Self::Rx>) {
        let (tx, rx) = M::make(capacity);
        (tx, vec![rx; consumers])
    }

    async fn produce(tx: Self::Tx, numbers: Range<u64>) {
        for first in numbers.step_by(N) {
            if N == 1 {
                tx.push_async(first).await.unwrap();
            } else {
                let items: [u64; N] = std::array::from_fn(|i| first + i as u64);
                tx.push_slice_async(&items).await.unwrap();
            }
        }
    }

    async fn consume(rx: Self::Rx) -> u64 {
        let (mut items, mut sum) = ([0; N], 0);
        if N == 1 {
            while let Ok(item) = rx.pop_async().await {
                sum += item;
            }
        } else {
            while let Ok(got) = rx.pop_slice_async(&mut items).await {
                sum += items[..got].iter().sum::<u64>();
            }
        }
        sum
    }
}

/// Pushes to a queue of 64 slots, which one more thread drains.
impl<M: Make> Ordered for Ours<M> {
    fn with_call(run: impl FnOnce(&(dyn Fn() -> Places + Sync))) {
        let (tx, rx) = M::make::<u64>(64);
        let consumer = std::thread::spawn(move || rx.iter().count());
        run(&|| (tx.push(0).unwrap().get(), None));
        drop(tx);
        consumer.join().unwrap();
    }
}
