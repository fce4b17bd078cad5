//! A proxy thread answers a command, and its client reads the answer after `quiet`.
//!
//! Run with `RUSTFLAGS="--cfg loom" cargo test --release`.
#![cfg(all(test, loom))]

use loom::cell::Cell;
use std::rc::Rc;
use wavequeue::wave::Width;
use wavequeue::{Consumer, Mask, Pool, TicketLock};

fn check(proxy: fn(&Consumer<u64>, &Cell<u64>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(4);
    model.check(move || {
        let (queue, reply) = (Rc::new(wavequeue::bounded(1)), Rc::new(Cell::new(0)));
        let (theirs, answer) = (Rc::clone(&queue), Rc::clone(&reply));
        let thread = loom::thread::spawn(move || proxy(&theirs.1, &answer));
        queue.0.push(21).unwrap();
        queue.0.quiet().unwrap();
        assert_eq!(reply.get(), 42, "the reply came after quiet");
        thread.join().unwrap();
    });
}

/// A popped command counts as handled at once, before this proxy has answered it.
#[test]
#[should_panic(expected = "Causality violation")]
fn loom_finds_the_race_in_a_proxy_that_pops() {
    check(|commands, reply| reply.set(commands.pop().unwrap() * 2));
}

#[test]
fn a_proxy_that_reads_in_place_has_none() {
    check(|commands, reply| {
        for command in &commands.read(1).unwrap() {
            reply.set(command * 2);
        }
    });
}

/// Each thread waits for the other's item. The handles are dropped as the failure unwinds.
#[test]
#[should_panic(expected = "deadlock")]
fn a_deadlock_is_an_ordinary_failure() {
    loom::model(|| {
        let ((to_them, theirs), (to_us, ours)) = (wavequeue::bounded(1), wavequeue::ticketed(1));
        let thread = loom::thread::spawn(move || to_us.push(theirs.pop().unwrap()).is_ok());
        to_them.push(Box::<u8>::clone(&ours.pop().unwrap())).unwrap();
        thread.join().unwrap();
    });
}

/// The same with guards: a lease, a lock and a batch are held, and each has a call behind it.
#[test]
#[should_panic(expected = "deadlock")]
fn so_is_one_with_guards_held() {
    loom::model(|| {
        let (mut pool, lane) = (Pool::new(1, Width::new(1).unwrap()).unwrap(), Mask::first(1));
        pool.fill(vec![0]).unwrap();
        let shared = Rc::new((pool, TicketLock::new(()), wavequeue::bounded(1)));
        let (theirs, others) = (Rc::clone(&shared), Rc::clone(&shared));
        shared.2.0.push(1).unwrap();
        let _guards = (shared.0.take(lane), shared.1.lock(), shared.2.1.read(1));
        loom::thread::spawn(move || drop(theirs.1.lock()));
        loom::thread::spawn(move || others.2.1.pop());
        drop(shared.0.take(lane));
    });
}

/// A worker dies at its job, and a second one takes over.
fn hand_over(take_job: fn(&Consumer<u64>)) {
    loom::model(move || {
        let segment = wavequeue::shm::Segment::<u64>::anonymous(2).unwrap();
        let (doomed, survivor) = (segment.consumer().unwrap(), segment.consumer().unwrap());
        let tx = segment.producer().unwrap();
        tx.push(7).unwrap();
        tx.close();

        take_job(&doomed);
        loom::thread::spawn(move || drop(doomed));
        assert_eq!(survivor.pop(), Ok(7), "the job was lost");
    });
}

#[test]
#[should_panic(expected = "the job was lost")]
fn a_job_that_was_popped_dies_with_its_worker() {
    hand_over(|jobs| _ = jobs.pop());
}

#[test]
fn one_that_was_read_does_not() {
    hand_over(|jobs| std::mem::forget(jobs.read(1)));
}
