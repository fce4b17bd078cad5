//! `TryQueue`, between threads of one GPU.

use crate::calls::Status::{self, Closed, Empty, Full};
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::check;

fn try_push(queue: TryQueue, value: u32) -> Result<u64, Status> {
    try_queue_push(queue, value).position()
}

fn try_pop(queue: TryQueue) -> Result<u32, Status> {
    item(|out| try_queue_pop(queue, out))
}

fn try_drain(queue: TryQueue) -> Vec<u32> {
    std::iter::from_fn(|| try_pop(queue).ok()).collect()
}

#[test]
fn try_push_races_try_pop() {
    check(Unbounded, [(Ok(7), vec![]), (Err(Empty), vec![7])], || {
        let queue = try_queue_new(2);
        let consumer = spawn(move || try_pop(queue));
        try_push(queue, 7).unwrap();
        (consumer.join(), try_drain(queue))
    });
}

#[test]
pub fn try_push_on_a_full_ring_races_try_pop() {
    check(Unbounded, [(Ok(3), vec![9, 7]), (Err(Full), vec![9])], || {
        let queue = try_queue_new(2);
        let _ = [8, 9].map(|value| try_push(queue, value).unwrap());
        let producer = spawn(move || try_push(queue, 7));
        assert_eq!(try_pop(queue), Ok(8));
        (producer.join(), try_drain(queue))
    });
}

#[test]
fn two_try_pops_share_one_item() {
    check(Unbounded, [[Ok(7), Err(Empty)], [Err(Empty), Ok(7)]], || {
        let queue = try_queue_new(2);
        try_push(queue, 7).unwrap();
        let other = spawn(move || try_pop(queue));
        [try_pop(queue), other.join()]
    });
}

#[test]
pub fn close_races_try_push() {
    check(Unbounded, [(Ok(1), vec![7], Err(Closed)), (Err(Closed), vec![], Err(Closed))], || {
        let queue = try_queue_new(2);
        let producer = spawn(move || try_push(queue, 7));
        try_queue_close(queue);
        (producer.join(), try_drain(queue), try_pop(queue))
    });
}

/// The other consumer's miss may hold the counter down, though the item is there.
#[test]
fn a_miss_does_not_hide_an_item() {
    check(Unbounded, [[Ok(7), Err(Empty)], [Err(Empty), Ok(7)]], || {
        let queue = try_queue_new(2);
        let other = spawn(move || try_pop(queue));
        try_push(queue, 7).unwrap();
        [try_pop(queue), other.join()]
    });
}

#[test]
pub fn a_miss_does_not_hide_a_slot() {
    check(Unbounded, [[Ok(3), Err(Full)], [Err(Full), Ok(3)]], || {
        let queue = try_queue_new(2);
        let _ = [8, 9].map(|value| try_push(queue, value).unwrap());
        let other = spawn(move || try_push(queue, 1));
        assert_eq!(try_pop(queue), Ok(8));
        [try_push(queue, 2), other.join()]
    });
}

#[test]
fn two_producers_and_a_consumer() {
    check(Unbounded, [vec![1, 2], vec![2, 1]], || {
        let queue = try_queue_new(4);
        try_push(queue, 9).unwrap();
        let producers = [1, 2].map(|value| spawn(move || try_push(queue, value).unwrap()));
        assert_eq!(try_pop(queue), Ok(9));
        let _ = producers.map(Thread::join);
        try_drain(queue)
    });
}

#[test]
fn a_producer_and_two_consumers() {
    let outcomes = [
        ([Ok(9), Ok(7)], vec![]),
        ([Ok(7), Ok(9)], vec![]),
        ([Ok(9), Err(Empty)], vec![7]),
        ([Err(Empty), Ok(9)], vec![7]),
    ];
    check(Unbounded, outcomes, || {
        let queue = try_queue_new(2);
        try_push(queue, 9).unwrap();
        let consumers = [(); 2].map(|()| spawn(move || try_pop(queue)));
        try_push(queue, 7).unwrap();
        (consumers.map(Thread::join), try_drain(queue))
    });
}

#[test]
fn close_races_push_and_pop() {
    let outcomes = [
        (Ok(1), Ok(7), vec![]),
        (Ok(1), Err(Empty), vec![7]),
        (Err(Closed), Err(Empty), vec![]),
        (Err(Closed), Err(Closed), vec![]),
    ];
    check(Unbounded, outcomes, || {
        let queue = try_queue_new(2);
        let (producer, consumer) =
            (spawn(move || try_push(queue, 7)), spawn(move || try_pop(queue)));
        try_queue_close(queue);
        (producer.join(), consumer.join(), try_drain(queue))
    });
}

#[test]
fn a_wave_gets_the_last_item_only_after_the_close() {
    check(Unbounded, [([Ok(7), Err(Closed)], vec![]), ([Err(Empty); 2], vec![7])], || {
        let queue = try_queue_new(4);
        try_push(queue, 7).unwrap();
        let lanes = wave(move |_| try_pop(queue));
        try_queue_close(queue);
        (lanes.map(Thread::join), try_drain(queue))
    });
}

fn pop_some(queue: TryQueue) -> Result<u32, Status> {
    item(|out| try_queue_pop_some(queue, out))
}

#[test]
fn a_wave_takes_what_there_is() {
    check(Unbounded, [([Ok(8), Ok(9)], vec![]), ([Ok(8), Err(Empty)], vec![9])], || {
        let queue = try_queue_new(2);
        try_push(queue, 8).unwrap();
        let lanes = wave(move |_| pop_some(queue));
        try_push(queue, 9).unwrap();
        (lanes.map(Thread::join), try_drain(queue))
    });
}

/// The lane may take an item between the wave's look at the stock and its subtraction.
#[test]
fn a_wave_and_a_lane_share_two_items() {
    let outcomes =
        [([Ok(8), Ok(9)], Err(Empty)), ([Ok(9), Err(Empty)], Ok(8)), ([Ok(8), Err(Empty)], Ok(9))];
    check(Unbounded, outcomes, || {
        let queue = try_queue_new(2);
        let _ = [8, 9].map(|value| try_push(queue, value).unwrap());
        let lanes = wave(move |_| pop_some(queue));
        let mine = pop_some(queue);
        let theirs = lanes.map(Thread::join);
        assert_eq!([7, 7, 7].map(|value| try_push(queue, value)), [Ok(3), Ok(4), Err(Full)]);
        assert_eq!(try_drain(queue), [7, 7]);
        (theirs, mine)
    });
}

#[test]
pub fn a_miss_does_not_hide_an_item_from_a_pop_of_some() {
    check(Unbounded, [[Ok(7), Err(Empty)], [Err(Empty), Ok(7)]], || {
        let queue = try_queue_new(2);
        let other = spawn(move || try_pop(queue));
        try_push(queue, 7).unwrap();
        [pop_some(queue), other.join()]
    });
}
