//! A stream to the device with C++ at both ends: `host::Producer`.

use crate::calls::Status::{self, Aborted, Closed};
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::platform::{Cell, check};
use crate::stream::wide;

fn stream() -> (HostProducer, Consumer) {
    let tx = host_producer_new(2);
    (tx, host_producer_handle(tx))
}

fn push(tx: HostProducer, value: u64) -> u64 {
    host_producer_push(tx, wide(value)).position().unwrap()
}

fn pop(rx: Consumer) -> Result<u64, Status> {
    item(|out| consumer_pop(rx, out, Patience::Forever))
}

#[test]
fn a_full_ring_and_a_second_lap() {
    check(Unbounded, [(3, [8, 9, 1].map(wide).map(Ok))], || {
        let (tx, rx) = stream();
        let _ = [8, 9].map(|value| push(tx, value));
        let kernel = spawn(move || [(); 3].map(|()| pop(rx)));
        (push(tx, 1), kernel.join())
    });
}

#[test]
fn two_consumers_share_the_last_item_of_a_closed_stream() {
    check(Unbounded, [[Ok(wide(7)), Err(Closed)], [Err(Closed), Ok(wide(7))]], || {
        let (tx, rx) = stream();
        push(tx, 7);
        let consumers = [(); 2].map(|()| spawn(move || pop(rx)));
        host_producer_close(tx);
        consumers.map(Thread::join)
    });
}

#[test]
fn an_abort_frees_a_waiting_kernel() {
    check(Unbounded, [Err(Aborted)], || {
        let (tx, rx) = stream();
        let kernel = spawn(move || pop(rx));
        host_producer_abort(tx);
        kernel.join()
    });
}

/// The kernel sees what the host wrote before the push, and the host the reply after `quiet`.
#[test]
fn quiet_shows_the_reply() {
    check(Unbounded, [40 + wide(2)], || {
        let ((tx, rx), sum) = (stream(), Cell::new());
        let kernel = spawn(move || consumer_read(rx, sum).position().unwrap());
        sum.set(40);
        push(tx, 2);
        host_producer_quiet(tx).result().unwrap();
        let reply = sum.get();
        kernel.join();
        reply
    });
}

#[test]
fn a_reset_leaves_nothing_of_the_last_launch() {
    check(Unbounded, [(1, Ok(wide(1)))], || {
        let (tx, rx) = stream();
        push(tx, 8);
        host_producer_close(tx);
        assert_eq!([pop(rx), pop(rx)], [Ok(wide(8)), Err(Closed)]);
        host_producer_reset(tx);
        let kernel = spawn(move || pop(rx));
        (push(tx, 1), kernel.join())
    });
}
