//! Producers and consumers as tasks of one tokio runtime, with a worker for each core.

use crate::ours::{Make, Ours};
use crate::queues::CAPACITY;
use crate::shapes::{Run, sum_below};
use std::ops::Range;
use std::time::Instant;
use tokio::sync::mpsc;
use tokio::task::{JoinSet, unconstrained};
use wavequeue::{Consumer, Producer};

/// A channel that moves up to `N` items in a call, if it has such calls.
pub trait Awaited<const N: usize> {
    type Tx: Clone + Send + 'static;
    type Rx: Send + 'static;

    /// A new channel, with as many of `consumers` as it can have.
    fn ends(consumers: usize) -> (Self::Tx, Vec<Self::Rx>);

    /// Sends `numbers`, whose count is a multiple of `N`.
    fn produce(tx: Self::Tx, numbers: Range<u64>) -> impl Future<Output = ()> + Send + 'static;

    /// Receives until the producers are gone, and returns the sum.
    fn consume(rx: Self::Rx) -> impl Future<Output = u64> + Send + 'static;
}

/// `PAIRS` producers and as many consumers. No task has tokio's budget, which would make tokio's
/// channel alone yield while it could go on.
pub fn awaited<Q: Awaited<N>, const PAIRS: u64, const N: usize>(count: u64) -> Run {
    let each = (count / PAIRS).next_multiple_of(N as u64);
    let (tx, consumers) = Q::ends(PAIRS as usize);
    tokio::runtime::Builder::new_multi_thread().build().unwrap().block_on(async {
        let (start, mut producers) = (Instant::now(), JoinSet::new());
        let sums: JoinSet<u64> = consumers.into_iter().map(Q::consume).map(unconstrained).collect();
        for i in 0..PAIRS {
            producers.spawn(unconstrained(Q::produce(tx.clone(), i * each..(i + 1) * each)));
        }
        drop(tx);
        producers.join_all().await;
        assert_eq!(sums.join_all().await.iter().sum::<u64>(), sum_below(each * PAIRS), "checksum");
        Run { items: each * PAIRS, time: start.elapsed() }
    })
}

impl<M: Make + 'static, const N: usize> Awaited<N> for Ours<M> {
    type Tx = Producer<u64>;
    type Rx = Consumer<u64>;

    fn ends(consumers: usize) -> (Self::Tx, Vec<Self::Rx>) {
        let (tx, rx) = M::make(CAPACITY);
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

/// tokio's mpsc. It has one consumer whatever the shape, which beats sharing it under a mutex.
pub struct Tokio;

impl<const N: usize> Awaited<N> for Tokio {
    type Tx = mpsc::Sender<u64>;
    type Rx = mpsc::Receiver<u64>;

    fn ends(_consumers: usize) -> (Self::Tx, Vec<Self::Rx>) {
        let (tx, rx) = mpsc::channel(CAPACITY);
        (tx, vec![rx])
    }

    async fn produce(tx: Self::Tx, numbers: Range<u64>) {
        for first in numbers.step_by(N) {
            if N == 1 {
                tx.send(first).await.unwrap();
            } else {
                let permits = tx.reserve_many(N).await.unwrap();
                permits.zip(first..).for_each(|(permit, item)| permit.send(item));
            }
        }
    }

    async fn consume(mut rx: Self::Rx) -> u64 {
        let (mut items, mut sum) = (Vec::with_capacity(N), 0);
        if N == 1 {
            while let Some(item) = rx.recv().await {
                sum += item;
            }
        } else {
            while rx.recv_many(&mut items, N).await > 0 {
                sum += items.drain(..).sum::<u64>();
            }
        }
        sum
    }
}

/// A channel that sends one item in a call. `$rest` takes more without waiting, when `N` allows.
macro_rules! channel {
    ($name:ident, $library:ident, $send:ident, $receive:ident, |$rx:ident| $rest:expr) => {
        pub struct $name;

        impl<const N: usize> Awaited<N> for $name {
            type Tx = $library::Sender<u64>;
            type Rx = $library::Receiver<u64>;

            fn ends(consumers: usize) -> (Self::Tx, Vec<Self::Rx>) {
                let (tx, rx) = $library::bounded(CAPACITY);
                (tx, vec![rx; consumers])
            }

            async fn produce(tx: Self::Tx, numbers: Range<u64>) {
                for item in numbers {
                    if N == 1 || tx.try_send(item).is_err() {
                        tx.$send(item).await.unwrap();
                    }
                }
            }

            async fn consume($rx: Self::Rx) -> u64 {
                let mut sum = 0;
                while let Ok(item) = $rx.$receive().await {
                    sum += item + if N == 1 { 0 } else { $rest.sum::<u64>() };
                }
                sum
            }
        }
    };
}
channel!(AsyncChannel, async_channel, send, recv, |rx| (1..N).map_while(|_| rx.try_recv().ok()));
// `drain` takes all that there is under one lock, which may be more than `N`.
channel!(Flume, flume, send_async, recv_async, |rx| rx.drain());
