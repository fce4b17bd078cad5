//! The heap on the device. Every owner writes its pages, so an overlap is a data race.

use crate::calls::{Heap, heap_alloc, heap_finish, heap_free, heap_new};
use crate::harness::Depth::Unbounded;
use crate::harness::{Thread, spawn};
use crate::lanes::wave;
use crate::platform::check;

/// Takes a block for good, and returns its first page.
fn keep(heap: Heap, pages: u32) -> Option<u32> {
    heap_alloc(heap, pages).try_into().ok()
}

/// Takes a block and frees it.
fn borrow(heap: Heap, pages: u32) -> Option<u32> {
    keep(heap, pages).inspect(|&page| assert!(heap_free(heap, page)))
}

#[test]
fn three_lanes_race_for_two_pages() {
    let [a, b, none] = [Some(0), Some(1), None];
    let orders =
        [[a, b, none], [b, a, none], [a, none, b], [b, none, a], [none, a, b], [none, b, a]];
    check(Unbounded, orders, || {
        let heap = heap_new(2);
        let [first, second] = [(); 2].map(|()| spawn(move || keep(heap, 1)));
        [keep(heap, 1), first.join(), second.join()]
    });
}

#[test]
fn a_run_of_two_words_passes_to_its_next_owner() {
    check(Unbounded, [Some(0), None], || {
        let heap = heap_new(33);
        keep(heap, 33).unwrap();
        let next = spawn(move || borrow(heap, 33));
        heap_finish(heap, 0);
        let outcome = next.join();
        assert_eq!(keep(heap, 33), Some(0));
        outcome
    });
}

#[test]
fn a_run_that_loses_a_word_is_rolled_back() {
    check(Unbounded, [(Some(0), None, None), (None, Some(0), Some(1))], || {
        let heap = heap_new(33);
        let short = spawn(move || keep(heap, 1));
        (keep(heap, 33), short.join(), keep(heap, 32))
    });
}

#[test]
fn one_of_two_frees_of_a_block_is_refused() {
    check(Unbounded, [[true, false], [false, true]], || {
        let heap = heap_new(1);
        keep(heap, 1).unwrap();
        let other = spawn(move || heap_free(heap, 0));
        [heap_free(heap, 0), other.join()]
    });
}

#[test]
fn a_wave_takes_pages_that_another_has_just_freed() {
    check(Unbounded, [[Some(0), Some(1)], [Some(2), Some(3)]], || {
        let heap = heap_new(4);
        keep(heap, 2).unwrap();
        let lanes = wave(move |_| keep(heap, 1));
        heap_finish(heap, 0);
        lanes.map(Thread::join)
    });
}

#[test]
fn a_lane_frees_its_own_part_of_a_run_of_two_sizes() {
    check(Unbounded, [[Some(0), Some(1)]], || {
        let heap = heap_new(3);
        let outcome =
            wave(move |lane| [keep, borrow][lane as usize](heap, 1 + lane)).map(Thread::join);
        assert_eq!(keep(heap, 2), Some(1));
        outcome
    });
}
