//! One producer and one consumer, for tracking the queue's own speed. `cargo compare-cpu` sets it
//! beside its peers.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::time::{Duration, Instant};
use std::{array, thread};
use wavequeue::{Consumer, Mask, Producer};

const CAPACITY: usize = 4096;

/// Times `calls` pushes of `N` items, and checks the sum of what arrives.
fn stream<const N: usize>(calls: u64, tx: &Producer<u64>, rx: &Consumer<u64>) -> Duration {
    let (count, start) = (calls * N as u64, Instant::now());
    thread::scope(|s| {
        s.spawn(|| {
            for first in (0..count).step_by(N) {
                let items: [u64; N] = array::from_fn(|lane| first + lane as u64);
                tx.push_wave(Mask::first(N), &items).unwrap();
            }
        });
        let (mut items, mut left, mut sum) = ([0; N], count, 0u64);
        while left > 0 {
            let got = rx.pop_slice(&mut items).unwrap();
            sum = items[..got].iter().fold(sum, |sum, &item| sum.wrapping_add(item));
            left -= got as u64;
        }
        assert_eq!(sum, (u128::from(count) * u128::from(count - 1) / 2) as u64);
    });
    start.elapsed()
}

fn waves_of<const N: usize>(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("{N} a call"));
    group.throughput(Throughput::Elements(N as u64));
    for (name, (tx, rx)) in
        [("bounded", wavequeue::bounded(CAPACITY)), ("ticketed", wavequeue::ticketed(CAPACITY))]
    {
        group.bench_function(name, |b| b.iter_custom(|calls| stream::<N>(calls, &tx, &rx)));
    }
}

criterion_group!(benches, waves_of::<64>, waves_of::<1>);
criterion_main!(benches);
