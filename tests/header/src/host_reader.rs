//! A stream to the host with C++ at both ends: what `HostConsumer` does between its CUDA calls.

use crate::calls::Status::Closed;
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::platform::{Cell, check};

fn stream() -> (Producer, Reader) {
    let rx = reader_new(2);
    (reader_producer(rx), rx)
}

fn read(rx: Reader) -> Option<u64> {
    let item = Cell::new();
    reader_read(rx, item).then(|| item.get())
}

#[test]
fn two_producers() {
    check(Unbounded, [[Some(1), Some(2)], [Some(2), Some(1)]], || {
        let (tx, rx) = stream();
        let producers = [1, 2].map(|value| spawn(move || producer_push(tx, value).position()));
        let items = [read(rx), read(rx)];
        let _ = producers.map(Thread::join);
        items
    });
}

#[test]
fn a_full_ring_and_a_second_lap() {
    check(Unbounded, [([8, 9, 1].map(Some), Ok(3))], || {
        let (tx, rx) = stream();
        let _ = [8, 9].map(|value| producer_push(tx, value).position().unwrap());
        let producer = spawn(move || producer_push(tx, 1).position());
        ([(); 3].map(|()| read(rx)), producer.join())
    });
}

#[test]
fn a_close_races_a_push() {
    check(Unbounded, [(vec![7], Ok(1)), (vec![], Err(Closed))], || {
        let (tx, rx) = stream();
        let producer = spawn(move || producer_push(tx, 7).position());
        let _closer = spawn(move || producer_close(tx));
        (std::iter::from_fn(|| read(rx)).collect::<Vec<_>>(), producer.join())
    });
}

/// The host handles the item before it aborts, so `quiet` must not fail, and must show the reply.
#[test]
fn quiet_races_an_abort() {
    check(Unbounded, [(Ok(()), 7)], || {
        let ((tx, rx), reply) = (stream(), Cell::new());
        let kernel = spawn(move || {
            producer_push(tx, 7).position().unwrap();
            (producer_quiet(tx).result(), reply.get())
        });
        assert!(reader_read(rx, reply));
        reader_abort(rx);
        kernel.join()
    });
}
