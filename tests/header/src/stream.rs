//! A stream from the header's producer to the Rust host.

use crate::calls::Status::{self, Aborted, Closed};
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::{Cell, check};
use wavequeue::{model, stream};

pub fn to_host() -> (Producer, stream::Consumer<u32>) {
    let (rx, host) = model::stream_to_host(2);
    (producer_new(2, &host), rx)
}

pub fn push(tx: Producer, value: u32) -> Result<u64, Status> {
    producer_push(tx, value).position()
}

pub fn full_to_host() -> (Producer, stream::Consumer<u32>) {
    let (tx, rx) = to_host();
    assert_eq!([8, 9].map(|value| push(tx, value)), [Ok(1), Ok(2)]);
    (tx, rx)
}

pub fn rest(rx: &mut stream::Consumer<u32>) -> Vec<u32> {
    std::iter::from_fn(|| rx.try_pop().ok()).collect()
}

/// An item of two words, each of which differs with `value`.
pub const fn wide(value: u64) -> u64 {
    value << 56 | value
}

#[test]
fn two_producers_to_the_host() {
    check(Unbounded, [[1, 2], [2, 1]], || {
        let (tx, mut rx) = to_host();
        let producers = [1, 2].map(|value| spawn(move || push(tx, value).unwrap()));
        let items = [(); 2].map(|()| rx.pop().unwrap());
        let _ = producers.map(Thread::join);
        items
    });
}

#[test]
fn a_full_ring_and_a_second_lap() {
    check(Unbounded, [([8, 9, 1], Ok(3))], || {
        let (tx, mut rx) = full_to_host();
        let producer = spawn(move || push(tx, 1));
        ([(); 3].map(|()| rx.pop().unwrap()), producer.join())
    });
}

/// One asks the host, and the other may take its word for it.
#[test]
fn two_producers_wait_for_room() {
    check(Unbounded, [vec![1, 2], vec![2, 1]], || {
        let (tx, mut rx) = full_to_host();
        let producers = [1, 2].map(|value| spawn(move || push(tx, value).unwrap()));
        assert_eq!(rx.pop_slice(&mut [0; 2]), Ok(2));
        let _ = producers.map(Thread::join);
        rest(&mut rx)
    });
}

#[test]
fn a_wave_waits_for_room() {
    check(Unbounded, [([Ok(3), Ok(4)], vec![10, 11])], || {
        let (tx, mut rx) = full_to_host();
        let lanes = wave(move |lane| push(tx, 10 + lane));
        assert_eq!(rx.pop_slice(&mut [0; 2]), Ok(2));
        (lanes.map(Thread::join), rest(&mut rx))
    });
}

#[test]
fn an_abort_frees_two_waiting_producers() {
    check(Unbounded, [[Err(Aborted); 2]], || {
        let (tx, mut rx) = full_to_host();
        let producers = [1, 2].map(|value| spawn(move || push(tx, value)));
        rx.abort();
        producers.map(Thread::join)
    });
}

/// The host handles the item before it aborts, so `quiet` must not fail, and must show the reply.
#[test]
fn quiet_on_the_device_races_an_abort() {
    check(Unbounded, [(Ok(()), 7)], || {
        let ((tx, mut rx), reply) = (to_host(), Cell::new());
        let kernel = spawn(move || {
            push(tx, 7).unwrap();
            (producer_quiet(tx).result(), reply.get())
        });
        rx.read(2).unwrap().iter().for_each(|&value| reply.set(value.into()));
        rx.abort();
        kernel.join()
    });
}

#[test]
fn one_thread_learns_from_another_that_an_item_is_handled() {
    check(Unbounded, [[None, None], [None, Some(7)], [Some(7), None], [Some(7), Some(7)]], || {
        let ((tx, mut rx), reply) = (to_host(), Cell::new());
        push(tx, 7).unwrap();
        let askers =
            [(); 2].map(|()| spawn(move || producer_is_handled(tx, 1).then(|| reply.get())));
        rx.read(2).unwrap().iter().for_each(|&value| reply.set(value.into()));
        askers.map(Thread::join)
    });
}

#[test]
fn a_close_on_the_device_races_a_push() {
    check(Unbounded, [(vec![7], Ok(1)), (vec![], Err(Closed))], || {
        let (tx, mut rx) = to_host();
        let producer = spawn(move || push(tx, 7));
        let _closer = spawn(move || producer_close(tx));
        (rx.iter().collect::<Vec<_>>(), producer.join())
    });
}

/// The refused push moves the tail, and `quiet` must not wait for it.
#[test]
fn quiet_on_the_device_races_a_close() {
    check(Unbounded, [(Ok(2), Ok(()), vec![7, 8]), (Err(Closed), Ok(()), vec![7])], || {
        let (tx, mut rx) = to_host();
        push(tx, 7).unwrap();
        let kernel = spawn(move || (push(tx, 8), producer_quiet(tx).result()));
        producer_close(tx);
        let items = rx.iter().collect();
        let (pushed, quiet) = kernel.join();
        (pushed, quiet, items)
    });
}
