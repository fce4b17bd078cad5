//! The push that displaces the oldest item.

use crate::{both, every, settle};
use std::sync::Arc;
use std::thread;
use wavequeue::{PushError, Refusal};

const COUNT: u64 = if cfg!(miri) { 30 } else { 20_000 };

fn parts<T>(error: PushError<T>) -> (Refusal, T) {
    (error.refusal(), error.into_inner())
}

#[test]
fn only_a_full_queue_loses_its_oldest_item() {
    for capacity in [1, 3] {
        for (tx, rx) in every(capacity as usize) {
            for item in 0..10_u64 {
                assert_eq!([tx.is_full(), rx.is_full()], [item >= capacity; 2]);
                assert_eq!(tx.force_push(item), Ok(item.checked_sub(capacity)));
            }
            assert_eq!(tx.try_push(10).unwrap_err().refusal(), Refusal::Full);
            tx.close();
            assert_eq!(tx.force_push(10).map_err(parts), Err((Refusal::Closed, (10, None))));
            assert!(rx.iter().eq(10 - capacity..10));
        }
    }
}

#[test]
fn it_wakes_a_consumer_and_a_wait_for_the_displaced_item() {
    for (tx, rx) in every(1) {
        thread::scope(|s| {
            let consumer = s.spawn(|| rx.pop());
            settle();
            assert_eq!(tx.force_push(1), Ok(None));
            assert_eq!(consumer.join().unwrap(), Ok(1));

            let (tx, position) = (&tx, tx.push(2).unwrap());
            s.spawn(move || tx.wait_handled(position).unwrap());
            settle();
            assert_eq!(tx.force_push(3), Ok(Some(2)));
        });
        assert!(!tx.is_quiet());
    }
}

#[test]
fn it_passes_a_sleeping_producer_and_does_not_strand_it() {
    for (tx, rx) in every(2) {
        tx.push_all(&[1, 2]).unwrap();
        thread::scope(|s| {
            s.spawn(|| tx.push(5).unwrap());
            settle();
            assert_eq!([3, 4].map(|item| tx.force_push(item)), [Ok(Some(1)), Ok(Some(2))]);
            assert!(rx.iter().take(3).eq(3..=5));
        });
    }
}

#[test]
fn it_takes_nothing_from_a_batch_and_does_not_wait_for_a_draft() {
    for (tx, rx) in every(2) {
        let draft = tx.write(1).unwrap();
        assert_eq!(tx.force_push(9).map_err(parts), Err((Refusal::Busy, (9, None))));
        drop(draft);
        tx.push(1).unwrap();
        let batch = rx.read(1).unwrap();
        assert_eq!(tx.force_push(2), Ok(None));
        assert_eq!(tx.force_push(9).map_err(parts), Err((Refusal::Busy, (9, None))));
        assert!(batch.iter().eq(&[1]));
        drop(batch);
        assert_eq!([3, 4].map(|item| tx.force_push(item)), [Ok(None), Ok(Some(2))]);
    }
}

#[test]
fn each_item_is_popped_or_displaced_once() {
    for (tx, rx) in every(3) {
        let force = |mut item| loop {
            match tx.force_push(item).map_err(parts) {
                Ok(oldest) => return oldest,
                // Between processes, a holder that has lost its core counts as stopped.
                Err((Refusal::Busy, (refused, None))) => item = refused,
                Err(error) => panic!("{error:?}"),
            }
        };
        let mut seen: Vec<u64> = thread::scope(|s| {
            let consumer = s.spawn(|| rx.iter().collect::<Vec<_>>());
            let forcers = [0, COUNT].map(|first| {
                s.spawn(move || (first..first + COUNT).filter_map(force).collect::<Vec<_>>())
            });
            tx.push_iter(2 * COUNT..3 * COUNT).unwrap();
            let displaced = forcers.map(|forcer| forcer.join().unwrap());
            tx.close();
            [displaced.concat(), consumer.join().unwrap()].concat()
        });
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..3 * COUNT));
    }
}

#[test]
fn the_last_consumers_drop_frees_each_item_once() {
    let item = Arc::new(());
    for (tx, rx) in (0..COUNT / 200 + 1).flat_map(|_| both(2)) {
        thread::scope(|s| {
            s.spawn(|| drop(rx));
            while tx.force_push(item.clone()).is_ok() {}
        });
        assert_eq!(Arc::strong_count(&item), 1);
    }
}

#[test]
fn the_last_consumers_drop_does_not_wait_for_a_forgotten_batch() {
    let item = Arc::new(());
    for (tx, rx) in both(1) {
        tx.push(item.clone()).unwrap();
        std::mem::forget(rx.read(1).unwrap());
        drop(rx);
        assert_eq!(Arc::strong_count(&item), 1);
    }
}
