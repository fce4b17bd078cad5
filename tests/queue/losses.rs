//! Ordinary programs that must lose nothing, and be told the truth.

use crate::{both, every};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use wavequeue::Batch;

#[test]
fn a_batch_counts_as_handled_only_as_far_as_it_was_iterated() {
    type Use = fn(&Batch<'_, u64>);
    let uses: [(Use, u64); 12] = [
        (|_| {}, 4),
        (|batch| _ = format!("{batch:?}"), 4),
        (|batch| _ = batch.as_slices(), 4),
        (|batch| for _ in batch {}, 4),
        (|batch| _ = batch.iter().sum::<u64>(), 4),
        (|batch| _ = batch.iter().rev().count(), 4),
        (|batch| _ = batch.iter().take(4).count(), 4),
        (|batch| _ = (batch.iter().count(), batch.iter().next()), 4),
        (|batch| _ = batch.iter().try_for_each(|&item| (item != 2).then_some(())), 2),
        (|batch| _ = (batch.iter().nth(2), batch.iter().next(), format!("{batch:?}")), 3),
        (|batch| _ = batch.iter().next_back(), 0),
        (|batch| _ = batch.iter().take(0).count(), 0),
    ];
    for (using, handled) in uses {
        for (tx, rx) in every(5) {
            // So that the batch wraps.
            tx.push_slice(&[0; 3]).unwrap();
            drop(rx.read(3));
            tx.push_slice(&[1, 2, 3, 4]).unwrap();
            using(&rx.read(4).unwrap());
            assert_eq!(tx.is_quiet(), handled == 4);
            assert!(rx.try_iter().eq(handled + 1..=4));
        }
    }
}

#[test]
fn a_loop_that_ends_early_drops_only_the_items_that_it_was_given() {
    for (tx, rx) in both(3) {
        let item = std::sync::Arc::new(());
        tx.push_iter(vec![item.clone(); 3]).unwrap();
        assert!(rx.read(3).unwrap().iter().next().is_some());
        assert_eq!((std::sync::Arc::strong_count(&item), rx.len()), (3, 2));
    }
}

#[test]
fn an_item_does_not_wait_for_one_that_its_iterator_has_not_promised() {
    for (tx, rx) in every(64) {
        let (feed, fed) = mpsc::channel();
        let pusher = thread::spawn(move || tx.push_iter(fed).is_ok());
        for item in 0..3 {
            feed.send(item).unwrap();
            assert_eq!(rx.pop_timeout(Duration::from_secs(20)), Ok(item));
        }
        drop(feed);
        assert!(pusher.join().unwrap());
    }
}

#[test]
fn the_items_that_the_last_consumer_drops_no_longer_count() {
    for (tx, rx) in both(2) {
        tx.push_slice(&[1, 2]).unwrap();
        drop(rx);
        assert_eq!((tx.len(), tx.stats().len, tx.is_empty(), tx.is_full()), (0, 0, true, false));
    }
}
