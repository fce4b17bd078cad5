//! `Queue`, between threads of one GPU.

use crate::calls::Status::{self, Aborted, Closed};
use crate::calls::*;
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::check;

fn push(queue: Queue, value: u32) -> Result<u64, Status> {
    queue_push(queue, value).position()
}

fn pop(queue: Queue) -> Result<u32, Status> {
    item(|out| queue_pop(queue, out))
}

fn full_queue() -> Queue {
    let queue = queue_new(2);
    assert_eq!([8, 9].map(|value| push(queue, value)), [Ok(1), Ok(2)]);
    queue
}

fn drain(queue: Queue) -> Vec<u32> {
    std::iter::from_fn(|| pop(queue).ok()).collect()
}

#[test]
pub fn two_producers() {
    check(Unbounded, [[Ok(1), Ok(2)], [Ok(2), Ok(1)]], || {
        let queue = queue_new(2);
        let producers = [1, 2].map(|value| spawn(move || push(queue, value).unwrap()));
        let items = [pop(queue), pop(queue)];
        let _ = producers.map(Thread::join);
        items
    });
}

#[test]
fn two_consumers() {
    check(Unbounded, [[Ok(1), Ok(2)], [Ok(2), Ok(1)]], || {
        let queue = queue_new(2);
        let consumers = [(); 2].map(|()| spawn(move || pop(queue)));
        let _ = [1, 2].map(|value| push(queue, value).unwrap());
        consumers.map(Thread::join)
    });
}

#[test]
fn two_and_two() {
    check(Unbounded, [[Ok(1), Ok(2)], [Ok(2), Ok(1)]], || {
        let queue = queue_new(2);
        let _producers = [1, 2].map(|value| spawn(move || push(queue, value).unwrap()));
        let other = spawn(move || pop(queue));
        [pop(queue), other.join()]
    });
}

#[test]
pub fn a_full_ring_and_a_second_lap() {
    check(Unbounded, [([8, 9, 1].map(Ok), Ok(3))], || {
        let queue = full_queue();
        let producer = spawn(move || push(queue, 1));
        ([(); 3].map(|()| pop(queue)), producer.join())
    });
}

#[test]
fn a_wave_meets_a_lane_that_pops_two() {
    check(Unbounded, [(Ok([10, 11]), [Ok(1), Ok(2)])], || {
        let queue = queue_new(4);
        let lanes = wave(move |lane| push(queue, 10 + lane));
        (item(|out| queue_pop_two(queue, out)), lanes.map(Thread::join))
    });
}

#[test]
pub fn close_races_push_and_pop() {
    check(Unbounded, [(Ok(1), Ok(7)), (Err(Closed), Err(Closed))], || {
        let queue = queue_new(2);
        let (producer, consumer) = (spawn(move || push(queue, 7)), spawn(move || pop(queue)));
        queue_close(queue);
        (producer.join(), consumer.join())
    });
}

#[test]
fn a_close_races_a_wave_for_the_last_item() {
    check(Unbounded, [[Ok(7), Err(Closed)]], || {
        let queue = queue_new(4);
        push(queue, 7).unwrap();
        let lanes = wave(move |_| pop(queue));
        queue_close(queue);
        lanes.map(Thread::join)
    });
}

/// The waiting push is delivered if and only if it is told so.
#[test]
pub fn close_races_a_push_that_waits_for_a_pop() {
    check(Unbounded, [(Ok(3), vec![9, 7]), (Err(Closed), vec![9])], || {
        let queue = full_queue();
        let producer = spawn(move || push(queue, 7));
        let _consumer = spawn(move || assert_eq!(pop(queue), Ok(8)));
        queue_close(queue);
        (producer.join(), drain(queue))
    });
}

#[test]
fn a_close_cuts_a_waiting_pair_short() {
    check(Unbounded, [(0, vec![1, 2, 3]), (1, vec![1, 2, 3, 4])], || {
        let queue = queue_new(4);
        let _ = [1, 2, 3].map(|value| push(queue, value).unwrap());
        let producer = spawn(move || queue_push_two(queue, &[4, 5]).count);
        queue_close(queue);
        (producer.join(), drain(queue))
    });
}

#[test]
fn a_waiter_carries_out_the_hosts_close() {
    check(Unbounded, [Err(Closed)], || {
        let queue = queue_new(2);
        let consumer = spawn(move || pop(queue));
        queue_request_close(queue);
        consumer.join()
    });
}

#[test]
pub fn abort_ends_a_wait() {
    check(Unbounded, [Err(Aborted)], || {
        let queue = full_queue();
        let producer = spawn(move || push(queue, 7));
        queue_abort(queue);
        producer.join()
    });
}

#[test]
pub fn a_seed_races_a_push_for_the_last_slots() {
    check(Unbounded, [(Ok(()), vec![1, 2, 7]), (Err(Status::Full), vec![7])], || {
        let queue = queue_new(2);
        let producer = spawn(move || push(queue, 7));
        let seeded = queue_seed(queue, &[1, 2]).result();
        let items = (0..if seeded.is_ok() { 3 } else { 1 }).map(|_| pop(queue).unwrap()).collect();
        producer.join().unwrap();
        (seeded, items)
    });
}

#[test]
pub fn a_close_does_not_cut_a_seed_short() {
    check(Unbounded, [(Ok(()), 2, vec![1, 2]), (Err(Closed), 0, vec![])], || {
        let queue = queue_new(2);
        let seeder = spawn(move || {
            assert_eq!(queue_len(queue), 0);
            queue_seed(queue, &[1, 2]).result()
        });
        queue_close(queue);
        (seeder.join(), queue_len(queue), drain(queue))
    });
}
