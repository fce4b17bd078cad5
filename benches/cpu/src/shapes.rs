//! The workloads. Each moves about `count` items, checks their number and sum, and returns how
//! many it moved and how long that took.

use crate::idle::on_busy_cores;
use crate::queues::{CAPACITY, Item, Queue};
use std::ops::Range;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};
use wavequeue::Mask;

pub struct Run {
    pub items: u64,
    pub time: Duration,
}

impl Run {
    pub fn nanos_each(&self) -> f64 {
        self.time.as_nanos() as f64 / self.items as f64
    }
}

pub type Job<'a> = Box<dyn FnOnce() -> u64 + Send + 'a>;

/// Starts the jobs together, and checks that their results add up to `expected`.
pub fn race(jobs: Vec<Job<'_>>, expected: u64) -> Duration {
    let start = Barrier::new(jobs.len());
    let timed = |job: Job<'_>| {
        start.wait();
        (Instant::now(), job(), Instant::now())
    };
    let results: Vec<(Instant, u64, Instant)> = thread::scope(|s| {
        let threads: Vec<_> = jobs.into_iter().map(|job| s.spawn(|| timed(job))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(
        results.iter().fold(0, |sum: u64, result| sum.wrapping_add(result.1)),
        expected,
        "checksum"
    );
    results.iter().map(|result| result.2).max().unwrap()
        - results.iter().map(|result| result.0).min().unwrap()
}

pub fn sum_below(count: u64) -> u64 {
    (u128::from(count) * u128::from(count - 1) / 2) as u64
}

#[inline(always)]
pub fn produce<T: Item, const N: usize>(numbers: Range<u64>, mut send: impl FnMut(&[T; N])) {
    for first in numbers.step_by(N) {
        send(&std::array::from_fn(|i| T::of(first + i as u64)));
    }
}

/// Takes exactly `count` items, and returns their sum.
#[inline(always)]
pub fn consume<T: Item, const N: usize>(
    mut count: u64,
    mut receive: impl FnMut(&mut [T]) -> usize,
) -> u64 {
    let (mut items, mut sum) = ([T::of(0); N], 0u64);
    while count > 0 {
        let got = if count >= N as u64 {
            receive(&mut items)
        } else {
            receive(&mut items[..count as usize])
        };
        sum = items[..got].iter().fold(sum, |sum, item| sum.wrapping_add(item.number()));
        count -= got as u64;
    }
    sum
}

/// `PAIRS` producers and as many consumers, `N` items a call.
pub fn stream<Q: Queue<T>, T: Item, const PAIRS: u64, const N: usize>(count: u64) -> Run {
    stream_through::<Q, T, PAIRS, N, CAPACITY>(count)
}

/// The same, through a queue of `SLOTS`.
pub fn stream_through<
    Q: Queue<T>,
    T: Item,
    const PAIRS: u64,
    const N: usize,
    const SLOTS: usize,
>(
    count: u64,
) -> Run {
    let each = (count / PAIRS).next_multiple_of(N as u64);
    let mut jobs: Vec<Job<'_>> = Vec::new();
    for (i, (mut tx, mut rx)) in (0..).zip(Q::ends(PAIRS as usize, SLOTS)) {
        jobs.push(Box::new(move || {
            produce::<T, N>(i * each..(i + 1) * each, |items| Q::send(&mut tx, items));
            0
        }));
        jobs.push(Box::new(move || consume::<T, N>(each, |out| Q::receive(&mut rx, out))));
    }
    Run { items: each * PAIRS, time: race(jobs, sum_below(each * PAIRS)) }
}

/// One producer whose waves have a random half of their lanes active, and one consumer.
pub fn half_masks<Q: Queue<u64>>(count: u64) -> Run {
    let mut rng = fastrand::Rng::with_seed(1);
    let masks: Vec<Mask> = (0..256).map(|_| Mask::from_bits(rng.u64(..))).collect();
    let values: [u64; 64] = std::array::from_fn(|lane| lane as u64);
    let rounds = count.div_ceil(256 * 32);
    let items = rounds * masks.iter().map(|mask| mask.count() as u64).sum::<u64>();
    let expected = rounds * masks.iter().flat_map(|mask| mask.lanes()).sum::<usize>() as u64;
    let (mut tx, mut rx) = Q::ends(1, CAPACITY).remove(0);
    let producer = || {
        let mut packed = [0; 64];
        for _ in 0..rounds {
            masks.iter().for_each(|&mask| Q::send_wave(&mut tx, mask, &values, &mut packed));
        }
        0
    };
    let consumer = || consume::<u64, 64>(items, |out| Q::receive(&mut rx, out));
    Run { items, time: race(vec![Box::new(producer), Box::new(consumer)], expected) }
}

/// Two threads that each push `N` items and then pop as many.
pub fn push_then_pop<Q: Queue<u64>, const N: usize>(count: u64) -> Run {
    let each = (count / 2).next_multiple_of(N as u64);
    let job = |(i, (mut tx, mut rx)): (u64, (Q::Tx, Q::Rx))| -> Job<'_> {
        Box::new(move || {
            let mut sum = 0u64;
            produce::<u64, N>(i * each..(i + 1) * each, |items| {
                Q::send(&mut tx, items);
                sum = sum.wrapping_add(consume::<u64, N>(N as u64, |out| Q::receive(&mut rx, out)));
            });
            sum
        })
    };
    Run {
        items: each * 2,
        time: race((0..).zip(Q::ends(2, CAPACITY)).map(job).collect(), sum_below(each * 2)),
    }
}

/// Sends `count` items there and back, one at a time, calling `after` when each has returned.
fn ping_pong<Q: Queue<u64>>(count: u64, mut after: impl FnMut() + Send) -> Duration {
    let ((mut ping, mut pinged), (mut pong, mut ponged)) =
        (Q::ends(1, CAPACITY).remove(0), Q::ends(1, CAPACITY).remove(0));
    let client = || {
        let trip = |number| {
            let mut reply = [0];
            Q::send(&mut ping, &[number]);
            Q::receive(&mut ponged, &mut reply);
            after();
            reply[0]
        };
        (0..count).map(trip).sum()
    };
    let server = || {
        let mut item = [0];
        for _ in 0..count {
            Q::receive(&mut pinged, &mut item);
            Q::send(&mut pong, &item);
        }
        0
    };
    race(vec![Box::new(client), Box::new(server)], sum_below(count))
}

pub fn round_trip<Q: Queue<u64>>(count: u64) -> Run {
    Run { items: count, time: ping_pong::<Q>(count, || {}) }
}

pub fn busy_round_trip<Q: Queue<u64>>(count: u64) -> Run {
    on_busy_cores(|| round_trip::<Q>(count))
}

/// The time that `count` round trips would take if all were as slow as the 99th percentile. Each
/// includes one reading of the clock.
pub fn round_trip_p99<Q: Queue<u64>>(count: u64) -> Run {
    let (mut times, mut last) = (Vec::with_capacity(count as usize), Instant::now());
    ping_pong::<Q>(count, || {
        let before = std::mem::replace(&mut last, Instant::now());
        times.push(last - before);
    });
    times.sort();
    Run { items: count, time: times[times.len() * 99 / 100] * count as u32 }
}
