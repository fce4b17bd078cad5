//! Workloads between this process and a child. The clock starts when both are attached.

use crate::idle::on_busy_cores;
use crate::shapes::{Run, consume, produce, sum_below};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process;
use std::time::Instant;

const WAVE: usize = 64;

pub trait Channel {
    /// A new channel: what its sender attaches to, and what its receiver does.
    fn create() -> [OwnedFd; 2];

    /// A call that waits until all of its items are in.
    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]);

    /// A call that waits for at least one item.
    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize;
}

/// A meeting of the parent and the child.
pub struct Start(UnixStream);

impl Start {
    pub fn wait(&mut self) -> Instant {
        self.0.write_all(&[0]).unwrap();
        self.0.read_exact(&mut [0]).unwrap();
        Instant::now()
    }
}

fn with_child(child: impl FnOnce(Start), parent: impl FnOnce(Start) -> Run) -> Run {
    let (ours, theirs) = UnixStream::pair().unwrap();
    // SAFETY: between runs this process has one thread.
    let ForkResult::Parent { child: id } = unsafe { fork() }.unwrap() else {
        child(Start(theirs));
        process::exit(0)
    };
    drop(theirs);
    let run = parent(Start(ours));
    assert_eq!(waitpid(id, None), Ok(WaitStatus::Exited(id, 0)));
    run
}

/// Like `with_child`, with each process on a core of its own. The scheduler often starts a child on its
/// parent's core, where a contender that spins loses whole time slices.
pub fn on_two_cores(child: impl FnOnce(Start), parent: impl FnOnce(Start) -> Run) -> Run {
    let cores = sched_getaffinity(None).unwrap();
    let pin = |nth| {
        let mut only = CpuSet::new();
        only.set(
            (0..CpuSet::MAX_CPU).filter(|&core| cores.is_set(core)).nth(nth).expect("two cores"),
        );
        sched_setaffinity(None, &only).unwrap();
    };
    pin(0);
    let pinned_child = |start| {
        pin(1);
        child(start);
    };
    let run = with_child(pinned_child, parent);
    sched_setaffinity(None, &cores).unwrap();
    run
}

/// One producer in the child and one consumer here, 64 items a call.
pub fn between<C: Channel>(count: u64) -> Run {
    let (items, [tx, rx]) = (count.next_multiple_of(WAVE as u64), C::create());
    let child = |mut start: Start| {
        let mut send = C::sender(tx);
        start.wait();
        produce::<u64, WAVE>(0..items, |wave| send(wave));
    };
    on_two_cores(child, |mut start| {
        let (receive, start) = (C::receiver(rx), start.wait());
        assert_eq!(consume::<u64, WAVE>(items, receive), sum_below(items), "checksum");
        Run { items, time: start.elapsed() }
    })
}

/// Sends `count` items to the child and back, one at a time. `BUSY` puts a busy thread on each core.
pub fn round_trip_between<C: Channel, const BUSY: bool>(count: u64) -> Run {
    let ([ping, pinged], [pong, ponged]) = (C::create(), C::create());
    let server = |mut start: Start| {
        let (mut receive, mut send, mut item) = (C::receiver(pinged), C::sender(pong), [0]);
        start.wait();
        for _ in 0..count {
            receive(&mut item);
            send(&item);
        }
    };
    let client = |mut start: Start| {
        let (mut send, mut receive, start) = (C::sender(ping), C::receiver(ponged), start.wait());
        for number in 0..count {
            let mut reply = [0];
            send(&[number]);
            receive(&mut reply);
            assert_eq!(reply, [number]);
        }
        Run { items: count, time: start.elapsed() }
    };
    if BUSY {
        with_child(server, |start| on_busy_cores(|| client(start)))
    } else {
        on_two_cores(server, client)
    }
}
