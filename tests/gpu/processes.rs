//! From a kernel in one process to a process that never opens the GPU.

use crate::{By, NEVER, Rig, assert_waiting, in_child, item, launch, role};
use std::time::Duration;
use wavequeue::shm::{self, StreamSegment};
use wavequeue::{Refusal, cuda};

type Item = [u32; 4];

const ITEMS: u32 = 64 * 256 * 16;

/// Removes the name, however the test ends.
struct Named(String, StreamSegment<Item>);

impl Named {
    fn new(test: &str) -> Self {
        let name = format!("wavequeue-{test}-{}", std::process::id());
        let segment = StreamSegment::create(&name, 4096).unwrap();
        Self(name, segment)
    }
}

impl Drop for Named {
    fn drop(&mut self) {
        shm::remove(&self.0).unwrap();
    }
}

fn send(rig: &mut Rig, segment: &StreamSegment<Item>) -> (cuda::Event, cuda::Buffer<u64>) {
    let (out, position_of) =
        (cuda::stream_to_process(&rig.gpu, segment).unwrap(), rig.buffer(ITEMS));
    let error = cuda::stream_to_process(&rig.gpu, segment).unwrap_err();
    assert!(matches!(error, cuda::Error::Segment(_)));
    assert!(std::error::Error::source(&error).unwrap().is::<wavequeue::shm::Error>());
    let by = By::Wave as u32;
    (
        launch!(
            rig.streams(4),
            "send",
            [64, 256],
            out.handle(),
            by,
            16u32,
            NEVER,
            position_of.address()
        ),
        position_of,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn another_process_drains_the_stream() {
    if let Some(name) = role() {
        let mut rx = StreamSegment::<Item>::open(&name).unwrap().consumer().unwrap();
        let mut came: Vec<_> = rx.iter().collect();
        came.sort_unstable();
        assert!(came.into_iter().eq((0..ITEMS).map(item)));
        assert_eq!(rx.pop(), Err(Refusal::Closed));
        return assert!(
            !std::fs::read_to_string("/proc/self/maps").unwrap().contains("/dev/nvidia")
        );
    }
    let (mut rig, segment) = (Rig::new(), Named::new("drain"));
    let (kernel, _) = send(&mut rig, &segment.1);
    assert_waiting(&kernel);
    let mut consumer = in_child(&segment.0).spawn().unwrap();
    kernel.wait().unwrap();
    assert!(consumer.wait().unwrap().success());
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_closes_the_stream_to_another_process() {
    if let Some(name) = role() {
        let mut rx = StreamSegment::<Item>::open(&name).unwrap().consumer().unwrap();
        return assert_eq!((rx.iter().count(), rx.ending()), (64, Some(Refusal::Closed)));
    }
    let (mut rig, segment) = (Rig::new(), Named::new("close"));
    let out = cuda::stream_to_process(&rig.gpu, &segment.1).unwrap();
    let (mut consumer, position_of) =
        (in_child(&segment.0).spawn().unwrap(), rig.buffer::<u64>(64));
    let (by, at) = (By::Wave as u32, position_of.address());
    launch!(rig.streams(4), "send", [1, 64], out.handle(), by, 1u32, NEVER, at).wait().unwrap();
    out.close().unwrap();
    assert!(consumer.wait().unwrap().success());
}

#[test]
#[ignore = "needs a GPU"]
fn a_fault_leaves_the_stream_deserted() {
    let mut rig = Rig::new();
    if let Some(name) = role() {
        let out = cuda::stream_to_process(&rig.gpu, &StreamSegment::<u32>::open(&name).unwrap());
        let out = out.unwrap();
        return assert!(
            launch!(rig.streams(1), "push_then_trap", [1, 1], out.handle()).wait().is_err()
        );
    }
    let name = format!("wavequeue-fault-{}", std::process::id());
    let mut rx = StreamSegment::<u32>::create(&name, 128).unwrap().consumer().unwrap();
    let mut producer = in_child(&name).spawn().unwrap();
    let first = rx.pop_timeout(Duration::from_secs(60));
    shm::remove(&name).unwrap();
    assert_eq!((first, rx.pop()), (Ok(7), Err(Refusal::Deserted)));
    assert!(producer.wait().unwrap().success());
}

#[test]
#[ignore = "needs a GPU"]
fn killing_the_consumer_ends_the_kernel() {
    if let Some(name) = role() {
        let _rx = StreamSegment::<Item>::open(&name).unwrap().consumer().unwrap();
        return std::thread::sleep(Duration::from_secs(60));
    }
    let (mut rig, segment) = (Rig::new(), Named::new("kill-consumer"));
    let mut consumer = in_child(&segment.0).spawn().unwrap();
    let (kernel, position_of) = send(&mut rig, &segment.1);
    std::thread::sleep(Duration::from_secs(1));
    assert_waiting(&kernel);
    consumer.kill().and_then(|()| consumer.wait()).unwrap();
    kernel.wait().unwrap();
    assert!(position_of.to_vec().unwrap().iter().all(|&position| position <= 4096));
}

#[test]
#[ignore = "needs a GPU"]
fn killing_the_producer_ends_the_consumers_wait() {
    let mut rig = Rig::new();
    if let Some(name) = role() {
        return drop(send(&mut rig, &StreamSegment::open(&name).unwrap()).0.wait());
    }
    let segment = Named::new("kill-producer");
    let mut rx = segment.1.consumer().unwrap();
    let mut producer = in_child(&segment.0).spawn().unwrap();
    rx.pop_timeout(Duration::from_secs(60)).unwrap();
    producer.kill().and_then(|()| producer.wait()).unwrap();
    assert!(rx.iter().all(|came| came == item(came[0])));
    assert_eq!(rx.pop(), Err(Refusal::Deserted));
}
