//! Workloads between this process and a child. The clock starts when both are attached.

use crate::idle::on_busy_cores;
use crate::queues::{CAPACITY, retry};
use crate::shapes::{Run, consume, produce, sum_below};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroUsize;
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
struct Start(UnixStream);

impl Start {
    fn wait(mut self) -> Instant {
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

/// One producer in the child and one consumer here, 64 items a call.
pub fn between<C: Channel>(count: u64) -> Run {
    let (items, [tx, rx]) = (count.next_multiple_of(WAVE as u64), C::create());
    let child = |start: Start| {
        let mut send = C::sender(tx);
        start.wait();
        produce::<u64, WAVE>(0..items, |wave| send(wave));
    };
    with_child(child, |start| {
        let (receive, start) = (C::receiver(rx), start.wait());
        assert_eq!(consume::<u64, WAVE>(items, receive), sum_below(items), "checksum");
        Run { items, time: start.elapsed() }
    })
}

/// Sends `count` items to the child and back, one at a time. `BUSY` puts a busy thread on each core.
pub fn round_trip_between<C: Channel, const BUSY: bool>(count: u64) -> Run {
    let ([ping, pinged], [pong, ponged]) = (C::create(), C::create());
    let server = |start: Start| {
        let (mut receive, mut send, mut item) = (C::receiver(pinged), C::sender(pong), [0]);
        start.wait();
        for _ in 0..count {
            receive(&mut item);
            send(&item);
        }
    };
    let client = |start: Start| {
        let (mut send, mut receive, start) = (C::sender(ping), C::receiver(ponged), start.wait());
        for number in 0..count {
            let mut reply = [0];
            send(&[number]);
            receive(&mut reply);
            assert_eq!(reply, [number]);
        }
        Run { items: count, time: start.elapsed() }
    };
    with_child(server, |start| if BUSY { on_busy_cores(|| client(start)) } else { client(start) })
}

/// shaq's queue for many producers and consumers, by its batch calls.
pub struct Shaq<const TUNED: bool>;

impl<const TUNED: bool> Channel for Shaq<TUNED> {
    fn create() -> [OwnedFd; 2] {
        let file = tempfile::tempfile_in("/dev/shm").unwrap();
        let len = shaq::mpmc::minimum_file_size::<u64>(CAPACITY);
        // SAFETY: the file is new, and both processes use it for `u64`.
        unsafe { shaq::mpmc::Consumer::<u64>::create(&file, len) }.unwrap();
        [file.try_clone().unwrap().into(), file.into()]
    }

    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize {
        // SAFETY: `create` made the queue, for `u64`.
        let rx = unsafe { shaq::mpmc::Consumer::<u64>::join(&File::from(channel)) }.unwrap();
        let attempt = move |out: &mut [u64]| {
            rx.try_reserve_read_batch(NonZeroUsize::new(out.len()).unwrap()).map_or(0, |batch| {
                let (first, second) = batch.as_slices();
                out[..first.len()].copy_from_slice(first);
                if !second.is_empty() {
                    out[first.len()..batch.len()].copy_from_slice(second);
                }
                batch.len()
            })
        };
        move |out| retry(TUNED, || attempt(out))
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]) {
        // SAFETY: `create` made the queue, for `u64`.
        let tx = unsafe { shaq::mpmc::Producer::<u64>::join(&File::from(channel)) }.unwrap();
        move |items| {
            retry(TUNED, || tx.try_write_slice(items).into());
        }
    }
}

/// A pair of Unix stream sockets, with one system call for each wave.
pub struct Socket;

impl Channel for Socket {
    fn create() -> [OwnedFd; 2] {
        <[_; 2]>::from(UnixStream::pair().unwrap()).map(OwnedFd::from)
    }

    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize {
        let mut rx = UnixStream::from(channel);
        move |out| {
            rx.read_exact(bytemuck::cast_slice_mut(out)).unwrap();
            out.len()
        }
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]) {
        let mut tx = UnixStream::from(channel);
        move |items| tx.write_all(bytemuck::cast_slice(items)).unwrap()
    }
}
