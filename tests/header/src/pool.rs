//! The pool on the device. Each lane leaves a value in its cell, and reports the one it found.

use crate::calls::Status::{self, Busy, Empty};
use crate::calls::{Pool, pool_exchange, pool_new};
use crate::harness::Depth::{Preemptions, Unbounded};
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::check;

fn exchange(pool: Pool, waits: bool, mut value: u64) -> Result<u64, Status> {
    pool_exchange(pool, waits, &mut value).result().map(|()| value)
}

fn take(pool: Pool, value: u64) -> u64 {
    exchange(pool, true, value).unwrap()
}

#[test]
fn two_lanes_share_a_pool_of_one() {
    check(Unbounded, [[0, 1], [2, 0]], || {
        let pool = pool_new(1, 1);
        let other = spawn(move || take(pool, 2));
        [take(pool, 1), other.join()]
    });
}

#[test]
fn two_lanes_return_two_buffers_at_once() {
    check(Unbounded, [[1, 2], [2, 1]], || {
        let pool = pool_new(2, 1);
        let other = spawn(move || take(pool, 2));
        assert_eq!([take(pool, 1), other.join()], [0, 0]);
        [(); 2].map(|()| take(pool, 0))
    });
}

#[test]
fn try_take_races_take() {
    check(Unbounded, [(0, Ok(1)), (2, Ok(0)), (0, Err(Empty)), (0, Err(Busy))], || {
        let pool = pool_new(1, 1);
        let other = spawn(move || exchange(pool, false, 2));
        (take(pool, 1), other.join())
    });
}

#[test]
fn a_wave_and_a_lane_share_a_pool_of_one() {
    check(Unbounded, [(0, [9, 0]), (1, [0, 0])], || {
        let pool = pool_new(1, 2);
        let lanes = wave(move |lane| take(pool, 1 + u64::from(lane)));
        (take(pool, 9), lanes.map(Thread::join))
    });
}

#[test]
fn two_waves_share_a_pool_of_one() {
    check(Preemptions(2), [[[0, 0], [10, 11]], [[20, 21], [0, 0]]], || {
        let pool = pool_new(1, 2);
        [10, 20]
            .map(|first| wave(move |lane| take(pool, first + u64::from(lane))))
            .map(|lanes| lanes.map(Thread::join))
    });
}
