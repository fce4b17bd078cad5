//! Items that a whole group fills or reads in their slots.

use crate::calls::Status::{self, Closed, Empty};
use crate::calls::*;
use crate::harness::{Depth::Unbounded, Thread, spawn};
use crate::lanes::wave;
use crate::platform::check;
use crate::stream::to_host;

fn push(queue: Queue, value: u32) -> Result<u64, Status> {
    queue_push_in_place(queue, value).position()
}

fn pop(queue: Queue) -> Result<u32, Status> {
    item(|out| queue_pop_in_place(queue, out))
}

fn full_queue() -> Queue {
    let queue = queue_new(2);
    assert_eq!([8, 9].map(|value| push(queue, value)), [Ok(1), Ok(2)]);
    queue
}

#[test]
pub fn a_wave_fills_a_slot_on_its_second_lap() {
    check(Unbounded, [(Ok(8), [Ok(3); 2])], || {
        let queue = full_queue();
        let lanes = wave(move |_| push(queue, 7));
        (pop(queue), lanes.map(Thread::join))
    });
}

#[test]
fn a_wave_fills_a_slot_that_a_consumer_waits_for() {
    check(Unbounded, [(Ok(7), [Ok(1); 2])], || {
        let queue = queue_new(2);
        let lanes = wave(move |_| push(queue, 7));
        (pop(queue), lanes.map(Thread::join))
    });
}

#[test]
fn a_wave_reads_a_slot_that_a_producer_waits_for() {
    check(Unbounded, [(Ok(3), [Ok(8); 2])], || {
        let queue = full_queue();
        let lanes = wave(move |_| pop(queue));
        (queue_push(queue, 7).position(), lanes.map(Thread::join))
    });
}

#[test]
fn a_close_races_a_push_that_waits_for_a_pop() {
    check(Unbounded, [(Ok(3), vec![8, 9, 7]), (Err(Closed), vec![8, 9])], || {
        let queue = full_queue();
        let producer = spawn(move || push(queue, 7));
        let _closer = spawn(move || queue_close(queue));
        let items = std::iter::from_fn(|| pop(queue).ok()).collect::<Vec<_>>();
        (producer.join(), items)
    });
}

#[test]
fn a_wave_tries_to_fill_a_slot() {
    check(Unbounded, [[Ok(7), Err(Empty)], [Err(Empty), Ok(7)]], || {
        let queue = try_queue_new(2);
        let pop = || item(|out| try_queue_pop_in_place(queue, out));
        let lanes = wave(move |_| try_queue_push_in_place(queue, 7).position());
        let first = pop();
        assert_eq!(lanes.map(Thread::join), [Ok(1); 2]);
        [first, pop()]
    });
}

#[test]
fn a_wave_fills_a_slot_for_the_host() {
    check(Unbounded, [(7, [Ok(1); 2])], || {
        let (tx, mut rx) = to_host();
        let lanes = wave(move |_| producer_push_in_place(tx, 7).position());
        (rx.pop().unwrap(), lanes.map(Thread::join))
    });
}
