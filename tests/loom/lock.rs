//! The ticket lock. Its guard reports to loom, so any two unordered holders fail the model.

use crate::harness::Depth::{Preemptions, Unbounded};
use crate::harness::{MOMENT, check, spawn_on};
use std::rc::Rc;
use wavequeue::TicketLock;
use wavequeue::model::{Sleep, set_sleep};

type Lock = Rc<TicketLock<String>>;

fn sign(name: char) -> impl Fn(Lock) {
    move |lock| lock.lock().push(name)
}

fn signatures(lock: Lock) -> String {
    Rc::into_inner(lock).unwrap().into_inner()
}

#[test]
fn three_threads_reach_all_six_orders() {
    check("", Preemptions(5), ["abc", "acb", "bac", "bca", "cab", "cba"].map(String::from), || {
        let lock = Lock::default();
        let others = ['b', 'c'].map(|name| spawn_on(&lock, sign(name)));
        lock.lock().push('a');
        let _ = others.map(|other| other.join());
        signatures(lock)
    });
}

#[test]
fn two_threads_spin() {
    set_sleep(Sleep::Spurious);
    check("", Unbounded, ["aab", "aba", "baa"].map(String::from), || {
        let lock = Lock::default();
        let other = spawn_on(&lock, sign('b'));
        lock.lock().push('a');
        lock.lock().push('a');
        other.join();
        signatures(lock)
    });
}

#[test]
fn a_waiter_that_gives_up_strands_nobody() {
    check("", Preemptions(5), ["c", "bc", "cb"].map(String::from), || {
        let lock = Lock::default();
        let held = lock.lock();
        let timed =
            spawn_on(&lock, |lock| lock.lock_timeout(MOMENT).map(|mut names| names.push('b')));
        let patient = spawn_on(&lock, sign('c'));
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
            spawn_on(&lock, move |lock| lock.try_lock().map(|mut names| names.push(name)))
        });
        drop(held);
        let _ = others.map(|other| other.join());
        lock.try_lock().expect("no ticket is left out").push('a');
        signatures(lock)
    });
}
