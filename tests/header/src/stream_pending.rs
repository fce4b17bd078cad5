//! The Rust host reads on, and completes later.

use crate::calls::{Patience, producer_is_handled, producer_wait_handled};
use crate::harness::{Depth::Unbounded, spawn};
use crate::platform::{Cell, check};
use crate::stream::{full_to_host, push, rest};
use wavequeue::Position;

/// The reply is written after the batch has gone, so only the completion can order it.
#[test]
fn a_waiter_sees_only_what_is_complete() {
    check(Unbounded, [(7, false)], || {
        let ((tx, mut rx), reply) = (full_to_host(), Cell::new());
        let kernel = spawn(move || {
            producer_wait_handled(tx, 1, Patience::Forever).result().unwrap();
            (reply.get(), producer_is_handled(tx, 2))
        });
        let positions = [(); 2].map(|()| rx.read_pending(1).unwrap().position());
        reply.set(7);
        rx.complete(positions[0]).unwrap();
        kernel.join()
    });
}

#[test]
fn a_slot_is_freed_by_its_completion() {
    check(Unbounded, [(vec![8, 9], Ok(3), vec![1])], || {
        let (tx, mut rx) = full_to_host();
        let producer = spawn(move || push(tx, 1));
        let pending = rx.read_pending(2).unwrap().iter().copied().collect();
        assert!(rx.try_read_pending(1).is_err());
        rx.complete(Position::new(1)).unwrap();
        let pushed = producer.join();
        rx.complete(Position::new(2)).unwrap();
        (pending, pushed, rest(&mut rx))
    });
}
