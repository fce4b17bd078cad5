//! From the host to a persistent kernel.

use crate::status::*;
use crate::{Kind, Rig, assert_waiting, item, launch};
use std::time::Duration;
use wavequeue::{Mask, Refusal, cuda};

fn feed<const WORDS: usize>(rig: &mut Rig, by_wave: u32, threads: u32) {
    let items: Vec<[u32; WORDS]> = (0..5003).map(item).collect();
    let (item_at, statuses) = (rig.buffer::<[u32; WORDS]>(5003), rig.buffer::<u32>(4 * threads));
    let (mut tx, input) = cuda::stream_to_device(&rig.gpu, 128).unwrap();
    let module = rig.streams(WORDS);
    let kernel = launch!(
        module,
        "receive",
        [4, threads],
        input.handle(),
        by_wave,
        item_at.address(),
        statuses.address()
    );
    assert_eq!(tx.push_slice(&items[..5000]).unwrap().get(), 5000);
    let wave = [items[5000], items[0], items[5001]];
    assert_eq!(tx.push_wave(Mask::from_bits(0b101), &wave).unwrap().get(), 5002);
    assert_eq!(tx.push(items[5002]).unwrap().get(), 5003);
    tx.close();
    assert_eq!(tx.push(items[9]).unwrap_err().into_inner(), items[9]);
    assert_eq!(tx.quiet(), Ok(()));
    kernel.wait().unwrap();
    assert!(item_at.to_vec().unwrap() == items);
    assert!(statuses.to_vec().unwrap().contains(&CLOSED));
}

#[test]
#[ignore = "needs a GPU"]
fn every_item_size_arrives_in_order_before_the_close() {
    let mut rig = Rig::new();
    for (by_wave, threads) in [(0, 3), (0, 64), (1, 64), (1, 45)] {
        for feed in [feed::<1>, feed::<3>, feed::<4>, feed::<16>] {
            feed(&mut rig, by_wave, threads);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_abort_ends_every_wait() {
    let mut rig = Rig::new();
    let (mut tx, input) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let statuses = rig.buffer::<u32>(256);
    let kernel =
        launch!(rig.streams(1), "receive", [4, 64], input.handle(), 1u32, 0u64, statuses.address());
    assert_waiting(&kernel);
    tx.abort();
    kernel.wait().unwrap();
    assert_eq!(statuses.to_vec().unwrap(), [ABORTED; 256]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_full_stream_refuses_and_quiet_sees_the_handlers_work() {
    let mut rig = Rig::new();
    let (mut tx, input) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let (sum, moment) = (rig.buffer::<u64>(1), Duration::from_millis(5));
    assert_eq!(tx.try_push_slice(&[1; 200]).unwrap_err().pushed(), 128);
    assert_eq!(tx.try_push(1).unwrap_err().refusal(), Refusal::Full);
    assert_eq!(tx.push_timeout(1, moment).unwrap_err().refusal(), Refusal::TimedOut);
    assert_eq!((tx.is_quiet(), tx.quiet_timeout(moment)), (false, Err(Refusal::TimedOut)));
    let kernel = launch!(rig.streams(1), "add_up", [2, 1], input.handle(), sum.address());
    for round in 1..=20 {
        let position = tx.push(1000).unwrap();
        tx.wait_handled(position).unwrap();
        assert_eq!(sum.to_vec().unwrap(), [128 + 1000 * round]);
    }
    drop(tx);
    kernel.wait().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn a_finished_kernel_ends_the_hosts_wait() {
    let mut rig = Rig::new();
    let (mut tx, _unread) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let (out, _rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    tx.close_after(&launch!(rig.streams(1), "send", [1, 1], out.handle(), 0u32, 0u32, 0u32, 0u64));
    let refused = tx.push_slice(&[0; 200]).unwrap_err();
    assert_eq!((refused.refusal(), refused.pushed()), (Refusal::Closed, 128));
}

#[test]
#[ignore = "needs a GPU"]
fn items_of_seven_bytes_go_there_and_back() {
    Kind::ALL.into_iter().for_each(echo);
}

fn echo(kind: Kind) {
    let mut rig = Rig::new();
    let (mut tx, input) = cuda::stream_to_device::<[u8; 7]>(&rig.gpu, 128).unwrap();
    let (out, mut rx) = kind.stream::<[u8; 7]>(&rig.gpu, 128);
    let kernel =
        launch!(rig.streams(1), &kind.kernel("echo"), [1, 1], input.handle(), out.handle());
    let mut rng = fastrand::Rng::with_seed(7);
    for item in [[0; 7], [0xff; 7]].into_iter().chain((0..1000).map(|_| [0; 7].map(|_| rng.u8(..))))
    {
        tx.push(item).unwrap();
        assert_eq!(rx.pop(), Ok(item));
    }
    drop(tx);
    assert_eq!(rx.pop(), Err(Refusal::Closed));
    kernel.wait().unwrap();
}
