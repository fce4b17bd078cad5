//! The pool on the device. Each lane leaves a value in its cell, and reports the one it found.

use crate::calls::Status::{self, Aborted, Empty, TimedOut, WrongItem};
use crate::calls::*;
use crate::harness::Depth::{Preemptions, Unbounded};
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::check;

pub fn exchange(pool: Pool, patience: Patience, mut value: u64) -> Result<u64, Status> {
    pool_exchange(pool, patience, &mut value).result().map(|()| value)
}

pub fn take(pool: Pool, value: u64) -> u64 {
    exchange(pool, Patience::Forever, value).unwrap()
}

/// Takes a buffer for good, and returns its base.
fn keep(pool: Pool) -> Result<u32, Status> {
    let mut base = 0;
    pool_keep(pool, &mut base).result().map(|()| base)
}

#[test]
pub fn two_lanes_share_a_pool_of_one() {
    check(Unbounded, [[0, 1], [2, 0]], || {
        let pool = pool_new(1, 1, 1);
        let other = spawn(move || take(pool, 2));
        [take(pool, 1), other.join()]
    });
}

#[test]
fn two_lanes_return_two_buffers_at_once() {
    check(Unbounded, [[1, 2], [2, 1]], || {
        let pool = pool_new(2, 1, 2);
        let other = spawn(move || take(pool, 2));
        assert_eq!([take(pool, 1), other.join()], [0, 0]);
        [(); 2].map(|()| take(pool, 0))
    });
}

#[test]
fn try_take_races_take() {
    check(Unbounded, [(0, Ok(1)), (2, Ok(0)), (0, Err(Empty))], || {
        let pool = pool_new(1, 1, 1);
        let other = spawn(move || exchange(pool, Patience::None, 2));
        (take(pool, 1), other.join())
    });
}

#[test]
pub fn a_deadline_races_take() {
    check(Unbounded, [(0, Ok(1)), (2, Ok(0)), (0, Err(TimedOut))], || {
        let pool = pool_new(1, 1, 1);
        let other = spawn(move || exchange(pool, Patience::Brief, 2));
        (take(pool, 1), other.join())
    });
}

/// A giver that has stalled with its ticket must not hide the base behind it.
#[test]
fn empty_is_never_false() {
    check(Unbounded, [Ok(0)], || {
        let pool = pool_new(2, 1, 0);
        let giver = spawn(move || pool_fill(pool, 0));
        pool_fill(pool, 1);
        (exchange(pool, Patience::None, 0), giver.join()).0
    });
}

/// However the three tickets fall, the lane with two gets its bases in the order of their giving.
#[test]
fn ticket_t_gets_the_t_th_base() {
    check(Unbounded, [(0, [2, 1]), (1, [2, 0]), (2, [0, 1])], || {
        let pool = pool_new(3, 1, 0);
        let once = spawn(move || keep(pool).unwrap());
        let twice = spawn(move || [(); 2].map(|()| keep(pool).unwrap()));
        [2, 0, 1].into_iter().for_each(|base| pool_fill(pool, base));
        (once.join(), twice.join())
    });
}

/// The other lane may stall with a ticket while this one goes round the ring, and comes to its slot.
#[test]
fn a_giver_waits_for_a_slow_taker() {
    check(Unbounded, [[0, 1], [1, 0]], || {
        let pool = pool_new(2, 1, 2);
        let other = spawn(move || keep(pool).unwrap());
        take(pool, 1);
        [keep(pool).unwrap(), other.join()]
    });
}

/// A taker that leaves never empties its slot, and the next lap's giver must not wait for it.
#[test]
pub fn an_abort_frees_a_taker_and_the_giver_behind_it() {
    check(Unbounded, [Err(Aborted)], || {
        let pool = pool_new(2, 1, 0);
        let taker = spawn(move || keep(pool));
        pool_abort(pool);
        let refusal = taker.join();
        [0, 1].into_iter().for_each(|base| pool_fill(pool, base));
        assert_eq!(take(pool, 1), 0);
        assert_eq!(exchange(pool, Patience::Brief, 1), Err(Aborted));
        refusal
    });
}

#[test]
fn a_wave_and_a_lane_share_a_pool_of_one() {
    check(Unbounded, [(0, [9, 0]), (1, [0, 0])], || {
        let pool = pool_new(1, 2, 1);
        let lanes = wave(move |lane| take(pool, 1 + u64::from(lane)));
        (take(pool, 9), lanes.map(Thread::join))
    });
}

#[test]
fn a_wave_that_stays_together_releases_as_one() {
    check(Unbounded, [(0, [9, 0]), (1, [0, 0])], || {
        let pool = pool_new(1, 2, 1);
        pool_keep_waves_together();
        let lanes = wave(move |lane| take(pool, 1 + u64::from(lane)));
        (take(pool, 9), lanes.map(Thread::join))
    });
}

#[test]
fn two_waves_share_a_pool_of_one() {
    check(Preemptions(2), [[[0, 0], [10, 11]], [[20, 21], [0, 0]]], || {
        let pool = pool_new(1, 2, 1);
        [10, 20]
            .map(|first| wave(move |lane| take(pool, first + u64::from(lane))))
            .map(|lanes| lanes.map(Thread::join))
    });
}

fn adopt(pool: Pool, base: u32, mut value: u64) -> Result<u64, Status> {
    pool_adopt(pool, base, &mut value).result().map(|()| value)
}

/// One lane sends the base on while the other keeps its lease. The buffer comes back after both.
#[test]
pub fn a_base_travels_while_a_lane_keeps_its_lease() {
    check(Unbounded, [(Ok(()), 7)], || {
        let pool = pool_new(1, 2, 1);
        let [keeper, sender] = wave(move |_| pool_send(pool, 7));
        let found = (pool_return(pool, sender.join()).result(), take(pool, 0));
        keeper.join();
        found
    });
}

#[test]
pub fn a_base_is_adopted_once() {
    check(Unbounded, [[Ok(7), Err(WrongItem)], [Err(WrongItem), Ok(7)]], || {
        let pool = pool_new(1, 1, 1);
        let base = pool_send(pool, 7);
        let other = spawn(move || adopt(pool, base, 8));
        let both = [adopt(pool, base, 8), other.join()];
        assert_eq!([(); 2].map(|()| keep_if_free(pool)), [true, false]);
        both
    });
}

fn keep_if_free(pool: Pool) -> bool {
    exchange(pool, Patience::None, 0).is_ok() && keep(pool).is_ok()
}
