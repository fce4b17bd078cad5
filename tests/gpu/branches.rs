//! Waves that wait in several branches at once, on rings far smaller than the grid.

use crate::{PATIENCE, Rig, launch};
use std::time::Instant;
use wavequeue::cuda::{self, Buffer, Event, Module};
use wavequeue::wave::Width;

const COUNT: u32 = 20_003;

/// What the kernels' branches produce, in order.
fn items() -> Vec<u32> {
    let calls = |n: u32| if (n * 7 + 1).is_multiple_of(3) { 0..=0 } else { 1..=(n * 7 + 1) % 4 };
    (0..COUNT).flat_map(|n| calls(n).map(move |call| 4 * n + call)).collect()
}

/// Runs `test` on each grid, with each `Work` of the kernels.
fn on_each_shape(test: impl Fn(&Rig, &Module, [u32; 2], [u32; 4])) {
    let mut rig = Rig::new();
    let module = rig.module(include_str!("kernels/branches.cu"), 1);
    for threads in [32, 100, 128] {
        for (ballots, alone) in [(0, 0), (1, 0), (1, 1)] {
            test(&rig, &module, [64, threads], [COUNT, ballots, 0, alone]);
        }
    }
    for (groups, ballots) in [(3, 0), (8, 1), (16, 0), (32, 0)] {
        test(&rig, &module, [8, 256], [COUNT, ballots, groups, 0]);
    }
}

fn assert_adds_up(kernel: &Event, sum: &Buffer<u64>) {
    let start = Instant::now();
    while !kernel.is_finished() {
        assert!(start.elapsed() < PATIENCE, "the kernel is stuck");
        std::thread::yield_now();
    }
    assert_eq!(sum.to_vec().unwrap(), [items().into_iter().map(u64::from).sum::<u64>()]);
}

fn assert_all_come(kernel: &str) {
    on_each_shape(|rig, module, grid, work| {
        let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
        rx.close_after(&launch!(module, kernel, grid, work, out.handle()));
        let mut came: Vec<_> = std::iter::from_fn(|| rx.pop_timeout(PATIENCE).ok()).collect();
        came.sort_unstable();
        assert!(came == items(), "{kernel} on {grid:?}, {work:?}: {} items came", came.len());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn to_the_host() {
    ["to_host", "to_host_quietly"].into_iter().for_each(assert_all_come);
}

#[test]
#[ignore = "needs a GPU"]
fn to_the_host_by_trying() {
    assert_all_come("to_host_by_trying");
}

#[test]
#[ignore = "needs a GPU"]
fn from_the_host() {
    on_each_shape(|rig, module, [_, threads], work| {
        let ((mut tx, input), sum) =
            (cuda::stream_to_device(&rig.gpu, 128).unwrap(), rig.buffer(1));
        let kernel =
            launch!(module, "from_host", [4, threads], work, sum.address(), input.handle());
        tx.push_slice_timeout(&items(), PATIENCE).unwrap();
        assert_adds_up(&kernel, &sum);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn through_a_queue() {
    on_each_shape(|rig, module, grid, work| {
        let (queue, sum) = (cuda::Queue::<u32>::new(&rig.gpu, 128).unwrap(), rig.buffer(1));
        assert_adds_up(
            &launch!(module, "through_queue", grid, work, sum.address(), queue.handle()),
            &sum,
        );
    });
}

#[test]
#[ignore = "needs a GPU"]
fn through_a_try_queue() {
    on_each_shape(|rig, module, grid, work| {
        let (queue, sum) = (cuda::TryQueue::<u32>::new(&rig.gpu, 128).unwrap(), rig.buffer(1));
        assert_adds_up(
            &launch!(module, "through_try_queue", grid, work, sum.address(), queue.handle()),
            &sum,
        );
    });
}

#[test]
#[ignore = "needs a GPU"]
fn through_a_pool() {
    on_each_shape(|rig, module, grid, work| {
        let (mut pool, sum) = (cuda::Pool::new(&rig.gpu, 4, Width::WAVE32).unwrap(), rig.buffer(1));
        (0..4).for_each(|_| _ = pool.fill(&[0u32; 32]).unwrap());
        assert_adds_up(
            &launch!(module, "through_pool", grid, work, sum.address(), pool.handle()),
            &sum,
        );
    });
}
