//! Sleeping and polling, as blocking that loom understands.
//!
//! Loom's `unpark` orders the waker before the woken, which could hide a missing Acquire. The same
//! load is also explored without a sleep before it, and [`spin_instead`] leaves `unpark` out
//! altogether for models of two threads.

use super::super::{Bed, Channel, Scope, Wake};
use super::atomic::{AtomicU64, in_same_step};
use loom::thread::{self, Thread};
use std::cell::{Cell, RefCell};
use std::time::Instant;

#[derive(Debug)]
pub(super) struct Sleeper {
    thread: Thread,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Parked(Channel),
    /// Will time out, but may swallow a wakeup first.
    Timed(Channel),
    /// Woken by any write.
    Polling,
}

loom::thread_local! {
    /// The words that this thread has read since it last polled, and what it saw.
    static READS: RefCell<Vec<(AtomicU64, u64)>> = RefCell::default();
}

std::thread_local! {
    static SPINS: Cell<bool> = const { Cell::new(false) };
}

/// Makes sleeps return at once, for no reason, in the models that this test runs.
pub fn spin_instead(spins: bool) {
    SPINS.set(spins);
}

pub(in crate::sync) fn park(bed: Bed<'_>, _scope: Scope, until: Option<Instant>) -> bool {
    if SPINS.get() && until.is_none() {
        thread::yield_now();
        return true;
    } else if bed.word.step() != bed.seen {
        return true;
    }
    let kind = if until.is_some() { Kind::Timed(bed.channel) } else { Kind::Parked(bed.channel) };
    bed.word.books(|books| books.sleepers.push(Sleeper { thread: thread::current(), kind }));
    if until.is_none() {
        thread::park();
        return true;
    }
    // The time runs out at any later point of the schedule.
    bed.word.step();
    forget_me(bed.word);
    false
}

pub(in crate::sync) fn unpark(word: &AtomicU64, channel: Channel, whom: Wake, _scope: Scope) {
    if std::thread::panicking() {
        return;
    }
    word.step();
    let limit = if whom == Wake::One { 1 } else { usize::MAX };
    wake(word, limit, |kind| kind == Kind::Parked(channel) || kind == Kind::Timed(channel));
}

pub(super) fn wake_pollers(word: &AtomicU64) {
    wake(word, usize::MAX, |kind| kind == Kind::Polling);
}

fn wake(word: &AtomicU64, limit: usize, is_chosen: impl Fn(Kind) -> bool) {
    let woken: Vec<_> = word.books(|books| books.sleepers.extract_if(.., |sleeper| is_chosen(sleeper.kind)).take(limit).collect());
    for Sleeper { thread, kind } in woken {
        if !matches!(kind, Kind::Timed(_)) {
            thread.unpark();
        }
    }
}

fn forget_me(word: &AtomicU64) {
    let me = thread::current().id();
    word.books(|books| books.sleepers.retain(|sleeper| sleeper.thread.id() != me));
}

pub(super) fn note_read(word: &AtomicU64, value: u64) {
    READS.with(|reads| reads.borrow_mut().push((word.clone(), value)));
}

/// Blocks until some word that this thread has read since its last poll has another value. Until
/// then, another round of its loop would do the same again.
pub fn poll() {
    let reads = READS.with(RefCell::take);
    let has_changed = |(word, seen): &(AtomicU64, u64)| word.books(|books| books.newest != *seen);
    while !reads.iter().any(has_changed) {
        for (word, _) in &reads {
            word.books(|books| books.sleepers.push(Sleeper { thread: thread::current(), kind: Kind::Polling }));
        }
        thread::park();
        reads.iter().for_each(|(word, _)| forget_me(word));
    }
    // A write reaches a poller in the end: the next round does not get the stale value again.
    in_same_step(|| reads.iter().filter(|read| has_changed(read)).for_each(|(word, _)| _ = word.step()));
}
