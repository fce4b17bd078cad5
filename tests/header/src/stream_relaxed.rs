//! A relaxed stream to the host, read from Rust and from C++.

use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::platform::{Cell, check};
use crate::stream::wide;
use wavequeue::{model, stream};

fn to_host() -> (RelaxedProducer, stream::Consumer<u64>) {
    let (rx, host) = model::relaxed_stream_to_host(2);
    (relaxed_new(2, &host), rx)
}

fn push(tx: RelaxedProducer, value: u64) -> u64 {
    relaxed_push(tx, wide(value)).position().unwrap()
}

#[test]
fn two_producers() {
    check(Unbounded, [[1, 2].map(wide), [2, 1].map(wide)], || {
        let (tx, mut rx) = to_host();
        let producers = [1, 2].map(|value| spawn(move || push(tx, value)));
        let items = [(); 2].map(|()| rx.pop().unwrap());
        let _ = producers.map(Thread::join);
        items
    });
}

#[test]
fn no_item_is_torn_on_a_second_lap() {
    check(Unbounded, [([8, 9, 1].map(wide), 3)], || {
        let (tx, mut rx) = to_host();
        let _ = [8, 9].map(|value| push(tx, value));
        let producer = spawn(move || push(tx, 1));
        ([(); 3].map(|()| rx.pop().unwrap()), producer.join())
    });
}

#[test]
fn no_item_is_torn_for_a_host_in_cpp() {
    check(Unbounded, [([8, 9, 1].map(wide).map(Ok), 3)], || {
        let (rx, item) = (relaxed_host_new(2), Cell::new());
        let tx = relaxed_host_handle(rx);
        let _ = [8, 9].map(|value| push(tx, value));
        let producer = spawn(move || push(tx, 1));
        let read = |()| relaxed_host_read(rx, item).position().map(|_| item.get());
        ([(); 3].map(read), producer.join())
    });
}

#[test]
fn quiet_still_shows_the_reply() {
    check(Unbounded, [(Ok(()), wide(7))], || {
        let ((tx, mut rx), reply) = (to_host(), Cell::new());
        let kernel = spawn(move || {
            push(tx, 7);
            (relaxed_quiet(tx).result(), reply.get())
        });
        rx.read(2).unwrap().iter().for_each(|&value| reply.set(value));
        kernel.join()
    });
}

/// The other models' items are two words, which cross the bus as a pair.
#[test]
fn an_item_of_one_word_goes_there_and_back() {
    check(Unbounded, [(Ok(7), Ok(1))], || {
        let (mut tx, to_device) = model::stream_to_device::<u32>(2);
        let (mut rx, to_host) = model::relaxed_stream_to_host::<u32>(2);
        let kernel = spawn(move || echo_one_word(&to_device, &to_host).position());
        tx.push(7).unwrap();
        (rx.pop().map_err(drop), kernel.join())
    });
}

/// What the docs warn of.
#[test]
#[should_panic = "Causality violation"]
fn an_item_does_not_publish_what_was_written_before_it() {
    check(Unbounded, [42], || {
        let ((tx, mut rx), data) = (to_host(), Cell::new());
        let kernel = spawn(move || {
            data.set(42);
            push(tx, 7)
        });
        rx.pop().unwrap();
        (data.get(), kernel.join()).0
    });
}
