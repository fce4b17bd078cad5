//! Random schedules of eight threads, with sleep, timeouts and close. Run them with `cargo shuttle`.
#![cfg(wavequeue_shuttle)]

use shuttle::scheduler::RandomScheduler;
use shuttle::{Config, Runner, thread};
use std::time::Duration;
use wavequeue::{Consumer, Mask, Producer, Refusal};

const MOMENT: Duration = Duration::from_millis(10);

/// Returns the items that were accepted.
fn produce(id: u8, tx: &Producer<u8>) -> Vec<u8> {
    let offer = |round: u8| {
        let items = [0, 1].map(|lane| id * 10 + round * 2 + lane);
        let accepted = match (id + round) % 4 {
            0 => tx.push(items[0]).map_or(0, |_| 1),
            1 => tx.push_wave(Mask::first(2), &items).map_or(0, |_| 2),
            2 => tx.push_slice_timeout(&items, MOMENT).map_or_else(|error| error.pushed(), |_| 2),
            _ => tx.try_push(items[0]).map_or(0, |_| 1),
        };
        items.into_iter().take(accepted)
    };
    (0..3).flat_map(offer).collect()
}

fn consume(id: u8, rx: &Consumer<u8>) -> Vec<u8> {
    let mut got = Vec::new();
    for round in id.. {
        let result = match round % 4 {
            0 => rx.pop().map(|item| got.push(item)),
            1 => rx.read(2).map(|batch| got.extend(&batch)),
            2 => rx.pop_timeout(MOMENT).map(|item| got.push(item)),
            _ => rx.try_pop().map(|item| got.push(item)),
        };
        if result == Err(Refusal::Closed) {
            break;
        }
    }
    got
}

fn eight_threads(make: fn(usize) -> (Producer<u8>, Consumer<u8>), closes_early: bool) {
    let (tx, rx) = make(2);
    let producers = [0, 1, 2, 3]
        .map(|id| (id, tx.clone()))
        .map(|(id, tx)| thread::spawn(move || produce(id, &tx)));
    let consumers = [0, 1, 2]
        .map(|id| (id, rx.clone()))
        .map(|(id, rx)| thread::spawn(move || consume(id, &rx)));
    drop(tx);
    let mut delivered: Vec<u8> = rx.pop().into_iter().collect();
    if closes_early {
        rx.close();
    }
    let mut accepted = producers.map(|producer| producer.join().unwrap()).concat();
    delivered.extend(consumers.map(|consumer| consumer.join().unwrap()).concat());
    accepted.sort_unstable();
    delivered.sort_unstable();
    assert_eq!(accepted, delivered);
}

fn check(make: fn(usize) -> (Producer<u8>, Consumer<u8>)) {
    for closes_early in [false, true] {
        let schedules = RandomScheduler::new_from_seed(1, 10_000);
        Runner::new(schedules, Config::new()).run(move || eight_threads(make, closes_early));
    }
}

#[test]
fn bounded() {
    check(wavequeue::bounded);
}

#[test]
fn ticketed() {
    check(wavequeue::ticketed);
}
