//! A proxy thread answers a command, and its client reads the answer after `quiet`.
//!
//! Run with `RUSTFLAGS="--cfg loom" cargo test --release`.
#![cfg(all(test, loom))]

use loom::cell::Cell;
use std::rc::Rc;
use wavequeue::Consumer;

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
