//! The pool, in both forms of wave.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;
use wavequeue::wave::{Width, Workgroup};
use wavequeue::{Mask, Pool, Refusal};

/// Workgroups, threads in each, and buffers.
const SHAPES: [(usize, usize, usize); 14] = [
    (16, 32, 4),
    (16, 96, 8),
    (16, 320, 8),
    (32, 192, 16),
    (64, 256, 64),
    (64, 576, 64),
    (4, 8, 16),
    (4, 96, 16),
    (32, 192, 128),
    (32, 320, 256),
    (64, 16, 128),
    (64, 96, 256),
    (64, 320, 512),
    (64, 576, 1024),
];

fn filled(buffers: usize, width: Width) -> Pool<usize> {
    let mut pool = Pool::new(buffers, width).unwrap();
    for buffer in 0..buffers {
        assert_eq!(pool.fill(vec![0; width.get()]).unwrap(), buffer * width.get());
    }
    pool
}

fn assert_whole(pool: &Pool<usize>) {
    let leases: Vec<_> = std::iter::from_fn(|| pool.try_take(Mask::NONE).ok()).collect();
    let mut bases: Vec<_> = leases.iter().map(|lease| lease.base()).collect();
    bases.sort_unstable();
    assert!(bases.into_iter().eq((0..pool.capacity()).map(|buffer| buffer * pool.width().get())));
}

/// A cell is zero unless a lane holds it.
fn occupy(cells: &mut [usize], owner: usize) {
    assert!(cells.iter().all(|&cell| cell == 0));
    cells.fill(owner + 1);
    thread::yield_now();
    assert!(cells.iter().all(|&cell| cell == owner + 1));
    cells.fill(0);
}

#[test]
fn driven_waves_never_share_a_cell() {
    for (workgroups, threads, buffers) in SHAPES {
        let pool = &filled(buffers, Width::WAVE64);
        thread::scope(|s| {
            for workgroup in 0..workgroups {
                s.spawn(move || {
                    for first in (0..threads).step_by(64) {
                        occupy(
                            &mut pool.take(Mask::first(threads - first)).unwrap(),
                            workgroup * threads + first,
                        );
                    }
                });
            }
        });
        assert_whole(pool);
    }
}

#[test]
fn lanes_never_share_a_cell() {
    for (workgroups, threads, buffers) in SHAPES {
        let (pool, served) = (&filled(buffers, Width::WAVE64), &AtomicUsize::new(0));
        // As on a GPU, only some workgroups are resident at a time.
        let resident = if threads > 96 { 1 } else { 4 };
        thread::scope(|s| {
            let lanes = (0..resident).flat_map(|_| Workgroup::new(threads, Width::WAVE64).unwrap());
            for (owner, mut lane) in lanes.enumerate() {
                s.spawn(move || {
                    for _ in 0..workgroups / resident {
                        let mask = lane.wave_mask();
                        let mut cell = pool.take_lane(&mut lane, mask).unwrap();
                        assert_eq!(cell.index(), cell.base() + lane.id());
                        occupy(std::slice::from_mut(&mut cell), owner);
                        served.fetch_add(1, Relaxed);
                    }
                });
            }
        });
        assert_eq!(served.load(Relaxed), workgroups * threads);
        assert_whole(pool);
    }
}

#[test]
fn the_base_returns_once_with_the_last_lane_whoever_that_is() {
    let (pool, mask) = (&filled(1, Width::WAVE32), Mask::from_bits(0b11010));
    let leases: Vec<_> = thread::scope(|s| {
        let lanes =
            Workgroup::new(5, Width::WAVE32).unwrap().filter(|lane| mask.contains(lane.id()));
        let threads: Vec<_> = lanes
            .map(|mut lane| s.spawn(move || pool.take_lane(&mut lane, mask).unwrap()))
            .collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(leases.iter().map(|lease| lease.index()).eq(0..3));
    for lease in leases {
        assert_eq!(pool.available(), 0);
        drop(lease);
    }
    assert_whole(pool);
}

#[test]
fn a_refused_buffer_comes_back() {
    let mut pool = filled(1, Width::new(2).unwrap());
    let error = pool.fill(vec![1, 2]).unwrap_err();
    assert_eq!((error.refusal(), error.into_inner()), (Refusal::Full, vec![1, 2]));
    let error = pool.fill(vec![1]).unwrap_err();
    assert_eq!((error.refusal(), error.into_inner()), (Refusal::WrongWidth { width: 2 }, vec![1]));
    assert_whole(&pool);
}

#[test]
fn an_empty_pool_refuses_times_out_or_waits() {
    let (pool, one) = (filled(1, Width::WAVE32), Mask::first(1));
    assert_eq!(pool.take(Mask::ALL).unwrap_err(), Refusal::TooWide { lanes: 64, capacity: 32 });
    let mut lease = pool.take(one).unwrap();
    assert_eq!(pool.try_take(one).unwrap_err(), Refusal::Empty);
    assert_eq!(pool.take_timeout(one, Duration::from_millis(1)).unwrap_err(), Refusal::TimedOut);
    thread::scope(|s| {
        let next = s.spawn(|| pool.take(one).unwrap()[0]);
        lease[0] = 7;
        drop(lease);
        assert_eq!(next.join().unwrap(), 7);
    });
}

#[test]
fn cells_are_dropped_with_the_pool() {
    let (mut pool, cell) = (Pool::new(3, Width::WAVE32).unwrap(), std::sync::Arc::new(()));
    pool.fill(vec![cell.clone(); 32]).unwrap();
    drop(pool);
    assert_eq!(std::sync::Arc::strong_count(&cell), 1);
}
