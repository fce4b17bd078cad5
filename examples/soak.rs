//! Moves a billion items with every kind of call, and checks that none is lost, repeated or out of
//! order.

use clap::Parser;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};
use wavequeue::{Consumer, Mask, Producer, Refusal};

#[derive(Parser)]
struct Options {
    /// The number of items in all.
    #[arg(long, default_value_t = 1_000_000_000)]
    items: u64,
    /// The number of producers, and of consumers.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=256))]
    threads: u64,
    /// Use `ticketed` in place of `bounded`.
    #[arg(long)]
    ticketed: bool,
}

const BRIEFLY: Duration = Duration::from_micros(20);

/// Pushes `numbers` in order.
fn produce(tx: &Producer<u64>, numbers: std::ops::Range<u64>) {
    let (mut rng, mut next) = (fastrand::Rng::with_seed(numbers.start), numbers.start);
    while next < numbers.end {
        let items: [u64; 64] = std::array::from_fn(|i| next + i as u64);
        let len = rng.u64(1..=64).min(numbers.end - next) as usize;
        let items = &items[..len];
        next += match rng.u8(..8) {
            0 => tx.push(next).map_or(0, |_| 1),
            1 => tx.push_iter(items.iter().copied()).map_or(0, |_| len),
            2 => tx.try_push_slice(items).map_or_else(|error| error.pushed(), |_| len),
            3 => tx.push_wave_timeout(Mask::first(len), items, BRIEFLY).map_or(0, |_| len),
            _ => tx.push_wave(Mask::first(len), items).map_or(0, |_| len),
        } as u64;
    }
}

fn copy(batch: &wavequeue::Batch<'_, u64>, buffer: &mut [u64]) -> usize {
    buffer.iter_mut().zip(batch).for_each(|(to, from)| *to = *from);
    batch.len()
}

/// Ticks off each item in `seen`. Each producer pushes `share` numbers.
fn consume(rx: &Consumer<u64>, seed: u64, share: u64, seen: &[AtomicU64]) {
    let (mut rng, mut buffer, mut expected) = (fastrand::Rng::with_seed(seed), [0; 200], [0; 256]);
    loop {
        let result = match rng.u8(..4) {
            0 => rx.pop_timeout(BRIEFLY).map(|item| buffer[0] = item).map(|()| 1),
            1 => rx.try_pop_slice(&mut buffer),
            2 => rx.read(buffer.len()).map(|batch| copy(&batch, &mut buffer)),
            _ => rx.pop_slice(&mut buffer),
        };
        let count = match result {
            Err(Refusal::Closed) => return,
            result => result.unwrap_or(0),
        };
        for run in buffer[..count].chunk_by(|&a, &b| b == a + 1 && b % 64 != 0) {
            let (first, bits) = (run[0], Mask::first(run.len()).bits() << (run[0] % 64));
            let expected = &mut expected[(first / share) as usize];
            assert!(first >= *expected, "{first} is out of order");
            *expected = first + run.len() as u64;
            let before = seen[(first / 64) as usize].fetch_or(bits, Relaxed);
            assert_eq!(before & bits, 0, "a repeat near {first}");
        }
    }
}

fn main() {
    let Options { items, threads, ticketed } = Options::parse();
    let share = items.div_ceil(threads).next_multiple_of(64);
    let seen: Vec<_> = (0..items.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
    let (tx, rx) = if ticketed { wavequeue::ticketed(4000) } else { wavequeue::bounded(4000) };
    let start = Instant::now();
    thread::scope(|s| {
        for (id, tx) in (0..).zip(vec![tx; threads as usize]) {
            let (rx, seen) = (&rx, &seen);
            s.spawn(move || produce(&tx, id * share..items.min((id + 1) * share)));
            s.spawn(move || consume(rx, id, share, seen));
        }
    });
    let arrived: u64 = seen.iter().map(|word| u64::from(word.load(Relaxed).count_ones())).sum();
    assert_eq!(arrived, items, "items were lost");
    println!("{items} items in {:.1?}: none lost, repeated or out of order", start.elapsed());
}
