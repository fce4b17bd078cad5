//! Steps and sleeps, which are the only places where one thread of a model gives way to another.
//!
//! Nothing spins, since two spinning threads never finish under loom. A thread that cannot go on
//! names a condition, and takes no step until that is true.

use super::search::{self, Search};
use super::state::Mark;
use super::thread::{Condition, Local, THREADS, me};
use super::{by_history, by_value, calls};
use loom::sync::atomic::AtomicU64 as Raw;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::thread::panicking;

/// An exchange that fails. It conflicts with every other access, and reads the newest value.
pub(super) fn read_newest(raw: &Raw, order: Ordering) {
    _ = raw.compare_exchange(u64::MAX, 0, Relaxed, order);
}

/// The same, ordering nothing.
pub(super) fn touch(raw: &Raw) {
    read_newest(raw, Relaxed);
}

/// Whether to keep loom out of an access: it panics at any call once it has failed a model, and it
/// has nothing to learn from a thread that is alone.
pub(super) fn is_unwatched() -> bool {
    search::is_alone() || panicking()
}

/// Lets other threads run before an access to `raw`.
pub(super) fn step(raw: &Raw) {
    match search::current() {
        Some(_) => pause(),
        None if panicking() => {}
        None => calls::step(&me(), raw),
    }
}

/// Comes before an access that in a search belongs to the step in progress.
pub(super) fn step_unless_searching(raw: &Raw) {
    if search::current().is_none() {
        step(raw);
    }
}

/// Tells loom of an access that belongs to the step in progress.
pub(super) fn in_same_step(access: impl FnOnce()) {
    match search::current() {
        _ if is_unwatched() => {}
        Some(_) => access(),
        None => calls::in_same_step(access),
    }
}

/// Lets other threads run, now in a search, and at the next access in a user's model.
pub fn pause() {
    if !is_unwatched() {
        let me = me();
        if !me.has_turn.replace(false) {
            give_way(&me);
        }
    }
}

/// Lets other threads run, and goes on at some point when `condition` is true.
pub(super) fn step_when(raw: &Raw, condition: impl Fn() -> bool + 'static) {
    step_unless_searching(raw);
    if !panicking() {
        let me = me();
        let has_turn = search::current().is_none() || search::is_alone() || me.has_turn.take();
        if !(has_turn && condition()) {
            wait(&me, Box::new(condition));
        }
    }
}

/// Sleeps unless `condition` is true. The thread's next access is a part of the step that wakes it.
///
/// The condition must look at nothing that loom tracks, and the state of the model must settle it.
pub fn sleep_until(condition: impl Fn() -> bool + 'static) {
    if !panicking() && !condition() {
        let me = me();
        wait(&me, Box::new(condition));
        me.has_turn.set(search::current().is_some() || me.call.get().is_some());
    }
}

fn wait(me: &Local, condition: Condition) {
    if search::current().is_none() {
        return calls::sleep_until(me, condition);
    }
    me.condition.replace(Some(condition));
    give_way(me);
    me.condition.take();
}

fn give_way(me: &Local) {
    me.knowledge.mark(Mark::Step);
    match search::current() {
        Some(Search::ByHistory { .. }) => by_history::give_way(me),
        Some(Search::ByValue | Search::WithoutForgetting) => by_value::give_way(me),
        None => {}
    }
}

/// Wakes those in loom's `park` whose conditions have come true.
///
/// That orders the waker before them, so it becomes a part of their history. It could hide a missing
/// Acquire, but a search by history also tries the schedule in which they never slept, and in a
/// search by value nobody is parked.
pub(super) fn wake_the_ready() {
    if is_unwatched() || matches!(search::current(), Some(Search::ByValue)) {
        return;
    }
    let me = me();
    THREADS.with_borrow(|threads| {
        for thread in threads.iter().filter(|thread| thread.is_parked.get() && thread.is_ready()) {
            if !thread.is_locking.get() {
                thread.knowledge.observe(&me.knowledge.history.get());
                thread.summarize();
            }
            thread.unpark();
            calls::Call::has_woken();
        }
    });
}

/// Sleeps until some word that this thread has read since its last poll has another value. Until
/// then, another round of its loop would do the same again.
pub fn poll() {
    if panicking() {
        return;
    }
    let me = me();
    let Some(reads) = me.reads.replace(Some(Vec::new())) else {
        // It has forgotten some of them, so it must go round to read them again.
        me.has_turn.set(false);
        return me.knowledge.mark(Mark::Sleep);
    };
    let reads = std::rc::Rc::new(reads);
    let watched = reads.clone();
    sleep_until(move || watched.iter().any(|(word, seen)| word.newest() != *seen));
    // A write reaches a poller in the end: the next round does not get the stale value again.
    if matches!(search::current(), Some(Search::ByHistory { .. })) {
        reads
            .iter()
            .filter(|(word, seen)| word.newest() != *seen)
            .for_each(|read| _ = read.0.catch_up());
    }
}
