//! Counted tickets, by which calls that wait mix with calls that may give up.

use crate::calls::Status::{self, Closed, Full, TimedOut};
use crate::calls::*;
use crate::harness::{Depth::Unbounded, spawn};
use crate::platform::check;
use crate::pool::{exchange, take};
use crate::stream::{full_to_host, push, rest, to_host, wide};
use crate::stream_to_device::{pop_within, to_device};

fn try_push(tx: Producer, value: u32) -> Result<u64, Status> {
    producer_push_within(tx, value, Patience::None).position()
}

fn try_take(pool: Pool) -> Result<u64, Status> {
    exchange(pool, Patience::None, 0)
}

/// A stream with one slot left. The host reads nothing, so a try that held a later ticket would hang.
#[test]
fn a_push_that_waits_does_not_take_the_slot_of_a_try() {
    check(Unbounded, [(Ok(2), Ok(3), vec![1, 2]), (Err(Full), Ok(2), vec![2])], || {
        let (tx, mut rx) = to_host();
        push(tx, 8).unwrap();
        producer_start_counting(tx);
        let waits = spawn(move || push(tx, 2));
        let tried = try_push(tx, 1);
        rx.pop().unwrap();
        (tried, waits.join(), rest(&mut rx))
    });
}

#[test]
fn two_tries_share_the_last_slot() {
    check(Unbounded, [[Ok(2), Err(Full)], [Err(Full), Ok(2)]], || {
        let (tx, mut rx) = to_host();
        push(tx, 8).unwrap();
        producer_start_counting(tx);
        let other = spawn(move || try_push(tx, 1));
        let both = [try_push(tx, 1), other.join()];
        // The loser's claim must be gone.
        assert_eq!((rx.pop(), try_push(tx, 2), rest(&mut rx)), (Ok(8), Ok(3), vec![1, 2]));
        both
    });
}

/// They join it because neither knows yet that the host has made room.
#[test]
fn two_pushes_wait_in_line() {
    check(Unbounded, [vec![1, 2], vec![2, 1]], || {
        let (tx, mut rx) = full_to_host();
        producer_start_counting(tx);
        assert_eq!(rx.pop_slice(&mut [0; 2]), Ok(2));
        let other = spawn(move || push(tx, 1).unwrap());
        push(tx, 2).unwrap();
        other.join();
        rest(&mut rx)
    });
}

#[test]
fn counting_starts_beside_a_push_and_a_quiet() {
    check(Unbounded, [(Ok(2), Ok(()), vec![8, 7])], || {
        let (tx, mut rx) = to_host();
        push(tx, 8).unwrap();
        let starter = spawn(move || producer_start_counting(tx));
        let pushed = push(tx, 7);
        assert_eq!(producer_quiet_now(tx).result(), Err(TimedOut));
        let items = rest(&mut rx);
        starter.join();
        (pushed, producer_quiet(tx).result(), items)
    });
}

#[test]
fn counting_starts_beside_a_quiet() {
    check(Unbounded, [Err(TimedOut)], || {
        let (tx, _rx) = to_host();
        push(tx, 8).unwrap();
        let _starter = spawn(move || producer_start_counting(tx));
        producer_quiet_now(tx).result()
    });
}

#[test]
fn counting_starts_beside_a_close_and_a_push() {
    check(Unbounded, [(Ok(2), vec![8, 7]), (Err(Closed), vec![8])], || {
        let (tx, mut rx) = to_host();
        push(tx, 8).unwrap();
        let starter = spawn(move || producer_start_counting(tx));
        let producer = spawn(move || push(tx, 7));
        producer_close(tx);
        starter.join();
        (producer.join(), rx.iter().collect::<Vec<_>>())
    });
}

#[test]
fn a_close_ends_a_wait_in_line() {
    check(Unbounded, [(Err(Closed), vec![8, 9])], || {
        let (tx, mut rx) = full_to_host();
        producer_start_counting(tx);
        let waits = spawn(move || push(tx, 7));
        producer_close(tx);
        (waits.join(), rx.iter().collect::<Vec<_>>())
    });
}

#[test]
fn a_close_races_a_counted_push_with_a_deadline() {
    check(Unbounded, [(Ok(1), vec![7]), (Err(Closed), vec![])], || {
        let (tx, mut rx) = to_host();
        producer_start_counting(tx);
        let timed = spawn(move || producer_push_within(tx, 7, Patience::Brief).position());
        producer_close(tx);
        (timed.join(), rx.iter().collect::<Vec<_>>())
    });
}

#[test]
fn a_pop_that_waits_does_not_take_the_item_of_one_with_a_deadline() {
    let item = Ok(wide(7));
    check(Unbounded, [[item, Err(Closed)], [Err(TimedOut), item]], || {
        let (mut tx, rx) = to_device();
        consumer_start_counting(rx);
        tx.push_slice(&[8, 7].map(wide)).unwrap();
        // After this the device knows of both items.
        assert_eq!(pop_within(rx, Patience::None), Ok(wide(8)));
        let waits = spawn(move || pop_within(rx, Patience::Forever));
        let timed = pop_within(rx, Patience::None);
        tx.close();
        [timed, waits.join()]
    });
}

#[test]
pub fn counted_takes_share_a_pool_of_one() {
    check(Unbounded, [[0, 1], [2, 0]], || {
        let pool = pool_new(1, 1, 1);
        pool_start_counting(pool);
        let other = spawn(move || take(pool, 2));
        [take(pool, 1), other.join()]
    });
}

/// The second collides with the first in its exchange, and starts the counting.
#[test]
pub fn two_tries_get_two_buffers() {
    check(Unbounded, [[Ok(0); 2]], || {
        let pool = pool_new(2, 1, 2);
        let other = spawn(move || try_take(pool));
        [try_take(pool), other.join()]
    });
}

/// Each waiter looks only once, so all three can miss.
#[test]
fn a_line_and_a_try_draw_no_more_than_the_supply() {
    check(Unbounded, [0, 1], || {
        let tickets = tickets_new();
        let line = [(); 2].map(|()| spawn(move || tickets_draw(tickets, 1, Patience::Forever)));
        let tried = tickets_draw(tickets, 1, Patience::None);
        line.into_iter().map(|waiter| u32::from(waiter.join())).sum::<u32>() + u32::from(tried)
    });
}

/// A waiter that sees another behind it must see that one's claim too, or it would count itself out.
#[test]
fn a_line_draws_nothing_from_no_supply() {
    check(Unbounded, [[false; 2]], || {
        let tickets = tickets_new();
        let other = spawn(move || tickets_draw(tickets, 0, Patience::Forever));
        [tickets_draw(tickets, 0, Patience::Forever), other.join()]
    });
}

#[test]
pub fn an_abort_ends_a_line_of_takers() {
    check(Unbounded, [[Err(Status::Aborted); 2]], || {
        let pool = pool_new(1, 1, 0);
        pool_start_counting(pool);
        pool_abort(pool);
        let other = spawn(move || exchange(pool, Patience::Forever, 0));
        [exchange(pool, Patience::Forever, 0), other.join()]
    });
}
