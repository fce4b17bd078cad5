//! Waits on a stream to the host: who reads the host's cursor, and the calls that may give up.

use crate::calls::Status::{self, Aborted, Closed, Full, TimedOut};
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::{Cell, check};
use crate::stream::{full_to_host, push, rest, to_host};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Release};
use wavequeue::model::AtomicU64;

fn wait(tx: Producer, position: u64, patience: Patience) -> Result<(), Status> {
    producer_wait_handled(tx, position, patience).result()
}

fn push_within(tx: Producer, value: u32, patience: Patience) -> Result<u64, Status> {
    producer_push_within(tx, value, patience).position()
}

/// Whichever is the poller, each waiter ends, and sees the reply to its own item.
#[test]
fn a_poller_serves_the_other_waiter_or_leaves_it_the_job() {
    check(Unbounded, [[8, 9]], || {
        let ((tx, mut rx), replies) = (full_to_host(), [Cell::new(), Cell::new()]);
        let waiters = [0, 1].map(|index| {
            spawn(move || {
                wait(tx, index as u64 + 1, Patience::Forever).unwrap();
                replies[index].get()
            })
        });
        for reply in replies {
            rx.read(1).unwrap().iter().for_each(|&value| reply.set(value.into()));
        }
        waiters.map(Thread::join)
    });
}

#[test]
fn a_poller_that_times_out_strands_nobody() {
    check(Unbounded, [[Ok(()); 2], [Err(TimedOut), Ok(())]], || {
        let (tx, mut rx) = full_to_host();
        let waiters = [Patience::Brief, Patience::Forever];
        let waiters = waiters.map(|patience| spawn(move || wait(tx, 1, patience)));
        rx.pop().unwrap();
        waiters.map(Thread::join)
    });
}

/// A lane that has heard of the host's progress in another way must not be told otherwise, on the
/// strength of polls that others made too early.
#[test]
fn is_handled_is_never_false() {
    check(Unbounded, [None, Some(true)], || {
        let ((tx, mut rx), news) = (full_to_host(), Rc::new(AtomicU64::new(0)));
        let other = spawn(move || [(); 3].map(|()| producer_is_handled(tx, 2)));
        let heard = Rc::clone(&news);
        // Acquire: pairs with the store below.
        let asker = spawn(move || (heard.load(Acquire) == 1).then(|| producer_is_handled(tx, 1)));
        rx.pop().unwrap();
        // Release: pairs with the load above.
        news.store(1, Release);
        assert_eq!(other.join(), [false; 3]);
        asker.join()
    });
}

#[test]
fn a_push_that_gives_up_leaves_no_hole() {
    let outcomes = [([Ok(3), Ok(4)], vec![1, 2]), ([Err(TimedOut), Ok(3)], vec![2])];
    check(Unbounded, outcomes, || {
        let (tx, mut rx) = full_to_host();
        let kernel = spawn(move || [push_within(tx, 1, Patience::Brief), push(tx, 2)]);
        assert_eq!(rx.pop_slice(&mut [0; 2]), Ok(2));
        (kernel.join(), rest(&mut rx))
    });
}

#[test]
fn two_try_pushes_share_the_last_slot() {
    let outcomes = [([Ok(3), Err(Full)], vec![9, 1]), ([Err(Full), Ok(3)], vec![9, 2])];
    check(Unbounded, outcomes, || {
        let (tx, mut rx) = full_to_host();
        rx.pop().unwrap();
        let pushes = [1, 2].map(|value| spawn(move || push_within(tx, value, Patience::None)));
        (pushes.map(Thread::join), rest(&mut rx))
    });
}

#[test]
fn try_push_races_a_push_for_the_last_slot() {
    let outcomes = [((Ok(2), Ok(3)), vec![1, 2]), ((Ok(3), Ok(2)), vec![2, 1])];
    let refused = ((Err(Full), Ok(2)), vec![2]);
    check(Unbounded, outcomes.into_iter().chain([refused]), || {
        let (tx, mut rx) = to_host();
        push(tx, 8).unwrap();
        let tries = spawn(move || push_within(tx, 1, Patience::None));
        let waits = spawn(move || push(tx, 2));
        rx.pop().unwrap();
        ((tries.join(), waits.join()), rest(&mut rx))
    });
}

#[test]
fn a_close_races_try_push() {
    check(Unbounded, [(vec![7], Ok(1)), (vec![], Err(Closed))], || {
        let (tx, mut rx) = to_host();
        let producer = spawn(move || push_within(tx, 7, Patience::None));
        producer_close(tx);
        (rx.iter().collect::<Vec<_>>(), producer.join())
    });
}

#[test]
fn an_abort_races_try_push_on_a_full_ring() {
    check(Unbounded, [[Err(Full), Err(Aborted)], [Err(Aborted); 2]], || {
        let (tx, mut rx) = full_to_host();
        let producer = spawn(move || push_within(tx, 7, Patience::None));
        rx.abort();
        [producer.join(), push_within(tx, 7, Patience::None)]
    });
}

/// The second lane needs a poll of the host before it joins the first, and only then does the host read.
#[test]
fn a_leader_that_is_early_is_not_yet_the_poller() {
    check(Unbounded, [[Ok(()); 2]], || {
        let rx = host_consumer_new(2);
        let tx = host_consumer_handle(rx);
        push(tx, 7).unwrap();
        let lanes = wave(move |lane| {
            if lane == 1 {
                assert!(!producer_is_handled(tx, 1));
                host_consumer_read(rx, Cell::new()).position().unwrap();
            }
            wait(tx, 1, Patience::Forever)
        });
        lanes.map(Thread::join)
    });
}
