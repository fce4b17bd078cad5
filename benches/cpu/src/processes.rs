//! One producer in a child process and one consumer here, 64 items a call.
//!
//! The child is this program again, with the channel as its standard input. The clock runs from the
//! word that starts it, when both are attached, to the last item.

use crate::queues::{Bounded, CAPACITY, Queue, retry};
use crate::shapes::{Run, consume, produce, stream, sum_below};
use crate::table::Contender;
use std::fs::File;
use std::io::{Read, Write, stdin, stdout};
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{self, Command};
use std::time::Instant;
use wavequeue::shm::Segment;

const WAVE: usize = 64;
const CHILD: &str = "COMPARE_CPU_PRODUCER";

trait Channel {
    const NAME: &str;

    /// What the child gets, and a call that waits for at least one item.
    fn receiver() -> (OwnedFd, impl FnMut(&mut [u64]) -> usize);

    /// A call that waits until all of its items are in.
    fn sender(channel: OwnedFd) -> impl FnMut(&[u64; WAVE]);
}

pub fn contenders() -> Vec<Contender> {
    fn of<C: Channel>() -> Contender {
        (C::NAME, between::<C>)
    }
    let threads: Contender = ("bounded, between threads", stream::<Bounded, u64, 1, WAVE>);
    vec![of::<Shm>(), threads, of::<Shaq<false>>(), of::<Shaq<true>>(), of::<Socket>()]
}

fn between<C: Channel>(count: u64) -> Run {
    let items = count.next_multiple_of(WAVE as u64);
    let (channel, receive) = C::receiver();
    let (mut control, theirs) = UnixStream::pair().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .env(CHILD, C::NAME)
        .stdin(channel)
        .stdout(OwnedFd::from(theirs))
        .spawn()
        .unwrap();
    control.read_exact(&mut [0]).unwrap();
    let start = Instant::now();
    control.write_all(&items.to_ne_bytes()).unwrap();
    let sum = consume::<u64, WAVE>(items, receive);
    let time = start.elapsed();
    assert_eq!(sum, sum_below(items), "checksum");
    assert!(child.wait().unwrap().success());
    Run { items, time }
}

/// In a child, produces and exits.
pub fn produce_if_child() {
    match std::env::var(CHILD).as_deref() {
        Ok(Shm::NAME) => child::<Shm>(),
        Ok(Shaq::<false>::NAME) => child::<Shaq<false>>(),
        Ok(Shaq::<true>::NAME) => child::<Shaq<true>>(),
        Ok(Socket::NAME) => child::<Socket>(),
        _ => {}
    }
}

fn child<C: Channel>() -> ! {
    let send = C::sender(stdin().as_fd().try_clone_to_owned().unwrap());
    let mut control = UnixStream::from(stdout().as_fd().try_clone_to_owned().unwrap());
    let mut items = [0; 8];
    control.write_all(&[0]).unwrap();
    control.read_exact(&mut items).unwrap();
    produce::<u64, WAVE>(0..u64::from_ne_bytes(items), send);
    process::exit(0)
}

/// Our blocking calls, the same as between threads.
struct Shm;

impl Channel for Shm {
    const NAME: &str = "shm";

    fn receiver() -> (OwnedFd, impl FnMut(&mut [u64]) -> usize) {
        let segment = Segment::<u64>::anonymous(CAPACITY).unwrap().fail_when_deserted();
        let mut rx = segment.consumer().unwrap();
        let channel = segment.as_fd().try_clone_to_owned().unwrap();
        (channel, move |out| Bounded::receive(&mut rx, out))
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64; WAVE]) {
        let mut tx = Segment::from_fd(channel).unwrap().fail_when_deserted().producer().unwrap();
        move |items| Bounded::send(&mut tx, items)
    }
}

/// shaq's queue for many producers and consumers, by its batch calls.
struct Shaq<const TUNED: bool>;

impl<const TUNED: bool> Channel for Shaq<TUNED> {
    const NAME: &str = if TUNED { "shaq mpmc, tuned" } else { "shaq mpmc" };

    fn receiver() -> (OwnedFd, impl FnMut(&mut [u64]) -> usize) {
        let file = tempfile::tempfile_in("/dev/shm").unwrap();
        let len = shaq::mpmc::minimum_file_size::<u64>(CAPACITY);
        // SAFETY: the file is new, and both processes use it for `u64`.
        let rx = unsafe { shaq::mpmc::Consumer::<u64>::create(&file, len) }.unwrap();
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
        (file.into(), move |out| retry(TUNED, || attempt(out)))
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64; WAVE]) {
        // SAFETY: `receiver` made the queue, for `u64`.
        let tx = unsafe { shaq::mpmc::Producer::<u64>::join(&File::from(channel)) }.unwrap();
        move |items| {
            retry(TUNED, || tx.try_write_slice(items).into());
        }
    }
}

/// A pair of Unix stream sockets, with one system call for each wave.
struct Socket;

impl Channel for Socket {
    const NAME: &str = "Unix socket";

    fn receiver() -> (OwnedFd, impl FnMut(&mut [u64]) -> usize) {
        let (mut rx, tx) = UnixStream::pair().unwrap();
        (tx.into(), move |out| {
            rx.read_exact(bytemuck::cast_slice_mut(out)).unwrap();
            out.len()
        })
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64; WAVE]) {
        let mut tx = UnixStream::from(channel);
        move |items| tx.write_all(bytemuck::cast_slice(items)).unwrap()
    }
}
