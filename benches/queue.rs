//! One producer and one consumer, beside crossbeam's `ArrayQueue` and a bulk mutex. The full
//! comparison is `cargo compare-cpu`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use crossbeam_queue::ArrayQueue;
use crossbeam_utils::Backoff;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};
use wavequeue::Mask;

const CAPACITY: usize = 4096;

/// Times `calls` pushes of `N` items. `push` takes them all, and `pop` returns how many it got.
fn stream<const N: usize>(
    calls: u64,
    push: impl Fn(&[u64; N]) + Sync,
    pop: impl Fn(&mut [u64; N]) -> usize,
) -> Duration {
    let (count, start) = (calls * N as u64, Instant::now());
    thread::scope(|s| {
        s.spawn(|| {
            (0..count).step_by(N).for_each(|first| push(&std::array::from_fn(|i| first + i as u64)))
        });
        let (mut items, mut left, mut sum) = ([0; N], count, 0u64);
        while left > 0 {
            let got = pop(&mut items);
            sum = items[..got].iter().fold(sum, |sum, &item| sum.wrapping_add(item));
            left -= got as u64;
        }
        assert_eq!(sum, (u128::from(count) * u128::from(count - 1) / 2) as u64);
    });
    start.elapsed()
}

fn retry(mut attempt: impl FnMut() -> usize) -> usize {
    let backoff = Backoff::new();
    loop {
        match attempt() {
            0 => backoff.snooze(),
            moved => return moved,
        }
    }
}

fn compare<const N: usize>(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("{N} a call"));
    group.throughput(Throughput::Elements(N as u64));
    for (name, (tx, rx)) in
        [("bounded", wavequeue::bounded(CAPACITY)), ("ticketed", wavequeue::ticketed(CAPACITY))]
    {
        let push = |items: &[u64; N]| _ = tx.push_wave(Mask::first(N), items).unwrap();
        group.bench_function(name, |b| {
            b.iter_custom(|calls| stream(calls, push, |out| rx.pop_slice(out).unwrap()))
        });
    }

    let queue = ArrayQueue::new(CAPACITY);
    let push = |items: &[u64; N]| {
        items.iter().for_each(|&item| _ = retry(|| queue.push(item).is_ok().into()))
    };
    let pop = |out: &mut [u64; N]| {
        retry(|| out.iter_mut().map_while(|slot| queue.pop().map(|item| *slot = item)).count())
    };
    group.bench_function("ArrayQueue", |b| b.iter_custom(|calls| stream(calls, push, pop)));

    let deque = Mutex::new(VecDeque::with_capacity(CAPACITY));
    let try_push = |items: &[u64; N]| {
        Some(deque.lock())
            .filter(|deque| deque.len() + N <= CAPACITY)
            .map(|mut deque| deque.extend(items))
    };
    let try_pop = |out: &mut [u64; N]| {
        let mut deque = deque.lock();
        let count = deque.as_slices().0.len().min(N);
        out[..count].copy_from_slice(&deque.as_slices().0[..count]);
        deque.drain(..count).len()
    };
    let push = |items: &[u64; N]| _ = retry(|| try_push(items).is_some().into());
    group.bench_function("bulk mutex", |b| {
        b.iter_custom(|calls| stream(calls, push, |out| retry(|| try_pop(out))))
    });
}

criterion_group!(benches, compare::<64>, compare::<1>);
criterion_main!(benches);
