//! Every item is dropped exactly once, whatever user code does.

use crate::{MOMENT, both, every};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};
use std::sync::Mutex;
use wavequeue::{Batch, Consumer, Draft, Pool, Producer, Refusal};

/// Logs its number when dropped, and panics if that is 2.
struct Noisy<'a>(u8, &'a Mutex<Vec<u8>>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.lock().unwrap().push(self.0);
        assert_ne!(self.0, 2, "a panic in drop");
    }
}

fn take(log: &Mutex<Vec<u8>>) -> Vec<u8> {
    std::mem::take(&mut log.lock().unwrap())
}

fn panics(f: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(f)).is_err()
}

#[test]
fn leftovers_are_dropped_once_across_the_wrap_even_if_one_panics() {
    let log = Mutex::default();
    for (tx, rx) in both(4) {
        tx.push_iter([8, 9].map(|n| Noisy(n, &log))).unwrap();
        rx.try_iter().for_each(drop);
        tx.push_iter((1..=4).map(|n| Noisy(n, &log))).unwrap();
        assert!(panics(|| drop((tx, rx))));
        assert_eq!(take(&log), [8, 9, 1, 2, 3, 4]);
    }
}

#[test]
fn a_panic_in_a_batchs_drop_leaves_the_queue_usable() {
    let log = Mutex::default();
    for (tx, rx) in both(4) {
        tx.push_iter((1..=4).map(|n| Noisy(n, &log))).unwrap();
        assert!(panics(|| drop(rx.read(4))));
        tx.try_push(Noisy(5, &log)).unwrap();
        assert_eq!(rx.try_pop().unwrap().0, 5);
        drop((tx, rx));
        assert_eq!(take(&log), [1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_proxy_that_panics_has_handled_nothing() {
    for (tx, rx) in both(4) {
        tx.push_slice(&[1, 2]).unwrap();
        assert!(panics(|| panic!("while holding {:?}", rx.read(2))));
        assert!(!tx.is_quiet());
        assert!(rx.try_iter().eq([1, 2]));
    }
}

#[test]
fn what_a_panicking_iterator_has_yielded_is_delivered() {
    let log = Mutex::default();
    for (tx, rx) in both(8) {
        let items = (4..).map(|n| if n == 6 { panic!("the third item") } else { Noisy(n, &log) });
        assert!(panics(|| drop(tx.push_iter(items))));
        tx.try_push(Noisy(7, &log)).unwrap();
        assert!(rx.try_iter().map(|item| item.0).eq([4, 5, 7]));
        assert_eq!(take(&log), [4, 5, 7]);
    }
}

#[test]
fn a_refused_iterator_gives_back_all_that_did_not_go_in() {
    for (tx, rx) in both(70) {
        let error = tx.try_push_iter((0..200).map(Box::new)).unwrap_err();
        assert_eq!(error.refusal(), Refusal::Full);
        assert!(rx.try_iter().chain(error.into_inner()).map(|item| *item).eq(0..200));
    }
}

#[test]
fn an_iterator_may_use_the_queue() {
    for (tx, rx) in both(8) {
        tx.push_iter((0..2).inspect(|_| _ = tx.push(9).unwrap())).unwrap();
        assert!(rx.try_iter().eq([9, 9, 0, 1]));
    }
}

#[test]
fn unread_items_go_with_the_last_consumer() {
    for (tx, rx) in both(1) {
        let (reply_to, replies) = wavequeue::bounded::<u8>(1);
        let position = tx.push(reply_to).unwrap();
        drop(rx.clone());
        assert_eq!(replies.try_pop(), Err(Refusal::Empty));
        drop(rx);
        assert_eq!(replies.pop(), Err(Refusal::Closed));
        assert_eq!(tx.wait_handled(position), Err(Refusal::Deserted));
    }
}

#[test]
fn pop_many_appends_owned_items_across_the_wrap() {
    for (tx, rx) in both(3) {
        let mut out = Vec::new();
        assert_eq!(rx.pop_many(&mut out, 0), Ok(0));
        assert_eq!(rx.try_pop_many(&mut out, 1), Err(Refusal::Empty));
        assert_eq!(rx.pop_many_timeout(&mut out, 1, MOMENT), Err(Refusal::TimedOut));
        tx.push_iter((0..3).map(Box::new)).unwrap();
        assert_eq!(rx.pop_many(&mut out, 2), Ok(2));
        tx.push_iter((3..5).map(Box::new)).unwrap();
        assert_eq!(rx.pop_many(&mut out, usize::MAX), Ok(3));
        std::thread::scope(|s| {
            s.spawn(move || tx.push_iter((5..100).map(Box::new)).unwrap());
            while rx.pop_many(&mut out, 2) != Err(Refusal::Closed) {}
        });
        assert!(out.into_iter().eq((0..100).map(Box::new)));
    }
}

#[test]
fn pop_many_takes_from_every_kind_of_queue() {
    for (tx, rx) in every(3) {
        let mut out = vec![0];
        tx.push_all(&[1, 2]).unwrap();
        assert_eq!(rx.try_pop_many(&mut out, 8), Ok(2));
        assert_eq!(out, [0, 1, 2]);
    }
}

/// The handles are unwind safe whatever the items are.
const _: () = {
    const fn is_unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    is_unwind_safe::<(Producer<Cell<u8>>, Consumer<Cell<u8>>, Draft<'_, Cell<u8>>)>();
    is_unwind_safe::<(Batch<'_, u8>, Pool<u8>)>();
};
