//! A stream from the Rust host to the header's consumer.

use crate::calls::Status::{self, Aborted, Closed, TimedOut};
use crate::calls::*;
use crate::harness::Depth::{Preemptions, Unbounded};
use crate::harness::{Thread, spawn};
use crate::platform::{Cell, check};
use crate::stream::wide;
use wavequeue::{model, stream};

pub fn to_device() -> (stream::Producer<u64>, Consumer) {
    let (tx, host) = model::stream_to_device(2);
    (tx, consumer_new(2, &host))
}

pub fn pop_within(rx: Consumer, patience: Patience) -> Result<u64, Status> {
    item(|out| consumer_pop(rx, out, patience))
}

fn pop(rx: Consumer) -> Result<u64, Status> {
    pop_within(rx, Patience::Forever)
}

#[test]
fn a_second_lap_to_the_device() {
    check(Unbounded, [[8, 9, 1].map(wide).map(Ok)], || {
        let (mut tx, rx) = to_device();
        tx.push_slice(&[8, 9].map(wide)).unwrap();
        let kernel = spawn(move || [(); 3].map(|()| pop(rx)));
        tx.push(wide(1)).unwrap();
        kernel.join()
    });
}

#[test]
fn two_consumers_share_the_last_item_of_a_closed_stream() {
    check(Unbounded, [[Ok(wide(7)), Err(Closed)], [Err(Closed), Ok(wide(7))]], || {
        let (mut tx, rx) = to_device();
        tx.push(wide(7)).unwrap();
        let consumers = [(); 2].map(|()| spawn(move || pop(rx)));
        tx.close();
        consumers.map(Thread::join)
    });
}

#[test]
fn an_abort_frees_a_waiting_kernel() {
    check(Unbounded, [Err(Aborted)], || {
        let (mut tx, rx) = to_device();
        let kernel = spawn(move || pop(rx));
        tx.abort();
        kernel.join()
    });
}

/// The kernel sees what the host wrote before the push, and the host the reply after `quiet`.
#[test]
fn quiet_on_the_host() {
    check(Unbounded, [42], || {
        let ((mut tx, rx), sum) = (to_device(), Cell::new());
        let kernel = spawn(move || consumer_read(rx, sum).position().unwrap());
        sum.set(40);
        tx.push(2).unwrap();
        tx.quiet().unwrap();
        let reply = sum.get();
        kernel.join();
        reply
    });
}

/// The first in line may see its item before the host's count, and must still let the second poll.
#[test]
fn the_second_in_line_takes_over_from_the_first() {
    let [first, second] = [7, 8].map(wide).map(Ok);
    check(Preemptions(3), [[first, second], [second, first]], || {
        let (mut tx, rx) = to_device();
        let consumers = [(); 2].map(|()| spawn(move || pop(rx)));
        tx.push_slice(&[7, 8].map(wide)).unwrap();
        consumers.map(Thread::join)
    });
}

#[test]
fn a_pop_that_times_out_leaves_no_hole() {
    let item = Ok(wide(7));
    check(Unbounded, [[item, Err(Closed)], [Err(TimedOut), item]], || {
        let (mut tx, rx) = to_device();
        let kernel = spawn(move || pop_within(rx, Patience::Brief));
        tx.push(wide(7)).unwrap();
        let first = kernel.join();
        tx.close();
        [first, pop_within(rx, Patience::None)]
    });
}

#[test]
fn a_deadline_races_a_waiter_for_one_item() {
    let item = Ok(wide(7));
    let outcomes = [[item, Err(Closed)], [Err(TimedOut), item], [Err(Closed), item]];
    check(Unbounded, outcomes, || {
        let (mut tx, rx) = to_device();
        tx.push(wide(7)).unwrap();
        let consumers = [Patience::None, Patience::Forever];
        let consumers = consumers.map(|patience| spawn(move || pop_within(rx, patience)));
        tx.close();
        consumers.map(Thread::join)
    });
}
