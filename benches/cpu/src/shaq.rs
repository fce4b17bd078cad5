//! shaq's two queues between processes. Their items have one size, and carry no length.

use crate::messages::{Payload, Tally, Transport, fill};
use crate::processes::Channel;
use crate::queues::CAPACITY;
use crate::retry::{retry, retry_for};
use bytemuck::Pod;
use std::fs::File;
use std::num::NonZeroUsize;
use std::os::fd::OwnedFd;

/// Many producers and many consumers, as ours has.
pub struct ShaqMpmc;
/// One producer and one consumer.
pub struct ShaqSpsc;

/// A file with a new queue of `capacity` items in it, twice.
macro_rules! create {
    ($flavour:ident, $item:ty, $capacity:expr) => {{
        let file = tempfile::tempfile_in("/dev/shm").unwrap();
        let len = shaq::$flavour::minimum_file_size::<$item>($capacity);
        // SAFETY: the file is new, and both processes use it for this item type.
        unsafe { shaq::$flavour::Consumer::<$item>::create(&file, len) }.unwrap();
        [file.try_clone().unwrap().into(), file.into()]
    }};
}

/// One end of a queue from `create`.
macro_rules! join {
    ($end:ty, $channel:expr) => {{
        let file = File::from($channel);
        // SAFETY: `create` made the queue for this item type, and each end is joined once.
        unsafe { <$end>::join(&file) }.unwrap()
    }};
}

fn most(count: usize) -> NonZeroUsize {
    NonZeroUsize::new(count).unwrap()
}

#[inline(always)]
fn copy_out<T: Pod>((first, second): (&[T], &[T]), out: &mut [T]) -> usize {
    out[..first.len()].copy_from_slice(first);
    if !second.is_empty() {
        out[first.len()..][..second.len()].copy_from_slice(second);
    }
    first.len() + second.len()
}

impl Channel for ShaqMpmc {
    fn create() -> [OwnedFd; 2] {
        create!(mpmc, u64, CAPACITY)
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]) {
        let tx = join!(shaq::mpmc::Producer<u64>, channel);
        move |items| _ = retry(|| tx.try_write_slice(items).into())
    }

    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize {
        let rx = join!(shaq::mpmc::Consumer<u64>, channel);
        move |out| {
            retry(|| {
                let batch = rx.try_reserve_read_batch(most(out.len()));
                batch.map_or(0, |batch| copy_out(batch.as_slices(), out))
            })
        }
    }
}

impl Channel for ShaqSpsc {
    fn create() -> [OwnedFd; 2] {
        create!(spsc, u64, CAPACITY)
    }

    fn sender(channel: OwnedFd) -> impl FnMut(&[u64]) {
        let mut tx = join!(shaq::spsc::Producer<u64>, channel);
        move |mut items| {
            while !items.is_empty() {
                let sent = retry(|| {
                    let mut batch = tx.write_batch();
                    items.iter().take_while(|&&item| batch.try_write(item).is_ok()).count()
                });
                items = &items[sent..];
            }
        }
    }

    fn receiver(channel: OwnedFd) -> impl FnMut(&mut [u64]) -> usize {
        let mut rx = join!(shaq::spsc::Consumer<u64>, channel);
        move |out| {
            retry(|| {
                let batch = rx.try_reserve_read_batch(most(out.len()));
                batch.map_or(0, |batch| copy_out(batch.as_slices(), out))
            })
        }
    }
}

impl<const WORDS: usize, const N: usize> Transport<WORDS, N> for ShaqMpmc {
    type Address = OwnedFd;

    fn create(depth: usize) -> [OwnedFd; 2] {
        create!(mpmc, Payload<WORDS>, depth)
    }

    fn sender(address: OwnedFd) -> impl FnMut(u64) {
        let tx = join!(shaq::mpmc::Producer<Payload<WORDS>>, address);
        move |first| {
            retry(|| {
                // SAFETY: every slot is filled below.
                let Some(mut batch) = (unsafe { tx.try_reserve_write_batch(most(N)) }) else {
                    return 0;
                };
                for index in 0..N {
                    // SAFETY: the batch has `N` slots, and a file's bytes are initialised.
                    fill(unsafe { batch.as_mut(index).assume_init_mut() }, first + index as u64);
                }
                N
            });
        }
    }

    fn receiver(address: OwnedFd) -> impl FnMut() -> Tally {
        let rx = join!(shaq::mpmc::Consumer<Payload<WORDS>>, address);
        move || {
            retry_for(|| match N {
                1 => rx.try_reserve_read().map(|slot| Tally::of([slot.as_ref()])),
                _ => rx.try_reserve_read_batch(most(N)).map(|batch| tally(batch.as_slices())),
            })
        }
    }
}

impl<const WORDS: usize, const N: usize> Transport<WORDS, N> for ShaqSpsc {
    type Address = OwnedFd;

    fn create(depth: usize) -> [OwnedFd; 2] {
        create!(spsc, Payload<WORDS>, depth)
    }

    fn sender(address: OwnedFd) -> impl FnMut(u64) {
        let mut tx = join!(shaq::spsc::Producer<Payload<WORDS>>, address);
        move |mut next| {
            let end = next + N as u64;
            while next < end {
                next += retry(|| {
                    let mut batch = tx.write_batch();
                    // SAFETY: the slot is filled at once, and a file's bytes are initialised.
                    let write = |number| unsafe {
                        batch.try_as_mut().map(|slot| fill(slot.assume_init_mut(), number))
                    };
                    (next..end).map_while(write).count()
                }) as u64;
            }
        }
    }

    fn receiver(address: OwnedFd) -> impl FnMut() -> Tally {
        let mut rx = join!(shaq::spsc::Consumer<Payload<WORDS>>, address);
        move || {
            retry_for(|| rx.try_reserve_read_batch(most(N)).map(|batch| tally(batch.as_slices())))
        }
    }
}

#[inline(always)]
fn tally<const WORDS: usize>((first, second): (&[Payload<WORDS>], &[Payload<WORDS>])) -> Tally {
    Tally::of(first.iter().chain(second))
}
