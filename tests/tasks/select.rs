//! Waiting for several ends at once.

use crate::{MOMENT, PATIENCE, block_on, pending, queues};
use std::task::Poll;
use std::thread;
use std::time::Duration;
use wavequeue::{Mask, Refusal, Select};

#[test]
fn it_reports_the_end_that_is_ready_whatever_its_kind() {
    let (all, (words, from_words)) = (queues(1), wavequeue::bounded(1));
    let mut select = Select::new();
    assert_eq!(select.ready(), Err(Refusal::Closed));
    assert_eq!(select.consumer(&from_words), 0);
    for (index, (tx, rx)) in (1..).step_by(2).zip(&all) {
        assert_eq!([select.consumer(rx), select.producer(tx)], [index, index + 1]);
        assert_eq!(select.try_ready(), Ok(index + 1));
        thread::scope(|s| {
            tx.push(1).unwrap();
            assert!(select.remove(index) && !select.remove(index));
            assert_eq!(select.try_ready(), Err(Refusal::Empty));
            assert_eq!(select.ready_timeout(MOMENT), Err(Refusal::TimedOut));
            s.spawn(|| (thread::sleep(MOMENT), rx.pop()));
            assert_eq!(select.ready(), Ok(index + 1));
            tx.try_push(2).unwrap();
        });
    }
    words.push("done").unwrap();
    assert_eq!(select.ready_timeout(Duration::ZERO), Ok(0));
}

#[test]
fn ready_ends_take_turns() {
    let (all, mut select) = ([(); 20].map(|()| wavequeue::bounded(1)), Select::new());
    all.iter().for_each(|(_, rx)| _ = select.consumer(rx));
    assert_eq!(select.ready_timeout(MOMENT), Err(Refusal::TimedOut));
    [3, 11, 19].into_iter().for_each(|index| _ = all[index].0.push(()).unwrap());
    assert_eq!([(); 6].map(|()| select.ready().unwrap()), [3, 11, 19, 3, 11, 19]);
}

#[test]
fn hundreds_of_queues_lose_no_wakeup() {
    let all: Vec<_> = (0..100).flat_map(|_| queues(2)).collect();
    for form in 0..3 {
        let mut select = Select::new();
        all.iter().for_each(|(_, rx)| _ = select.consumer(rx));
        select.set_spin(if form == 0 { Duration::ZERO } else { MOMENT / 1000 });
        thread::scope(|s| {
            for seed in 0..2 {
                let (all, mut rng) = (&all, fastrand::Rng::with_seed(seed));
                s.spawn(move || {
                    for _ in 0..2000 {
                        let index = rng.usize(..all.len());
                        all[index]
                            .0
                            .wait_handled(all[index].0.push(index as u64).unwrap())
                            .unwrap();
                    }
                });
            }
            for _ in 0..4000 {
                let index = if form == 2 {
                    block_on(select.ready_async())
                } else {
                    select.ready_timeout(PATIENCE)
                };
                assert_eq!(all[index.unwrap()].1.try_pop(), index.map(|index| index as u64));
            }
        });
    }
}

#[test]
fn it_reports_a_close_and_counts_as_no_handle() {
    for (tx, rx) in queues(1) {
        let mut select = Select::new();
        select.consumer(&rx);
        let (task, mut future) = pending(select.ready_async());
        tx.close();
        task.await_wakeup();
        assert_eq!(task.poll(future.as_mut()), Poll::Ready(Ok(0)));
    }
    let ((tx, rx), mut select) = (wavequeue::bounded(1), Select::new());
    tx.push(1).unwrap();
    let _ = (select.producer(&tx), select.consumer(&rx));
    drop(rx);
    assert!(select.remove(1) && tx.is_deserted());
    assert_eq!(select.ready(), Ok(0));
}

/// Were it reported, its caller would go round a loop of `Busy`.
#[test]
fn an_end_that_is_held_for_long_is_not_ready() {
    for (tx, rx) in queues(2) {
        let mut select = Select::new();
        select.consumer(&rx);
        tx.push_slice(&[1, 2]).unwrap();
        let batch = rx.read(1).unwrap();
        let (task, future) = pending(select.ready_async());
        drop(batch);
        task.await_wakeup();
        assert_eq!(block_on(future), Ok(0));

        thread::scope(|s| {
            s.spawn(|| rx.pop_wave(Mask::first(2), &mut [0; 2]).unwrap());
            while select.ready_timeout(MOMENT).is_ok() {}
            s.spawn(|| (thread::sleep(MOMENT), tx.push_slice(&[3, 4])));
            assert_eq!(select.ready(), Ok(0));
        });
    }
}

#[cfg(feature = "shm")]
#[test]
fn it_reports_a_deserted_segment() {
    let segment = wavequeue::shm::Segment::<u64>::anonymous(1).unwrap().fail_when_deserted();
    let (tx, rx, mut select) = (segment.producer(), segment.consumer().unwrap(), Select::new());
    select.consumer(&rx);
    thread::spawn(move || (thread::sleep(MOMENT), drop(tx)));
    assert_eq!((select.ready(), rx.try_pop()), (Ok(0), Err(Refusal::Deserted)));
}

/// An event loop polls a new future each time round.
#[test]
fn the_waker_outlives_the_future() {
    for (tx, rx) in queues(1) {
        let mut select = Select::new();
        select.consumer(&rx);
        let (task, future) = pending(select.ready_async());
        drop(future);
        tx.push(1).unwrap();
        task.await_wakeup();
    }
}

#[test]
fn try_ready_sees_every_push_that_has_returned() {
    for (tx, rx) in queues(1) {
        let mut select = Select::new();
        select.consumer(&rx);
        for _ in 0..200 {
            drop(pending(select.ready_async()));
            tx.push(1).unwrap();
            assert_eq!((select.try_ready(), rx.try_pop()), (Ok(0), Ok(1)));
        }
    }
}

#[cfg(feature = "shm")]
#[test]
fn an_end_that_is_always_ready_hides_no_death() {
    let segment = wavequeue::shm::Segment::<u64>::anonymous(1).unwrap().fail_when_deserted();
    let ((busy, _kept), rx) = (wavequeue::bounded::<u64>(1), segment.consumer().unwrap());
    for is_awaited in [false, true] {
        let (tx, mut select) = (segment.producer(), Select::new());
        let [_, dead] = [select.producer(&busy), select.consumer(&rx)];
        let mut next = || if is_awaited { block_on(select.ready_async()) } else { select.ready() };
        assert!((0..9).all(|_| next() != Ok(dead)));
        drop(tx);
        crate::eventually(|| next() == Ok(dead));
    }
}

#[test]
fn a_new_select_for_each_round_gives_every_ready_end_turns() {
    let all = [(); 3].map(|()| wavequeue::bounded::<u64>(1));
    let round = |_| {
        let mut select = Select::new();
        all.iter().for_each(|(tx, _)| _ = select.producer(tx));
        select.ready().unwrap()
    };
    assert_eq!(std::collections::BTreeSet::from_iter((0..200).map(round)).len(), all.len());
}
