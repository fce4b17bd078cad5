//! Calls that give up, and crowds that share one poll of the host.

use crate::status::*;
use crate::{By, PATIENCE, Rig, assert_waiting, check_delivery, item, launch};
use std::time::Instant;
use wavequeue::cuda::{self, Buffer, Module};
use wavequeue::wave::Width;

const WORDS: usize = 4;
type Item = [u32; WORDS];

fn module(rig: &mut Rig) -> Module {
    rig.module(include_str!("kernels/waits.cu"), WORDS)
}

/// Has each of 300 lanes try one push, and returns how many got each of `statuses`.
fn try_once(rig: &mut Rig, out: &cuda::StreamProducer<u32>, statuses: [u32; 2]) -> [usize; 2] {
    let got = rig.buffer::<u32>(300);
    launch!(module(rig), "try_once", [3, 100], out.handle(), got.address()).wait().unwrap();
    let got = got.to_vec().unwrap();
    statuses.map(|status| got.iter().filter(|&&got| got == status).count())
}

#[test]
#[ignore = "needs a GPU"]
fn try_push_takes_exactly_the_room_that_there_is() {
    let mut rig = Rig::new();
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    assert_eq!(try_once(&mut rig, &out, [OK, FULL]), [128, 172]);
    for freed in [0, 1, 50, 128] {
        assert_eq!(rx.try_pop_slice(&mut vec![0; freed]), Ok(freed));
        assert_eq!(try_once(&mut rig, &out, [OK, FULL]), [freed, 300 - freed]);
    }
    rx.abort();
    assert_eq!(try_once(&mut rig, &out, [OK, ABORTED]), [0, 300]);
}

#[test]
#[ignore = "needs a GPU"]
fn pushes_that_give_up_mix_with_those_that_wait() {
    let mut rig = Rig::new();
    for by in By::ALL {
        let position_of = rig.buffer::<u64>(9 * 45 * 5 * by.each());
        let (out, mut rx) = cuda::stream_to_host::<Item>(&rig.gpu, 256).unwrap();
        let (module, at) = (module(&mut rig), position_of.address());
        rx.close_after(&launch!(module, "send_mixed", [9, 45], out.handle(), by as u32, 5u32, at));
        let came: Vec<_> = rx.iter().collect();
        assert_eq!(came.len(), position_of.len(), "{by:?}");
        check_delivery(&position_of.to_vec().unwrap(), &came);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn pops_that_give_up_mix_with_those_that_wait() {
    let mut rig = Rig::new();
    for (by_wave, grid) in [(0u32, [1, 3]), (1, [1, 45]), (0, [4, 45]), (1, [64, 64])] {
        let (items, item_at) = ((0..2003).map(item).collect::<Vec<Item>>(), rig.buffer(2003));
        let (mut tx, input) = cuda::stream_to_device(&rig.gpu, 128).unwrap();
        let (module, at) = (module(&mut rig), item_at.address());
        let kernel = launch!(module, "receive_mixed", grid, input.handle(), by_wave, at);
        tx.push_slice_timeout(&items, PATIENCE).unwrap();
        tx.close();
        kernel.wait().unwrap();
        let came: Vec<Item> = item_at.to_vec().unwrap();
        assert!(came == items, "{grid:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_deadline_ends_each_wait_and_leaves_no_hole() {
    let mut rig = Rig::new();
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    let (mut tx, input) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let mut pool = cuda::Pool::<u32>::new(&rig.gpu, 1, Width::WAVE64).unwrap();
    try_once(&mut rig, &out, [OK, FULL]);
    let (module, handles) = (module(&mut rig), (out.handle(), input.handle(), pool.handle()));
    let wait_for_each = |nanoseconds: u64| {
        let (statuses, early) = (rig.buffer::<[u32; 6]>(40), rig.buffer::<u32>(1));
        let ((out, input, pool), at) = (handles, [statuses.address(), early.address()]);
        let kernel =
            launch!(module, "wait_for_each", [1, 40], out, input, pool, nanoseconds, at[0], at[1]);
        kernel.wait().unwrap();
        assert_eq!(early.to_vec().unwrap(), [0]);
        statuses.to_vec().unwrap()
    };

    // One item too few for the group.
    tx.push_slice(&[7; 39]).unwrap();
    for nanoseconds in [0, 3_000_000] {
        assert_eq!(wait_for_each(nanoseconds), [[TIMED_OUT; 6]; 40]);
    }

    // A deadline that has passed still gets what is there.
    assert_eq!(rx.pop_slice(&mut [0; 128]), Ok(128));
    tx.push_slice(&[7; 41]).unwrap();
    pool.fill(&[0; 64]).unwrap();
    assert_eq!(wait_for_each(0), [[OK; 6]; 40]);
    assert!(tx.is_quiet() && rx.try_read(128).unwrap().iter().copied().eq(0..40));

    rx.abort();
    tx.abort();
    assert_eq!(wait_for_each(u64::MAX), [[OK, OK, OK, ABORTED, ABORTED, OK]; 40]);
}

/// Waits until `counts` has `count` at `index`.
#[track_caller]
fn await_count(counts: &Buffer<u32>, index: u32, count: u32) {
    let start = Instant::now();
    while counts.to_vec().unwrap()[index as usize] != count {
        assert!(start.elapsed() < PATIENCE, "{:?}", counts.to_vec());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_crowd_learns_of_each_completion_and_of_an_abort() {
    let mut rig = Rig::new();
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 512).unwrap();
    let counts = rig.buffer::<u32>(TIMED_OUT + 1);
    let kernel =
        launch!(module(&mut rig), "push_and_wait", [64, 256], out.handle(), counts.address());
    let mut handled = 0;
    for count in [1, 1, 100, 300] {
        assert_eq!(rx.iter().take(count).count(), count);
        handled += count as u32;
        await_count(&counts, OK, handled);
    }
    assert_waiting(&kernel);
    rx.abort();
    kernel.wait().unwrap();
    let counts = counts.to_vec().unwrap();
    assert_eq!([OK, ABORTED].map(|status| counts[status as usize]), [handled, 512 - handled]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_leader_that_is_early_holds_up_none_of_its_members() {
    let mut rig = Rig::new();
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    let (mut tx, input) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let mut pool = cuda::Pool::<u32>::new(&rig.gpu, 1, Width::WAVE64).unwrap();
    pool.fill(&[0; 64]).unwrap();
    let (successes, is_lent) = (rig.buffer::<u32>(1), rig.buffer::<u32>(1));
    let (module, at) = (module(&mut rig), [successes.address(), is_lent.address()]);
    let kernel = launch!(
        module,
        "straggle",
        [1, 64],
        out.handle(),
        input.handle(),
        pool.handle(),
        at[0],
        at[1]
    );
    tx.push_slice(&[7; 65]).unwrap();
    assert_eq!(rx.pop_timeout(PATIENCE), Ok(7));
    await_count(&successes, 0, 3 * 64 + 3);
    kernel.wait().unwrap();
}
