//! The ticket lock. Its guard reports to loom, so any two unordered holders fail the model.

use crate::harness::Depth::{ByValue, Unbounded};
use crate::harness::{MOMENT, call, check, spawn_on};
use std::rc::Rc;
use wavequeue::model::{Sleep, observe, set_sleep};
use wavequeue::{TicketGuard, TicketLock};

type Lock = Rc<TicketLock<String>>;

/// The search does not see inside the lock, so each holder keeps what it found there.
fn sign(mut names: TicketGuard<'_, String>, name: char) -> String {
    names.push(name);
    observe(&*names);
    names.clone()
}

fn signatures(lock: Lock) -> String {
    Rc::into_inner(lock).unwrap().into_inner()
}

#[test]
fn three_threads_reach_all_six_orders() {
    check("", ByValue, ["abc", "acb", "bac", "bca", "cab", "cba"].map(String::from), || {
        let lock = Lock::default();
        let others = ['b', 'c'].map(|name| spawn_on(&lock, move |lock| sign(lock.lock(), name)));
        call(|| sign(lock.lock(), 'a'));
        let _ = others.map(|other| other.join());
        signatures(lock)
    });
}

#[test]
fn two_threads_spin() {
    set_sleep(Sleep::Spurious);
    check("", Unbounded, ["aab", "aba", "baa"].map(String::from), || {
        let lock = Lock::default();
        let other = spawn_on(&lock, |lock| sign(lock.lock(), 'b'));
        call(|| sign(lock.lock(), 'a'));
        call(|| sign(lock.lock(), 'a'));
        other.join();
        signatures(lock)
    });
}

#[test]
fn a_waiter_that_gives_up_strands_nobody() {
    check("", ByValue, ["c", "bc", "cb"].map(String::from), || {
        let lock = Lock::default();
        let held = lock.lock();
        let timed = spawn_on(&lock, |lock| lock.lock_timeout(MOMENT).map(|names| sign(names, 'b')));
        let patient = spawn_on(&lock, |lock| sign(lock.lock(), 'c'));
        drop(held);
        timed.join();
        patient.join();
        signatures(lock)
    });
}

#[test]
fn two_try_calls_leave_no_ticket_out() {
    check("", Unbounded, ["a", "ba", "ca", "bca", "cba"].map(String::from), || {
        let lock = Lock::default();
        let held = lock.lock();
        let others = ['b', 'c'].map(|name| {
            spawn_on(&lock, move |lock| lock.try_lock().map(|names| sign(names, name)))
        });
        drop(held);
        let _ = others.map(|other| other.join());
        lock.try_lock().expect("no ticket is left out").push('a');
        signatures(lock)
    });
}
