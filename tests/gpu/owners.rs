//! What the host does with its owners between launches.

use crate::status::*;
use crate::{By, Kind, NEVER, Rig, assert_waiting, check_delivery, item, launch};
use std::thread;
use std::time::Duration;
use wavequeue::cuda::{self, Buffer, Error, Queue, TryQueue};
use wavequeue::{Position, Refusal};

/// The kernel pushes 5,120 items, and each launch after the first follows a reset.
#[test]
#[ignore = "needs a GPU"]
fn a_stream_to_the_host_is_closed_and_reset() {
    let mut rig = Rig::new();
    for kind in Kind::ALL {
        let (out, mut rx) = kind.stream::<[u32; 3]>(&rig.gpu, 8192);
        let (module, name, by) = (rig.streams(3), kind.kernel("send"), By::Wave as u32);
        for _ in 0..2 {
            let position_of = rig.buffer::<u64>(5120);
            let at = position_of.address();
            let send = || launch!(module, &name, [8, 64], out.handle(), by, 10u32, NEVER, at);
            send().wait().unwrap();
            out.close().unwrap();
            // Its pushes are refused, and leave the positions as they are.
            send().wait().unwrap();
            let came: Vec<_> = rx.iter().collect();
            assert_eq!((came.len(), rx.ending()), (5120, Some(Refusal::Closed)));
            check_delivery(&position_of.to_vec().unwrap(), &came);
            rx.abort();
            // SAFETY: the kernels have finished.
            unsafe { out.reset(&mut rx) }.unwrap();
            assert_eq!(rx.try_pop(), Err(Refusal::Empty));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_stream_to_the_device_is_reset_and_never_naps() {
    let mut rig = Rig::new();
    let (mut tx, input) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    for count in [300, 100] {
        let sum = rig.buffer::<u64>(1);
        let kernel = launch!(rig.streams(1), "add_up", [1, 8], input.handle(), sum.address());
        tx.set_spin(Duration::MAX);
        assert_eq!(tx.push_slice(&Vec::from_iter(0..count)), Ok(Position::new(count.into())));
        tx.close();
        kernel.wait().unwrap();
        assert_eq!(sum.to_vec().unwrap(), [(0..count.into()).sum()]);
        // SAFETY: the kernel has finished.
        unsafe { input.reset(&mut tx) }.unwrap();
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_consumer_gets_every_item_and_the_end_however_long_it_spins() {
    let mut rig = Rig::new();
    for spin in [Duration::ZERO, Duration::MAX] {
        let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
        let pixels = Buffer::from_slice(&rig.gpu, &[1u8; 1024]).unwrap();
        let (module, at) = (rig.streams(1), pixels.address());
        rx.set_spin(spin);
        rx.close_after(&launch!(module, "find_targets", [4, 256], out.handle(), at, 0u64));
        assert_eq!((rx.iter().sum::<u32>(), rx.ending()), ((0..1024).sum(), Some(Refusal::Closed)));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_waits_for_completion_and_not_for_reading() {
    let mut rig = Rig::new();
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    let report = rig.buffer::<[u32; 3]>(40);
    let kernel =
        launch!(rig.streams(1), "send_and_wait", [1, 40], out.handle(), 0u32, report.address());
    while rx.read_pending(7).unwrap().position().get() < 40 {}
    assert_waiting(&kernel);
    rx.complete(Position::new(39)).unwrap();
    assert_waiting(&kernel);
    rx.complete(Position::new(40)).unwrap();
    kernel.wait().unwrap();
    assert_eq!(report.to_vec().unwrap(), [[0, OK, 1]; 40]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_queue_is_seeded_and_reset() {
    let mut rig = Rig::new();
    let module = rig.module(include_str!("kernels/queue.cu"), 3);
    macro_rules! check {
        ($queue:ident, $kernel:literal) => {
            let mut queue = $queue::<[u32; 3]>::new(&rig.gpu, 128).unwrap();
            let items: Vec<_> = (0..300).map(item::<3>).collect();
            for _ in 0..2 {
                let (item_at, statuses) = (rig.buffer::<[u32; 3]>(300), rig.buffer::<u32>(100));
                let (position_of, at) = (rig.buffer::<u64>(100), item_at.address());
                // One workgroup of 100 lanes, which each push or each pop once.
                let run = |handle, producers| {
                    let plan = [By::Lane as u32, producers, 1, NEVER, NEVER, 0];
                    let [a, b] = [position_of.address(), statuses.address()];
                    launch!(module, $kernel, [1, 100], handle, plan, a, at, b).wait().unwrap();
                    statuses.to_vec().unwrap().iter().filter(|&&status| status == OK).count()
                };
                // The second and the third wrap.
                for seed in items.chunks(100) {
                    queue.seed(seed).unwrap();
                    assert_eq!(queue.seed(&seed[..29]), Err(Refusal::Full.into()));
                    assert_eq!((queue.len(), run(queue.handle(), 0)), (Ok(100), 100));
                }
                assert_eq!(item_at.to_vec().unwrap(), items);
                queue.seed(&items[..28]).unwrap();
                assert_eq!((run(queue.handle(), 1), queue.len()), (100, Ok(128)));
                assert_eq!(queue.seed(&items), Err(Refusal::TooLarge.into()));
                queue.abort().unwrap();
                assert_eq!(queue.seed(&[]), Err(Refusal::Closed.into()));
                queue.reset().unwrap();
            }
        };
    }
    check!(Queue, "blocking");
    check!(TryQueue, "trying");
}

#[test]
#[ignore = "needs a GPU"]
fn many_threads_share_one_gpu() {
    let mut rig = Rig::new();
    let (module, gpu) = (rig.streams(1), &rig.gpu);
    let heap = cuda::Heap::new(gpu, 1 << 16).unwrap();
    let work = || -> Result<(), Error> {
        for _ in 0..10 {
            let (out, mut rx) = cuda::stream_to_host::<u32>(gpu, 128)?;
            let pixels = Buffer::from_slice(gpu, &[0u8, 1])?;
            let kernel =
                launch!(module, "find_targets", [1, 2], out.handle(), pixels.address(), 0u64);
            rx.close_after(&kernel);
            assert_eq!(rx.iter().collect::<Vec<_>>(), [1]);
            heap.free(heap.alloc(100)?)?;
            Queue::<u32>::new(gpu, 128)?.close()?;
        }
        Ok(())
    };
    thread::scope(|s| [(); 8].map(|()| s.spawn(|| work().unwrap())).len());
    assert_eq!(heap.available(), Ok(heap.capacity()));
}
