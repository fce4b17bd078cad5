//! Checks of the checker: the facade explores every schedule, and orders nothing by itself.

use crate::harness::{Depth::Unbounded, Plain, check, explore, spawn_on};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use wavequeue::model::AtomicU64;

macro_rules! load_against_load_and_exchange {
    ($atomic:ty) => {
        || {
            let word = Rc::new(<$atomic>::new(0));
            let writer = spawn_on(&word, |word| {
                word.compare_exchange(word.load(Relaxed), 1, Relaxed, Relaxed)
            });
            let seen = word.load(Relaxed);
            writer.join().unwrap();
            seen
        }
    };
}

#[test]
fn the_blind_spot_is_closed() {
    check(
        "loom's atomic",
        Unbounded,
        [0],
        load_against_load_and_exchange!(loom::sync::atomic::AtomicU64),
    );
    check("our atomic", Unbounded, [0, 1], load_against_load_and_exchange!(AtomicU64));
}

/// An access to one of two words: a load, or an addition.
#[derive(Clone, Copy, Debug)]
struct Access {
    word: usize,
    add: Option<u64>,
}

/// What each thread read, over every interleaving, found by trying them all.
fn interleave(
    program: &[Vec<Access>],
    words: [u64; 2],
    read: &mut Vec<Vec<u64>>,
    found: &mut BTreeSet<Vec<Vec<u64>>>,
) {
    let mut is_done = true;
    for thread in 0..program.len() {
        if let Some(access) = program[thread].get(read[thread].len()) {
            let mut words = words;
            read[thread].push(words[access.word]);
            words[access.word] += access.add.unwrap_or(0);
            interleave(program, words, read, found);
            read[thread].pop();
            is_done = false;
        }
    }
    if is_done {
        found.insert(read.clone());
    }
}

#[test]
fn random_programs_reach_every_interleaving() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let mut amounts = (0..).map(|bit| 1 << bit);
        let mut access =
            || Access { word: rng.usize(..2), add: amounts.next().filter(|_| rng.u8(..5) < 2) };
        let program: Vec<Vec<Access>> =
            [2, 3, 2].map(|len| (0..len).map(|_| access()).collect()).into();
        let mut expected = BTreeSet::new();
        interleave(&program, [0; 2], &mut vec![Vec::new(); 3], &mut expected);

        let threads = program.clone();
        let reached = explore("_", Unbounded, move || {
            let words = Rc::new([AtomicU64::new(0), AtomicU64::new(0)]);
            let run = |accesses: Vec<Access>| {
                move |words: Rc<[AtomicU64; 2]>| -> Vec<u64> {
                    let apply = |Access { word, add }| {
                        add.map_or_else(
                            || words[word].load(Relaxed),
                            |add| words[word].fetch_add(add, Relaxed),
                        )
                    };
                    accesses.into_iter().map(apply).collect()
                }
            };
            let others = [1, 2].map(|thread| spawn_on(&words, run(threads[thread].clone())));
            let mine = run(threads[0].clone())(words);
            [mine].into_iter().chain(others.map(|other| other.join())).collect::<Vec<_>>()
        });
        assert_eq!(expected.difference(&reached).next(), None, "{program:?}");
    }
}

fn pass_a_message(store: std::sync::atomic::Ordering, load: std::sync::atomic::Ordering) {
    check("_", Unbounded, [None, Some(7)], move || {
        let shared = Rc::new((AtomicU64::new(0), Plain::default()));
        let writer = spawn_on(&shared, move |shared| {
            shared.1.set(7);
            shared.0.load(Relaxed);
            shared.0.store(1, store);
        });
        let message = (shared.0.load(load) == 1).then(|| shared.1.get());
        writer.join();
        message
    });
}

#[test]
fn release_and_acquire_order_a_message() {
    pass_a_message(Release, Acquire);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn shadows_do_not_stand_in_for_a_release() {
    pass_a_message(Relaxed, Acquire);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn shadows_do_not_stand_in_for_an_acquire() {
    pass_a_message(Release, Relaxed);
}
