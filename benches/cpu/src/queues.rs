//! Every contender behind one interface, each used as its own documentation suggests.

use crate::retry::retry;
use bytemuck::Pod;
use crossbeam_queue::ArrayQueue;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use wavequeue::Mask;

pub const CAPACITY: usize = 4096;

/// An item that carries a number, for the checksum.
pub trait Item: Pod + Send + Sync {
    fn of(number: u64) -> Self;
    fn number(&self) -> u64;
}

impl Item for u64 {
    fn of(number: u64) -> Self {
        number
    }

    fn number(&self) -> u64 {
        *self
    }
}

impl<const N: usize> Item for [u64; N] {
    fn of(number: u64) -> Self {
        [number; N]
    }

    fn number(&self) -> u64 {
        self[N - 1]
    }
}

pub trait Queue<T: Item> {
    type Tx: Send;
    type Rx: Send;

    /// `count` pairs of handles to one new queue.
    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)>;

    /// Waits until all of `items` are in.
    fn send(tx: &mut Self::Tx, items: &[T]);

    /// Waits for at least one item.
    fn receive(rx: &mut Self::Rx, out: &mut [T]) -> usize;

    /// Whether an item came without waiting.
    fn poll(_rx: &mut Self::Rx) -> bool {
        unimplemented!("this contender is not polled")
    }

    /// Whether an item came within `timeout`.
    fn receive_within(_rx: &mut Self::Rx, _timeout: Duration) -> bool {
        unimplemented!("this contender has no timeouts")
    }

    /// Sends the active lanes. A queue that knows nothing of waves gets them packed, with the
    /// vector instructions that ours uses.
    #[inline(always)]
    fn send_wave(tx: &mut Self::Tx, mask: Mask, values: &[T; 64], packed: &mut [T; 64]) {
        Self::send(tx, mask.compact(values, packed));
    }
}

pub struct Array;

impl<T: Item> Queue<T> for Array {
    type Tx = Arc<ArrayQueue<T>>;
    type Rx = Self::Tx;

    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
        let queue = Arc::new(ArrayQueue::new(capacity));
        vec![(queue.clone(), queue); count]
    }

    #[inline(always)]
    fn send(queue: &mut Self::Tx, items: &[T]) {
        for item in items {
            retry(|| queue.push(*item).is_ok().into());
        }
    }

    #[inline(always)]
    fn receive(queue: &mut Self::Rx, out: &mut [T]) -> usize {
        retry(|| out.iter_mut().map_while(|slot| queue.pop().map(|item| *slot = item)).count())
    }

    #[inline(always)]
    fn poll(queue: &mut Self::Rx) -> bool {
        queue.pop().is_some()
    }
}

/// A `VecDeque` under a parking_lot mutex, with one lock and bulk copies for each call.
pub struct BulkMutex;

impl<T: Item> Queue<T> for BulkMutex {
    type Tx = Arc<Mutex<VecDeque<T>>>;
    type Rx = Self::Tx;

    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
        let queue = Arc::new(Mutex::new(VecDeque::with_capacity(capacity)));
        vec![(queue.clone(), queue); count]
    }

    #[inline(always)]
    fn send(queue: &mut Self::Tx, mut items: &[T]) {
        while !items.is_empty() {
            let push = || {
                let mut deque = queue.lock();
                let count = items.len().min(deque.capacity() - deque.len());
                deque.extend(&items[..count]);
                count
            };
            items = &items[retry(push)..];
        }
    }

    #[inline(always)]
    fn receive(queue: &mut Self::Rx, out: &mut [T]) -> usize {
        retry(|| {
            let mut deque = queue.lock();
            let front = deque.as_slices().0;
            let count = front.len().min(out.len());
            out[..count].copy_from_slice(&front[..count]);
            deque.drain(..count);
            count
        })
    }
}

/// rtrb, which has one producer and one consumer.
pub struct Rtrb;

impl<T: Item> Queue<T> for Rtrb {
    type Tx = rtrb::Producer<T>;
    type Rx = rtrb::Consumer<T>;

    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
        assert_eq!(count, 1);
        vec![rtrb::RingBuffer::new(capacity)]
    }

    #[inline(always)]
    fn send(tx: &mut Self::Tx, items: &[T]) {
        retry(|| match items {
            [item] => tx.push(*item).is_ok().into(),
            _ => tx.push_entire_slice(items).is_ok().into(),
        });
    }

    #[inline(always)]
    fn receive(rx: &mut Self::Rx, out: &mut [T]) -> usize {
        retry(|| match out {
            [slot] => rx.pop().map(|item| *slot = item).is_ok().into(),
            _ => rx.pop_partial_slice(out).0.len(),
        })
    }
}

/// A channel with blocking calls for single items.
macro_rules! channel {
    ($name:ident, $library:ident) => {
        pub struct $name;

        impl<T: Item> Queue<T> for $name {
            type Tx = $library::Sender<T>;
            type Rx = $library::Receiver<T>;

            fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
                vec![$library::bounded(capacity); count]
            }

            #[inline(always)]
            fn send(tx: &mut Self::Tx, items: &[T]) {
                items.iter().for_each(|item| tx.send(*item).unwrap());
            }

            #[inline(always)]
            fn receive(rx: &mut Self::Rx, out: &mut [T]) -> usize {
                out.iter_mut().for_each(|slot| *slot = rx.recv().unwrap());
                out.len()
            }

            fn receive_within(rx: &mut Self::Rx, timeout: Duration) -> bool {
                rx.recv_timeout(timeout).is_ok()
            }
        }
    };
}
channel!(Channel, crossbeam_channel);
channel!(Kanal, kanal);

/// std's `sync_channel`, which has one consumer.
pub struct Std;

impl<T: Item> Queue<T> for Std {
    type Tx = mpsc::SyncSender<T>;
    type Rx = mpsc::Receiver<T>;

    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
        assert_eq!(count, 1);
        vec![mpsc::sync_channel(capacity)]
    }

    fn send(tx: &mut Self::Tx, items: &[T]) {
        items.iter().for_each(|item| tx.send(*item).unwrap());
    }

    fn receive(rx: &mut Self::Rx, out: &mut [T]) -> usize {
        out.iter_mut().for_each(|slot| *slot = rx.recv().unwrap());
        out.len()
    }
}
