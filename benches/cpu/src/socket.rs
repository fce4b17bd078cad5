//! A pair of Unix stream sockets. The reader knows the size to expect, so nothing is framed.

use crate::messages::{Tally, Transport, fill};
use crate::processes::Channel;
use crate::retry::retry;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

pub struct Socket<const POLLED: bool>(UnixStream);
/// Sleeps in the kernel.
pub type Blocking = Socket<false>;
/// Never sleeps, which saves the wakeups.
pub type Polled = Socket<true>;

impl<const POLLED: bool> Socket<POLLED> {
    fn pair() -> [OwnedFd; 2] {
        <[_; 2]>::from(UnixStream::pair().unwrap()).map(OwnedFd::from)
    }

    fn new(channel: OwnedFd) -> Self {
        let stream = UnixStream::from(channel);
        stream.set_nonblocking(POLLED).unwrap();
        Self(stream)
    }

    fn send(&mut self, bytes: &[u8]) {
        repeat(bytes.len(), |done| self.0.write(&bytes[done..]));
    }

    fn receive(&mut self, out: &mut [u8]) {
        repeat(out.len(), |done| self.0.read(&mut out[done..]));
    }
}

/// Repeats `call`, which is told how many bytes have moved, until `len` have.
fn repeat(len: usize, mut call: impl FnMut(usize) -> io::Result<usize>) {
    let mut done = 0;
    while done < len {
        done += retry(|| match call(done) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            Ok(0) => panic!("the other process has gone"),
            moved => moved.unwrap(),
        });
    }
}

impl<const POLLED: bool> Channel for Socket<POLLED> {
    fn create() -> [OwnedFd; 2] {
        Self::pair()
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]) {
        let mut tx = Self::new(channel);
        move |items| tx.send(bytemuck::cast_slice(items))
    }

    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize {
        let mut rx = Self::new(channel);
        move |out| {
            rx.receive(bytemuck::cast_slice_mut(out));
            out.len()
        }
    }
}

impl<const POLLED: bool, const WORDS: usize, const N: usize> Transport<WORDS, N>
    for Socket<POLLED>
{
    type Address = OwnedFd;

    fn create(_depth: usize) -> [OwnedFd; 2] {
        Self::pair()
    }

    fn sender(address: OwnedFd) -> impl FnMut(u64) {
        let (mut tx, mut payloads) = (Self::new(address), vec![[0; WORDS]; N]);
        move |first| {
            payloads.iter_mut().zip(first..).for_each(|(payload, number)| fill(payload, number));
            tx.send(bytemuck::cast_slice(&payloads));
        }
    }

    fn receiver(address: OwnedFd) -> impl FnMut() -> Tally {
        let (mut rx, mut payloads) = (Self::new(address), vec![[0; WORDS]; N]);
        move || {
            rx.receive(bytemuck::cast_slice_mut(&mut payloads));
            Tally::of(&payloads)
        }
    }
}
