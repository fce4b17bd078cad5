//! Producers and consumers as tasks of one tokio runtime, with a worker for each core.

use crate::queues::CAPACITY;
use crate::shapes::{Run, sum_below};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use tokio::sync::mpsc;
use tokio::task::{JoinSet, unconstrained};

/// A channel that moves up to `N` items in a call, if it has such calls.
pub trait Awaited<const N: usize> {
    type Tx: Clone + Send + 'static;
    type Rx: Send + 'static;

    /// A new channel, with as many of `consumers` as it can have.
    fn ends(consumers: usize, capacity: usize) -> (Self::Tx, Vec<Self::Rx>);

    /// Sends `numbers`, whose count is a multiple of `N`.
    fn produce(tx: Self::Tx, numbers: Range<u64>) -> impl Future<Output = ()> + Send + 'static;

    /// Receives until the producers are gone, and returns the sum.
    fn consume(rx: Self::Rx) -> impl Future<Output = u64> + Send + 'static;
}

/// `PAIRS` producers and as many consumers. No task has tokio's budget, which would make tokio's channel
/// yield more often than the others.
pub fn awaited<Q: Awaited<N>, const PAIRS: u64, const N: usize>(count: u64) -> Run {
    let each = (count / PAIRS).next_multiple_of(N as u64);
    let (tx, consumers) = Q::ends(PAIRS as usize, CAPACITY);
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

/// The processor time for an item, while `TASKS` tasks wait to push to a queue of 64 slots. All run on
/// one thread, and the clock starts once they all wait.
pub fn crowded<Q: Awaited<1>, const TASKS: u64>(count: u64) -> Run {
    let each = count.div_ceil(TASKS);
    let (tx, mut consumers) = Q::ends(1, 64);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let begun = Arc::new(AtomicU64::new(0));
        for first in (0..TASKS).map(|task| task * each) {
            let (begun, push) = (Arc::clone(&begun), Q::produce(tx.clone(), first..first + each));
            tokio::spawn(unconstrained(async move {
                begun.fetch_add(1, Relaxed);
                push.await;
            }));
        }
        drop(tx);
        while begun.load(Relaxed) < TASKS {
            tokio::task::yield_now().await;
        }
        let start = Instant::now();
        let sum = tokio::spawn(unconstrained(Q::consume(consumers.remove(0)))).await.unwrap();
        assert_eq!(sum, sum_below(each * TASKS), "checksum");
        Run { items: each * TASKS, time: start.elapsed() }
    })
}

/// tokio's mpsc. It has one consumer whatever the shape, which beats sharing it under a mutex.
pub struct Tokio;

impl<const N: usize> Awaited<N> for Tokio {
    type Tx = mpsc::Sender<u64>;
    type Rx = mpsc::Receiver<u64>;

    fn ends(_consumers: usize, capacity: usize) -> (Self::Tx, Vec<Self::Rx>) {
        let (tx, rx) = mpsc::channel(capacity);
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

            fn ends(consumers: usize, capacity: usize) -> (Self::Tx, Vec<Self::Rx>) {
                let (tx, rx) = $library::bounded(capacity);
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
