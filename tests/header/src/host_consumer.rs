//! A stream to the host with C++ at both ends: `host::Consumer`.

use crate::calls::Status::{Aborted, Closed, Full};
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::platform::{Cell, check};

fn stream() -> (Producer, HostConsumer) {
    let rx = host_consumer_new(2);
    (host_consumer_handle(rx), rx)
}

fn read(rx: HostConsumer) -> Option<u64> {
    let item = Cell::new();
    host_consumer_read(rx, item).position().ok().map(|_| item.get())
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
        host_consumer_read(rx, reply).position().unwrap();
        host_consumer_abort(rx);
        kernel.join()
    });
}

/// The reply is written after both reads, so only the completion can order it.
#[test]
fn a_waiter_sees_only_what_is_complete() {
    check(Unbounded, [(7, false)], || {
        let ((tx, rx), item, reply) = (stream(), Cell::new(), Cell::new());
        let _ = [8, 9].map(|value| producer_push(tx, value).position().unwrap());
        let kernel = spawn(move || {
            producer_wait_handled(tx, 1, Patience::Forever).result().unwrap();
            (reply.get(), producer_is_handled(tx, 2))
        });
        let positions = [(); 2].map(|()| host_consumer_read_pending(rx, item).position());
        assert_eq!(positions, [Ok(1), Ok(2)]);
        reply.set(7);
        host_consumer_complete(rx, 1);
        kernel.join()
    });
}

#[test]
fn a_slot_is_freed_by_its_completion() {
    check(Unbounded, [([Ok(8), Ok(9), Err(Full), Ok(1)], Ok(3))], || {
        let ((tx, rx), item) = (stream(), Cell::new());
        let _ = [8, 9].map(|value| producer_push(tx, value).position().unwrap());
        let producer = spawn(move || producer_push(tx, 1).position());
        let read = || host_consumer_read_pending(rx, item).position().map(|_| item.get());
        let [first, second, third] = [(); 3].map(|()| read());
        host_consumer_complete(rx, 1);
        ([first, second, third, read()], producer.join())
    });
}

/// The drain may start before the push, and may find the stream empty just before the flag rises.
#[test]
fn a_drain_gets_all_that_was_pushed_before_it_was_told_to_stop() {
    check(Unbounded, [7], || {
        let ((tx, rx), flag) = (stream(), flag_new());
        let launcher = spawn(move || {
            producer_push(tx, 7).position().unwrap();
            flag_raise(flag);
        });
        let sum = host_consumer_drain_until(rx, flag);
        launcher.join();
        sum
    });
}

#[test]
fn an_abort_from_another_thread_ends_a_read() {
    check(Unbounded, [Err(Aborted)], || {
        let (_, rx) = stream();
        let reader = spawn(move || host_consumer_read(rx, Cell::new()).position());
        host_consumer_abort(rx);
        reader.join()
    });
}

#[test]
fn a_reset_leaves_nothing_of_the_last_launch() {
    check(Unbounded, [(Some(1), Ok(1))], || {
        let (tx, rx) = stream();
        producer_push(tx, 8).position().unwrap();
        producer_close(tx);
        assert_eq!([read(rx), read(rx)], [Some(8), None]);
        host_consumer_abort(rx);
        host_consumer_reset(rx);
        let producer = spawn(move || producer_push(tx, 1).position());
        (read(rx), producer.join())
    });
}
