//! The page heap. Every owner writes its pages, so an overlap or a missing ordering is a data race.

use crate::harness::{Depth::Unbounded, check, spawn_on};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use wavequeue::model::AtomicU64;
use wavequeue::{Block, Heap, Mask};

const PAGE: usize = Heap::PAGE;

fn heap(pages: usize) -> Rc<Heap> {
    Rc::new(Heap::new(pages * PAGE).unwrap())
}

fn take(heap: &Heap, pages: usize) -> Option<Block<'_>> {
    let mut block = heap.alloc(pages * PAGE).ok()?;
    block[0] = 1;
    Some(block)
}

/// Takes a block for good, and returns its first page.
fn keep(heap: &Heap, pages: usize) -> Option<usize> {
    take(heap, pages).map(first_page)
}

fn first_page(block: Block<'_>) -> usize {
    std::mem::ManuallyDrop::new(block).offset() / PAGE
}

/// Takes a block, frees it, and returns its first page.
fn borrow(heap: &Heap, pages: usize) -> Option<usize> {
    take(heap, pages).map(|block| block.offset() / PAGE)
}

#[test]
fn three_threads_race_for_two_pages() {
    let [a, b, none] = [Some(0), Some(1), None];
    let orders =
        [[a, b, none], [b, a, none], [a, none, b], [b, none, a], [none, a, b], [none, b, a]];
    check("one word", Unbounded, orders, || {
        let heap = heap(2);
        let [first, second] = [(); 2].map(|()| spawn_on(&heap, |heap| keep(&heap, 1)));
        [keep(&heap, 1), first.join(), second.join()]
    });
}

#[test]
fn freed_pages_pass_to_their_next_owner() {
    for (variant, pages) in [("one word", 1), ("two words", 33)] {
        check(variant, Unbounded, [[true, true], [true, false], [false, true]], move || {
            let heap = heap(pages);
            let other = spawn_on(&heap, move |heap| borrow(&heap, pages));
            let outcome = [borrow(&heap, pages), other.join()].map(|page| page.is_some());
            assert_eq!(heap.available(), heap.capacity());
            outcome
        });
    }
}

/// The long run claims its last word, loses its first to the short one, and must undo its claim.
#[test]
fn a_run_that_loses_a_word_is_rolled_back() {
    let after_the_other = [(Some(0), Some(33)), (Some(1), Some(0))];
    check("room for both", Unbounded, after_the_other, || {
        let heap = heap(34);
        let short = spawn_on(&heap, |heap| keep(&heap, 1));
        let outcome = (keep(&heap, 33), short.join());
        assert_eq!(heap.available(), 0);
        outcome
    });
    check("room for one", Unbounded, [(Some(0), None, 0), (None, Some(0), 32)], || {
        let heap = heap(33);
        let short = spawn_on(&heap, |heap| keep(&heap, 1));
        (keep(&heap, 33), short.join(), heap.available() / PAGE)
    });
}

#[test]
fn neighbours_freed_by_two_threads_join() {
    check("across a word", Unbounded, [None, Some(0)], || {
        let heap = heap(34);
        let [low, high] = [31, 3].map(|pages| take(&heap, pages).unwrap());
        let high = high.into_offset();
        let other = spawn_on(&heap, move |heap| heap.adopt(high).unwrap()[0] = 2);
        drop(low);
        let outcome = borrow(&heap, 34);
        other.join();
        assert_eq!(keep(&heap, 34), Some(0));
        outcome
    });
}

#[test]
fn a_wave_is_one_run_against_a_single_block() {
    check("two lanes", Unbounded, [(vec![0, 1], 3), (vec![1, 2], 0)], || {
        let heap = heap(4);
        let single = spawn_on(&heap, |heap| keep(&heap, 1).unwrap());
        let blocks = heap.alloc_wave(Mask::first(2), &[PAGE, 2 * PAGE]).unwrap();
        (blocks.map(first_page).collect::<Vec<_>>(), single.join())
    });
}

/// The offset travels through a relaxed word, so only the heap orders the block's bytes.
#[test]
fn a_detached_block_is_adopted_once() {
    let outcomes = [[None, None], [Some(33), None], [None, Some(33)]];
    check("two words", Unbounded, outcomes, || {
        let shared = (heap(33), AtomicU64::new(u64::MAX));
        let adopters = [(); 2].map(|()| {
            spawn_on(&shared, |(heap, sent)| {
                let mut block = heap.adopt(sent.load(Relaxed) as usize).ok()?;
                block[0] += 1;
                Some(block.len() / PAGE)
            })
        });
        shared.1.store(take(&shared.0, 33).unwrap().into_offset() as u64, Relaxed);
        adopters.map(|adopter| adopter.join())
    });
}

#[test]
fn a_block_travels_through_a_queue_and_is_used_again() {
    check("one page", Unbounded, [None, Some(0)], || {
        let (heap, (tx, rx)) = (heap(1), wavequeue::bounded(1));
        let rx = Rc::new(rx);
        let consumer = spawn_on(&(heap.clone(), rx.clone()), |(heap, rx)| {
            assert_eq!(heap.adopt(rx.pop().unwrap()).unwrap()[0], 1);
        });
        tx.push(take(&heap, 1).unwrap().into_offset()).unwrap();
        let outcome = keep(&heap, 1);
        consumer.join();
        outcome
    });
}
