//! Blocking that loom understands, and polling as a kind of it.
//!
//! Loom's `unpark` orders the waker before the woken, which could hide a missing Acquire. The same
//! load is also explored without a sleep before it, and `Sleep::Spurious` leaves `unpark` out
//! altogether for models of two threads.

use super::mode::is_over;
use super::word::{AtomicU64, Kind, Sleeper, in_same_step};
use loom::thread::{self, Thread, ThreadId};
use std::cell::RefCell;
use std::collections::HashSet;

std::thread_local! {
    static PARKED: RefCell<HashSet<ThreadId>> = RefCell::default();
}

loom::thread_local! {
    /// The words that this thread has read since it last polled, and what it saw.
    static READS: RefCell<Vec<(AtomicU64, u64)>> = RefCell::default();
}

pub(super) fn block() {
    PARKED.with_borrow_mut(|parked| parked.insert(thread::current().id()));
    thread::park();
}

/// A poller is listed on several words, and a second unpark would end some later park.
pub(super) fn unblock(thread: &Thread) {
    if !is_over() && PARKED.with_borrow_mut(|parked| parked.remove(&thread.id())) {
        thread.unpark();
    }
}

pub(super) fn enlist(word: &AtomicU64, kind: Kind) {
    word.books(|books| books.sleepers.push(Sleeper { thread: thread::current(), kind }));
}

pub(super) fn wake_pollers(word: &AtomicU64) {
    wake(word, usize::MAX, |kind| kind == Kind::Polling);
}

pub(super) fn wake(word: &AtomicU64, limit: usize, is_chosen: impl Fn(Kind) -> bool) {
    let woken: Vec<_> = word.books(|books| {
        books.sleepers.extract_if(.., |sleeper| is_chosen(sleeper.kind)).take(limit).collect()
    });
    woken.iter().for_each(|sleeper| unblock(&sleeper.thread));
}

/// Returns whether this thread was still listed, and so had not been woken.
pub(super) fn forget_me(word: &AtomicU64) -> bool {
    let me = thread::current().id();
    word.books(|books| {
        books.sleepers.extract_if(.., |sleeper| sleeper.thread.id() == me).count() > 0
    })
}

pub(super) fn note_read(word: &AtomicU64, value: u64) {
    READS.with(|reads| reads.borrow_mut().push((word.clone(), value)));
}

/// A thread's own write is no news to it.
pub(super) fn note_write(word: &AtomicU64, old: u64, new: u64) {
    READS
        .with(|reads| reads.borrow_mut().retain(|(read, value)| !(read.is(word) && *value == old)));
    note_read(word, new);
}

/// Blocks until some word that this thread has read since its last poll has another value. Until
/// then, another round of its loop would do the same again.
pub fn poll() {
    let reads = READS.with(RefCell::take);
    let has_changed = |(word, seen): &(AtomicU64, u64)| word.books(|books| books.newest != *seen);
    while !reads.iter().any(has_changed) {
        for (word, _) in &reads {
            enlist(word, Kind::Polling);
        }
        block();
        reads.iter().for_each(|(word, _)| _ = forget_me(word));
    }
    // A write reaches a poller in the end: the next round does not get the stale value again.
    in_same_step(|| {
        reads.iter().filter(|read| has_changed(read)).for_each(|(word, _)| _ = word.step())
    });
}
