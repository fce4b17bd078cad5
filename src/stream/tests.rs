//! The host's ends over plain memory, with the test in the part of the kernel.

use super::*;
use crate::device::{self, LayoutError};
use crate::memory::{Allocation, LINE};
use crate::{Position, Refusal};
use std::alloc::Layout;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

/// Where the pretended kernel finds the two blocks.
const PINNED: u64 = 0x7000_0000;
const DEVICE: u64 = 0x9000_0000;

/// The pinned block, as a kernel sees it.
struct Mapping(Arc<Allocation>);

impl Mapping {
    /// It starts with no zeroes.
    fn new(bytes: usize) -> Self {
        let memory = Allocation::zeroed(Layout::from_size_align(bytes, LINE).unwrap()).unwrap();
        // SAFETY: the block is new, and this long.
        unsafe { memory.base().write_bytes(1, bytes) };
        Self(Arc::new(memory))
    }

    fn blocks(&self) -> Blocks {
        Blocks { pinned: self.0.base().as_ptr(), pinned_on_device: PINNED, device: DEVICE }
    }

    fn word<A>(&self, address: u64) -> &A {
        // SAFETY: the tests ask only for atomics, at addresses that a handle gave.
        unsafe { self.0.base().add((address - PINNED) as usize).cast().as_ref() }
    }
}

struct Kernel(Mapping, device::StreamProducer);

impl Kernel {
    fn push(&self, tickets: std::ops::Range<u64>) {
        let Self(pinned, handle) = self;
        for ticket in tickets {
            let (slot, stamp) = (ticket % 128, ticket as u32 / 128 + 1);
            pinned.word::<AtomicU64>(handle.slots + 8 * slot).store(ticket, SeqCst);
            pinned.word::<AtomicU32>(handle.stamps + 4 * slot).store(stamp, SeqCst);
        }
    }

    fn handled(&self) -> u64 {
        self.0.word::<AtomicU64>(self.1.cursor).load(SeqCst)
    }
}

fn to_host() -> (Kernel, Consumer<u64>) {
    let layout = ToHost::new(128).unwrap();
    let pinned = Mapping::new(layout.pinned_bytes());
    // SAFETY: the block is this stream's alone.
    let (handle, rx) = unsafe { layout.at(pinned.blocks(), pinned.0.clone()) }.unwrap();
    (Kernel(pinned, handle), rx)
}

fn to_device() -> (Producer<u32>, Mapping, device::StreamConsumer) {
    let layout = ToDevice::new(128).unwrap();
    let pinned = Mapping::new(layout.pinned_bytes());
    // SAFETY: the block is this stream's alone.
    let (tx, handle) = unsafe { layout.at(pinned.blocks(), pinned.0.clone()) }.unwrap();
    (tx, pinned, handle)
}

fn pending(rx: &mut Consumer<u64>, most: usize) -> Vec<u64> {
    rx.try_read_pending(most).unwrap().iter().copied().collect()
}

#[test]
fn kernels_see_only_what_is_complete() {
    let (kernel, mut rx) = to_host();
    kernel.push(0..5);
    assert_eq!([pending(&mut rx, 2), pending(&mut rx, 2)], [[0, 1], [2, 3]]);
    assert_eq!((kernel.handled(), rx.try_pop()), (0, Err(Refusal::Busy)));
    for position in [1, 1, 4] {
        assert_eq!((rx.complete(Position(position)), kernel.handled()), (Ok(()), position));
    }
    assert_eq!((rx.pop(), kernel.handled()), (Ok(4), 5));
    let timed = rx.read_pending_timeout(1, Duration::from_millis(1));
    assert_eq!(timed.unwrap_err(), Refusal::TimedOut);
}

#[test]
fn completing_unread_items_or_backwards_is_refused() {
    let (kernel, mut rx) = to_host();
    kernel.push(0..9);
    rx.read_pending(9).unwrap().truncate(3);
    rx.complete(Position(2)).unwrap();
    let mut refusal = |position| rx.complete(Position(position)).unwrap_err().to_string();
    assert_eq!(refusal(4), "cannot complete position 4: only 3 items have been read");
    assert_eq!(refusal(1), "cannot go back to position 1: 2 items are complete");
    assert_eq!((kernel.handled(), pending(&mut rx, 1)), (2, vec![3]));
}

#[test]
fn a_whole_ring_can_be_pending_on_every_lap() {
    let (kernel, mut rx) = to_host();
    for start in [0, 128, 256] {
        kernel.push(start..start + 128);
        assert!(pending(&mut rx, 1000).into_iter().eq(start..start + 128));
        assert_eq!(rx.try_read_pending(1).unwrap_err(), Refusal::Empty);
        assert_eq!(rx.read_pending(1).unwrap_err(), Refusal::Full);
        rx.complete(Position(start + 128)).unwrap();
    }
}

#[test]
fn a_select_reports_only_unread_items() {
    let ((kernel, mut rx), mut select) = (to_host(), crate::Select::new());
    select.consumer(&rx);
    kernel.push(0..1);
    assert_eq!((select.try_ready(), pending(&mut rx, 8)), (Ok(0), vec![0]));
    assert_eq!(select.try_ready(), Err(Refusal::Empty));
}

#[test]
fn a_handler_that_panics_repeats_no_earlier_command() {
    let ((kernel, mut rx), mut done) = (to_host(), Vec::new());
    kernel.push(0..128);
    let proxy = AssertUnwindSafe(|| {
        for command in &mut rx {
            assert_ne!(command, 100);
            done.push(command);
        }
    });
    assert!(catch_unwind(proxy).is_err());
    assert!(done.into_iter().eq(0..100));
    let proxy = AssertUnwindSafe(|| {
        let batch = rx.read(8).unwrap();
        batch.iter().for_each(|&command| assert_ne!(command, 103));
    });
    assert!(catch_unwind(proxy).is_err());
    assert_eq!((kernel.handled(), rx.pop()), (101, Ok(101)));
}

#[test]
fn a_consumer_that_starts_before_the_launch_drains_until_it_is_told() {
    for (verdict, ending) in
        [(Ok(true), Refusal::Closed), (Err(Refusal::Deserted), Refusal::Deserted)]
    {
        let ((kernel, mut rx), is_over) = (to_host(), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&is_over);
        rx.close_when(move || if flag.load(SeqCst) { verdict } else { Ok(false) });
        thread::scope(|s| {
            s.spawn(|| {
                thread::sleep(Duration::from_millis(5));
                kernel.push(0..100);
                is_over.store(true, SeqCst);
            });
            assert_eq!((rx.ending(), rx.iter().count(), rx.ending()), (None, 100, Some(ending)));
        });
    }
}

#[test]
fn the_end_comes_though_another_kernel_keeps_the_stream_full() {
    let (kernel, mut rx) = to_host();
    kernel.push(0..128);
    rx.close_when(|| Ok(true));
    let refill = |&ticket: &u64| kernel.push(ticket + 128..ticket + 129);
    assert!(rx.iter().inspect(refill).take(1000).eq(0..128));
    assert_eq!((rx.ending(), rx.pop()), (Some(Refusal::Closed), Ok(128)));
}

#[test]
fn a_timed_call_that_only_spins_learns_of_the_end() {
    for timeout in [Duration::ZERO, Duration::from_micros(10)] {
        let (_kernel, mut rx) = to_host();
        rx.set_spin(Duration::MAX);
        rx.close_when(|| Ok(false));
        assert_eq!(rx.pop_timeout(timeout), Err(Refusal::TimedOut));
        rx.close_when(|| Ok(true));
        assert_eq!(rx.pop_timeout(timeout), Err(Refusal::Closed));
    }
}

#[test]
fn a_reset_makes_a_stream_new() {
    let (kernel, mut rx) = to_host();
    kernel.push(0..9);
    rx.pop().unwrap();
    rx.close_when(|| Ok(true));
    rx.abort();
    // SAFETY: no kernel is running.
    unsafe { rx.reset() };
    assert_eq!((rx.try_pop(), kernel.handled()), (Err(Refusal::Empty), 0));
    assert_eq!(kernel.0.word::<AtomicU64>(kernel.1.aborted).load(SeqCst), 0);
    kernel.push(0..1);
    assert_eq!(rx.try_pop(), Ok(0));

    let (mut tx, pinned, handle) = to_device();
    tx.push(7).unwrap();
    pinned.word::<AtomicU32>(handle.receipts).store(1, SeqCst);
    tx.abort();
    // SAFETY: no kernel is running.
    unsafe { tx.reset() };
    let word = |address| pinned.word::<AtomicU64>(address).load(SeqCst);
    assert_eq!([handle.end, handle.words].map(word), [0, 0]);
    assert_eq!((tx.push(8), tx.is_quiet()), (Ok(Position(1)), false));
    assert_eq!([handle.end, handle.words].map(word), [1, 1 << 32 | 8]);
}

#[test]
fn a_misaligned_block_is_named() {
    let layout = ToHost::<u64>::new(128).unwrap();
    let pinned = Mapping::new(layout.pinned_bytes());
    // SAFETY: the pinned block is this stream's alone.
    let made = unsafe { layout.at(Blocks { device: 0x1008, ..pinned.blocks() }, ()) };
    assert_eq!(
        made.err(),
        Some(LayoutError::Address { block: "the device block", address: 0x1008 })
    );
}

#[test]
fn a_select_reports_room_and_the_end() {
    let ((mut tx, pinned, handle), mut select) = (to_device(), crate::Select::new());
    select.producer(&tx);
    while select.try_ready().is_ok() {
        tx.try_push(7).unwrap();
    }
    assert_eq!(tx.try_push(7).unwrap_err().refusal(), Refusal::Full);
    let receipt = pinned.word::<AtomicU32>(handle.receipts);
    thread::scope(|s| {
        s.spawn(|| (thread::sleep(Duration::from_millis(20)), receipt.store(1, SeqCst)));
        assert_eq!(select.ready(), Ok(0));
    });
    tx.try_push(7).unwrap();
    assert_eq!(select.try_ready(), Err(Refusal::Empty));
    tx.close();
    assert_eq!(select.try_ready(), Ok(0));
}
