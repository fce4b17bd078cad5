//! From a running kernel to the host.

use crate::status::*;
use crate::{By, Kind, NEVER, Rig, assert_waiting, check_delivery, launch};
use wavequeue::Refusal;
use wavequeue::cuda::{self, Buffer, Event};
use wavequeue::stream::{Consumer, Select};

const PIXELS: u32 = 1 << 21;

/// Starts a search over a ring of 1,024 slots. The buffer counts the pushes that were aborted.
fn find(rig: &mut Rig, is_target: impl Fn(u32) -> bool) -> (Consumer<u32>, Event, Buffer<u32>) {
    let pixels: Vec<u8> = (0..PIXELS).map(|pixel| is_target(pixel).into()).collect();
    let (pixels, refusals) = (Buffer::from_slice(&rig.gpu, &pixels).unwrap(), rig.buffer(1));
    let (hits, mut rx) = cuda::stream_to_host(&rig.gpu, 1024).unwrap();
    let grid = [PIXELS / 256, 256];
    let kernel = launch!(
        rig.streams(1),
        "find_targets",
        grid,
        hits.handle(),
        pixels.address(),
        refusals.address()
    );
    rx.close_after(&kernel);
    (rx, kernel, refusals)
}

fn sorted(rx: &mut Consumer<u32>) -> Vec<u32> {
    let mut items: Vec<_> = rx.iter().collect();
    items.sort_unstable();
    items
}

#[test]
#[ignore = "needs a GPU"]
fn three_targets_give_their_three_positions() {
    let (mut rig, targets) = (Rig::new(), [0, 3, PIXELS - 1]);
    let (mut rx, ..) = find(&mut rig, |pixel| targets.contains(&pixel));
    assert_eq!((sorted(&mut rx), rx.try_pop()), (targets.into(), Err(Refusal::Closed)));
}

#[test]
#[ignore = "needs a GPU"]
fn a_select_sleeps_until_each_item_and_the_end_of_the_launch() {
    let (mut rig, targets) = (Rig::new(), [0, 3, PIXELS - 1]);
    let (mut rx, ..) = find(&mut rig, |pixel| targets.contains(&pixel));
    let (idle, mut select) = (wavequeue::bounded::<()>(1), wavequeue::Select::new());
    assert_eq!([select.consumer(&idle.1), select.consumer(&rx)], [0, 1]);
    select.set_spin(std::time::Duration::ZERO);
    let mut pops = [(); 4].map(|()| (select.ready(), rx.try_pop()));
    pops[..3].sort_by_key(|pop| pop.1.ok());
    assert_eq!(pops[..3], targets.map(|target| (Ok(1), Ok(target))));
    assert_eq!(pops[3], (Ok(1), Err(Refusal::Closed)));
}

#[test]
#[ignore = "needs a GPU"]
fn a_full_ring_makes_the_kernel_wait_and_loses_nothing() {
    let mut rig = Rig::new();
    let (mut rx, kernel, _) = find(&mut rig, |_| true);
    assert_waiting(&kernel);
    assert!(sorted(&mut rx).into_iter().eq(0..PIXELS));
}

#[test]
#[ignore = "needs a GPU"]
fn dropping_the_consumer_of_a_full_ring_ends_the_kernel() {
    let mut rig = Rig::new();
    let (mut rx, kernel, refusals) = find(&mut rig, |_| true);
    rx.read(1).unwrap().truncate(0);
    assert_waiting(&kernel);
    drop(rx);
    kernel.wait().unwrap();
    assert!((PIXELS - 1024..PIXELS).contains(&refusals.to_vec().unwrap()[0]));
}

/// Returns how many items came.
fn send<const WORDS: usize>(rig: &mut Rig, kind: Kind, by: By, threads: u32, close_at: u32) -> u32 {
    let position_of = rig.buffer::<u64>(16 * threads * 10 * by.each());
    let (out, mut rx) = kind.stream::<[u32; WORDS]>(&rig.gpu, 256);
    let module = rig.streams(WORDS);
    let kernel = launch!(
        module,
        &kind.kernel("send"),
        [16, threads],
        out.handle(),
        by as u32,
        10u32,
        close_at,
        position_of.address()
    );
    if close_at == NEVER {
        rx.close_after(&kernel);
    }
    let (mut came, mut batch) = (Vec::new(), [[0; WORDS]; 77]);
    while let Ok(count) = rx.pop_slice(&mut batch) {
        came.extend(&batch[..count]);
    }
    kernel.wait().unwrap();
    check_delivery(&position_of.to_vec().unwrap(), &came);
    came.len() as u32
}

fn send_every_item_size(rig: &mut Rig, kind: Kind, by: By) {
    for threads in [64, 45] {
        let counts = [send::<1>, send::<3>, send::<4>, send::<16>]
            .map(|send| send(rig, kind, by, threads, NEVER));
        assert_eq!(
            counts,
            [16 * threads * 10 * by.each(); 4],
            "{kind:?}, {by:?}, {threads} threads"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn lanes_and_waves_send_every_item_size_over_many_laps() {
    let mut rig = Rig::new();
    for kind in Kind::ALL {
        for by in [By::Lane, By::Wave, By::DivergentLanes, By::WaveOfTwoEach] {
            send_every_item_size(&mut rig, kind, by);
        }
    }
}

/// The same by workgroup. Each of these takes up to two minutes under racecheck, so they are apart.
mod workgroups {
    use super::*;

    fn one_each(kind: Kind) {
        let mut rig = Rig::new();
        send_every_item_size(&mut rig, kind, By::Workgroup);
        assert_eq!(send::<1>(&mut rig, kind, By::Workgroup, 256, NEVER), 16 * 256 * 10);
        assert_eq!(send::<1>(&mut rig, kind, By::Workgroup, 257, NEVER), 0);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn ordered_one_each() {
        one_each(Kind::Ordered);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn relaxed_one_each() {
        one_each(Kind::Relaxed);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn ordered_three_each() {
        send_every_item_size(&mut Rig::new(), Kind::Ordered, By::WorkgroupOfThreeEach);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn relaxed_three_each() {
        send_every_item_size(&mut Rig::new(), Kind::Relaxed, By::WorkgroupOfThreeEach);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_relaxed_streams_stamps_wrap_after_256_laps() {
    assert_eq!(send::<4>(&mut Rig::new(), Kind::Relaxed, By::WaveOfTwoEach, 256, NEVER), 320 * 256);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_for_the_other_kind_of_stream_is_refused() {
    let mut rig = Rig::new();
    for (kind, other) in Kind::ALL.into_iter().zip(Kind::ALL.into_iter().rev()) {
        let ((out, mut rx), position_of) =
            (kind.stream::<u32>(&rig.gpu, 128), rig.buffer::<u64>(1));
        let (name, at) = (other.kernel("send"), position_of.address());
        rx.close_after(&launch!(
            rig.streams(1),
            &name,
            [1, 1],
            out.handle(),
            0u32,
            1u32,
            NEVER,
            at
        ));
        assert_eq!((rx.pop(), position_of.to_vec()), (Err(Refusal::Closed), Ok(vec![0])));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_closes_after_exactly_what_was_accepted() {
    let mut rig = Rig::new();
    for (kind, by) in Kind::ALL.into_iter().flat_map(|kind| By::ALL.map(|by| (kind, by))) {
        assert!((4..16 * 45 * 10 * by.each()).contains(&send::<3>(&mut rig, kind, by, 45, 4)));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_waits_until_the_batch_is_dropped_or_the_stream_aborted() {
    let mut rig = Rig::new();
    for (is_quiet, aborts) in [(0u32, false), (1, false), (0, true), (1, true)] {
        let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
        let report = rig.buffer::<[u32; 3]>(40);
        let kernel = launch!(
            rig.streams(1),
            "send_and_wait",
            [1, 40],
            out.handle(),
            is_quiet,
            report.address()
        );
        rx.read(1).unwrap().truncate(0);
        assert_waiting(&kernel);
        let mut batch = rx.read(128).unwrap();
        assert_eq!(batch.len(), 40);
        assert_waiting(&kernel);
        batch.truncate(if aborts { 0 } else { 40 });
        drop(batch);
        drop(rx);
        kernel.wait().unwrap();
        assert_eq!(
            report.to_vec().unwrap(),
            [if aborts { [0, ABORTED, 0] } else { [0, OK, 1] }; 40]
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn one_thread_drains_several_streams() {
    let mut rig = Rig::new();
    let module = rig.streams(4);
    let streams = [(); 3].map(|()| {
        (cuda::stream_to_host::<[u32; 4]>(&rig.gpu, 128).unwrap(), rig.buffer::<u64>(12_800))
    });
    let start =
        |((out, mut rx), position_of): ((cuda::StreamProducer<_>, Consumer<_>), Buffer<u64>)| {
            rx.close_after(&launch!(
                module,
                "send",
                [4, 64],
                out.handle(),
                By::Wave as u32,
                50u32,
                NEVER,
                position_of.address()
            ));
            (rx, position_of)
        };
    let (consumers, positions): (Vec<_>, Vec<_>) = streams.into_iter().map(start).unzip();
    let (mut select, mut came) = (Select::from_iter(consumers), vec![Vec::new(); 3]);
    while let Ok((index, batch)) = select.read(50) {
        came[index].extend(&batch);
    }
    for (position_of, came) in positions.iter().zip(&came) {
        assert_eq!(came.len(), 12_800);
        check_delivery(&position_of.to_vec().unwrap(), came);
    }
}
