//! The page heap beside the system allocator, and beside a heap ten times larger.
//!
//! Each iteration is one allocation and one free, with the heap in the state that the group names.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use std::hint::black_box;
use std::iter;
use wavequeue::{Heap, Mask};

const SIZES: [usize; 3] = [64, 2048, 65536];
const HEAPS: [(&str, usize); 2] = [("4 MiB", 4 << 20), ("40 MiB", 40 << 20)];

fn system(size: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(size))
}

/// Allocates a block and frees it at once.
fn empty(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("empty");
    for size in SIZES {
        group.bench_function(BenchmarkId::new("system", size), |b| b.iter(|| system(size)));
        for (name, bytes) in HEAPS {
            let heap = Heap::new(bytes).unwrap();
            group.bench_function(BenchmarkId::new(name, size), |b| {
                b.iter(|| heap.alloc(size).unwrap())
            });
        }
    }
}

/// Holds blocks of random sizes up to twice `mean` in three quarters of `bytes`, and replaces one.
fn replace<B>(
    b: &mut criterion::Bencher<'_>,
    bytes: usize,
    mean: usize,
    alloc: impl Fn(usize) -> B,
) {
    let mut rng = fastrand::Rng::with_seed(1);
    let count = bytes / 4 * 3 / (mean + Heap::PAGE / 2);
    let mut held: Vec<_> =
        iter::repeat_with(|| Some(alloc(rng.usize(1..=2 * mean)))).take(count).collect();
    b.iter(|| {
        let slot = &mut held[rng.usize(..count)];
        *slot = None;
        *slot = Some(alloc(rng.usize(1..=2 * mean)));
    });
}

fn crowded(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("three quarters full");
    for mean in [64, 2048] {
        for (name, bytes) in HEAPS {
            let heap = Heap::new(bytes).unwrap();
            group.bench_function(BenchmarkId::new(format!("system, as for {name}"), mean), |b| {
                replace(b, bytes, mean, system);
            });
            group.bench_function(BenchmarkId::new(name, mean), |b| {
                // Now and then the free pages are too scattered for a block, and the refusal is timed too.
                replace(b, bytes, mean, |size| heap.alloc(size).ok());
            });
        }
    }
}

/// Allocates 64 bytes for each of 64 lanes, and frees them one by one.
fn wave(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("wave");
    group.throughput(Throughput::Elements(Mask::LANES as u64));
    group.bench_function("system", |b| b.iter(|| [64; Mask::LANES].map(system)));
    let heap = Heap::default();
    group.bench_function("4 MiB", |b| {
        b.iter(|| heap.alloc_wave(Mask::ALL, &[64; Mask::LANES]).unwrap())
    });
}

criterion_group!(benches, empty, crowded, wave);
criterion_main!(benches);
