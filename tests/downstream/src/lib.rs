//! A user's own loom models, which go through wavequeue. These find the user's faults, and `cost`
//! compares the size of some that have none.
//!
//! Run with `RUSTFLAGS="--cfg loom" cargo test --release`.
#![cfg(all(test, loom))]

mod cost;

use loom::cell::Cell;
use std::process::Command;
use std::rc::Rc;
use wavequeue::wave::Width;
use wavequeue::{Consumer, Mask, Pool, TicketLock};

/// A proxy thread answers a command, and its client reads the answer after `quiet`.
fn check(proxy: fn(&Consumer<u64>, &Cell<u64>)) {
    loom::model(move || {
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

/// A thread that yields when no other can run stays yielded, so loom leaves it as soon as it wakes one.
#[test]
fn a_thread_that_has_yielded_wakes_another() {
    let pops: [fn(&Consumer<u64>) -> u64; 2] =
        [|rx| rx.pop().unwrap(), |rx| loom::future::block_on(rx.pop_async()).unwrap()];
    for pop in pops {
        loom::model(move || {
            let (tx, rx) = wavequeue::bounded(1);
            let consumer = loom::thread::spawn(move || [pop(&rx), pop(&rx)]);
            loom::thread::yield_now();
            loom::thread::yield_now();
            tx.push_slice(&[1, 2]).unwrap();
            assert_eq!(consumer.join().unwrap(), [1, 2]);
        });
    }
}

/// Two clients take turns at one reply cell, for which a pool holds the only key.
fn share_a_cell(returns_the_key_early: bool) {
    loom::model(move || {
        let mut keys = Pool::new(1, Width::new(1).unwrap()).unwrap();
        keys.fill(vec![()]).unwrap();
        let shared = Rc::new((keys, Cell::new(0)));
        let client = move |(keys, cell): &(Pool<()>, Cell<u64>), value| {
            let mut key = Some(keys.take(Mask::first(1)).unwrap());
            cell.set(value);
            key.take_if(|_| returns_the_key_early);
            assert_eq!(cell.get(), value);
        };
        let theirs = Rc::clone(&shared);
        let thread = loom::thread::spawn(move || client(&theirs, 2));
        client(&shared, 1);
        thread.join().unwrap();
    });
}

#[test]
#[should_panic(expected = "Causality violation")]
fn loom_finds_the_race_behind_a_lease_that_is_returned_too_early() {
    share_a_cell(true);
}

#[test]
fn a_lease_that_is_held_to_the_end_has_none() {
    share_a_cell(false);
}

#[test]
fn futures_run_on_looms_executor() {
    loom::model(|| {
        let (tx, rx) = wavequeue::bounded(1);
        let send = async move { tx.push_slice_async(&[1, 2]).await.unwrap() };
        let thread = loom::thread::spawn(move || loom::future::block_on(send));
        let receive = async { [rx.pop_async().await, rx.pop_async().await] };
        assert_eq!(loom::future::block_on(receive), [Ok(1), Ok(2)]);
        thread.join().unwrap();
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

/// Runs the next test in a process of its own, and looks up each line that its report names.
#[test]
fn its_report_names_each_stuck_call_and_its_line() {
    let mut test = Command::new(std::env::current_exe().unwrap());
    let output = test.args(["so_is_one_with_guards_held", "--nocapture"]).output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    let stuck =
        report.lines().filter_map(|line| line.split_once(" is stuck in `")?.1.split_once('`'));
    let mut calls = Vec::new();
    for (call, place) in stuck {
        let (_, line) = place.split_once(concat!(file!(), ":")).expect("it names this file");
        let number: usize = line.split(':').next().unwrap().parse().unwrap();
        let code = include_str!("lib.rs").lines().nth(number - 1).unwrap();
        assert!(code.contains(&format!(".{call}(")), "{report}");
        calls.push(call);
    }
    calls.sort_unstable();
    assert_eq!(calls, ["lock", "pop", "take"], "{report}");
}

/// A deadlock in which a lease, a lock and a batch are held, and each has a call behind it.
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
