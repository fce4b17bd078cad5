//! A peer is killed or stopped at a chosen moment.

use crate::peer::{CONSUMERS, Large, Name, PATIENCE, PRODUCERS, Peer, Role, SEVERAL_ROUNDS};
use crate::peer::{eventually, file_of, holder, promptly, word_at};
use std::os::unix::fs::FileExt;
use std::os::unix::thread::JoinHandleExt;
use std::thread;
use std::time::Duration;
use wavequeue::shm::Segment;
use wavequeue::{Mask, Refusal};

/// A queue of four that holds `items`.
fn queue(items: &[u64]) -> (Name, Segment<u64>) {
    let name = Name::new();
    let segment = Segment::create(&name, 4).unwrap();
    segment.producer().unwrap().push_slice(items).unwrap();
    (name, segment)
}

/// A child that holds the end at `offset`.
fn holding(role: Role, name: &Name, segment: &Segment<u64>, offset: u64) -> Peer {
    let child = Peer::start(role, name);
    eventually(|| holder(segment, offset) != 0);
    child
}

#[test]
fn a_death_in_the_middle_of_a_copy_publishes_nothing() {
    let name = Name::new();
    let segment = Segment::<Large>::create(&name, 4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    Peer::start(Role::FaultInPush, &name).dies_of(libc::SIGBUS);
    assert_ne!(holder(&segment, PRODUCERS), 0);
    assert_eq!(rx.try_read(1).unwrap_err(), Refusal::Empty);
    assert_eq!(promptly(|| tx.push([[7; 4096]; 2]).unwrap()).get(), 1);
    assert!(rx.read(4).unwrap().iter().eq([&[[7; 4096]; 2]]));
}

#[test]
fn every_form_of_push_gets_past_a_dead_producer() {
    for timeout in [None, Some(Duration::ZERO), Some(PATIENCE)] {
        let (name, segment) = queue(&[1, 2, 3, 4]);
        let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
        holding(Role::PushWave, &name, &segment, PRODUCERS).kill();
        assert_eq!(rx.pop(), Ok(1));
        promptly(|| timeout.map_or_else(|| tx.try_push(5), |timeout| tx.push_timeout(5, timeout)))
            .unwrap();
        assert!(rx.try_iter().eq(2..=5));
    }
}

#[test]
fn a_consumer_that_is_already_asleep_gets_past_a_dead_one() {
    let (name, segment) = queue(&[]);
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let child = holding(Role::PopWave, &name, &segment, CONSUMERS);
    let sleeper = thread::spawn(move || rx.pop());
    tx.push(7).unwrap();
    eventually(|| word_at(&segment, CONSUMERS) >> 10 & 1 == 1);
    child.kill();
    assert_eq!(promptly(|| sleeper.join().unwrap()), Ok(7));
}

#[test]
fn a_killed_producers_draft_sends_nothing() {
    let (name, segment) = queue(&[1]);
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let child = Peer::start(Role::HoldDraft, &name);
    assert_eq!(tx.try_write(1).unwrap_err(), Refusal::Busy);
    child.kill();
    assert_eq!(promptly(|| tx.force_push(2)), Ok(None));
    assert!(rx.try_iter().eq(1..=2));
}

#[test]
fn force_push_displaces_from_a_batch_only_once_its_holder_is_dead() {
    let (name, segment) = queue(&[1, 2, 3, 4]);
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let child = Peer::start(Role::HoldBatch, &name);
    assert_eq!(tx.force_push(5).unwrap_err().refusal(), Refusal::Busy);
    child.kill();
    assert_eq!(promptly(|| tx.force_push(5)), Ok(Some(1)));
    assert!(rx.try_iter().eq(2..=5));
}

#[test]
fn a_killed_consumers_batch_is_delivered_again() {
    let (name, segment) = queue(&[1, 2, 3, 4]);
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let child = Peer::start(Role::HoldBatch, &name);
    assert_eq!(rx.try_pop(), Err(Refusal::Busy));
    child.kill();
    assert_eq!(tx.len(), 4);
    assert!(rx.try_iter().eq(1..=4));
}

#[test]
fn an_item_that_a_killed_consumer_had_popped_is_gone() {
    let (name, segment) = queue(&[1, 2]);
    let rx = segment.consumer().unwrap();
    let child = Peer::start(Role::Pop, &name);
    eventually(|| rx.len() == 1);
    child.kill();
    assert!(rx.try_iter().eq([2]));
}

#[test]
fn a_dead_heir_does_not_keep_the_lock_from_others() {
    let (name, segment) = queue(&[1, 2]);
    let rx = segment.consumer().unwrap();
    let batch = rx.read(1).unwrap();
    let child = Peer::start(Role::Pop, &name);
    eventually(|| word_at(&segment, CONSUMERS) >> 11 & 1 == 1);
    child.kill();
    drop(batch);
    assert_eq!(promptly(|| rx.pop()), Ok(2));
}

#[test]
fn a_close_that_a_death_cut_short_still_ends_waits() {
    let (_name, segment) = queue(&[1, 2, 3, 4]);
    let tx = segment.producer().unwrap();
    let sleeper = thread::spawn(move || tx.push(5).unwrap_err().refusal());
    eventually(|| word_at(&segment, CONSUMERS) >> 13 & 1 == 1);
    let closed = word_at(&segment, PRODUCERS) | 1 << 14;
    file_of(&segment).write_all_at(&closed.to_ne_bytes(), PRODUCERS).unwrap();
    assert_eq!(promptly(|| sleeper.join().unwrap()), Refusal::Closed);
}

/// The seat's number is all that a lock knows of its holder, so this is the reuse that could make
/// the dead look alive. Process ids are never used.
#[test]
fn a_successor_in_the_same_seat_is_not_taken_for_the_dead_holder() {
    let (name, segment) = queue(&[1, 2, 3, 4]);
    let rx = segment.consumer().unwrap();
    let child = Peer::start(Role::HoldBatch, &name);
    let seat = holder(&segment, CONSUMERS);
    child.kill();
    // Another test's child may have a copy of a lower seat's descriptor until it execs.
    let _successors: Vec<_> = (0..seat).map(|_| segment.producer().unwrap()).collect();
    assert_eq!(holder(&segment, CONSUMERS), 0);
    assert_eq!(rx.try_pop(), Ok(1));
}

#[test]
fn a_stopped_holder_is_not_taken_for_dead() {
    let (name, segment) = queue(&[1, 2, 3, 4]);
    let segment = segment.fail_when_deserted();
    let rx = segment.consumer().unwrap();
    let child = holding(Role::PushWave, &name, &segment, PRODUCERS);
    child.stop();
    assert!(rx.try_iter().eq(1..=4));
    assert_eq!(rx.pop_timeout(SEVERAL_ROUNDS), Err(Refusal::TimedOut));

    let tx = segment.producer().unwrap();
    assert_eq!(promptly(|| tx.try_push(5)).unwrap_err().refusal(), Refusal::Busy);
    assert_eq!(tx.push_timeout(5, SEVERAL_ROUNDS).unwrap_err().refusal(), Refusal::TimedOut);
    child.signal(libc::SIGCONT);
    tx.push(5).unwrap();
    assert!(rx.try_iter().eq([99, 99, 5]));
}

#[test]
fn a_handle_of_our_own_is_not_taken_for_dead() {
    let (_name, segment) = queue(&[1, 2]);
    let (first, second) = (segment.consumer().unwrap(), segment.consumer().unwrap());
    let _batch = first.read(1).unwrap();
    drop(segment.consumer().unwrap());
    for rx in [&first, &first.clone(), &second] {
        assert_eq!(rx.try_pop(), Err(Refusal::Busy));
    }
}

#[test]
fn by_default_a_call_waits_for_a_successor() {
    let name = Name::new();
    let rx = Segment::<u64>::create(&name, 4).unwrap().consumer().unwrap();
    assert!(!rx.is_deserted());
    for _ in 0..2 {
        let child = Peer::start(Role::Push, &name);
        assert_eq!(rx.pop_timeout(PATIENCE), Ok(99));
        assert!(!rx.is_deserted());
        child.kill();
        assert!(rx.is_deserted());
        assert_eq!(rx.pop_timeout(SEVERAL_ROUNDS), Err(Refusal::TimedOut));
    }
}

#[test]
fn a_blocked_consumer_can_learn_that_the_last_producer_is_gone() {
    let name = Name::new();
    let rx = Segment::<u64>::create(&name, 4).unwrap().fail_when_deserted().consumer().unwrap();
    assert_eq!(rx.pop_timeout(SEVERAL_ROUNDS), Err(Refusal::TimedOut));
    let [first, last] = [(); 2].map(|()| Peer::start(Role::Push, &name));
    eventually(|| rx.len() == 2);
    first.kill();
    assert!(!rx.is_deserted());
    last.kill();
    assert_eq!(
        promptly(|| [rx.pop(), rx.pop(), rx.pop()]),
        [Ok(99), Ok(99), Err(Refusal::Deserted)]
    );

    let _successor = Peer::start(Role::Push, &name);
    assert_eq!(rx.pop(), Ok(99));
}

#[test]
fn a_blocked_producer_can_learn_that_the_last_consumer_is_gone() {
    let (name, segment) = queue(&[1, 2, 3, 4]);
    let tx = segment.fail_when_deserted().producer().unwrap();
    Peer::start(Role::HoldBatch, &name).kill();
    let refused = promptly(|| tx.push(5)).unwrap_err();
    assert_eq!((refused.refusal(), refused.into_inner()), (Refusal::Deserted, 5));
    assert_eq!(promptly(|| tx.quiet()), Err(Refusal::Deserted));
}

#[test]
fn waiting_behind_a_batch_is_not_desertion_while_items_remain() {
    let (_name, segment) = queue(&[1, 2]);
    let rx = segment.fail_when_deserted().consumer().unwrap();
    eventually(|| rx.is_deserted());
    let batch = rx.read(1).unwrap();
    assert_eq!(rx.pop_timeout(SEVERAL_ROUNDS), Err(Refusal::TimedOut));
    drop(batch);
    assert_eq!(rx.pop(), Ok(2));
}

/// As under a sampling profiler.
#[test]
fn frequent_signals_do_not_put_off_recovery() {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGUSR1, ignore as *const () as libc::sighandler_t) };
    let (name, segment) = queue(&[1]);
    let rx = segment.consumer().unwrap();
    Peer::start(Role::HoldBatch, &name).kill();
    let sleeper = thread::spawn(move || rx.pop());
    promptly(|| {
        eventually(|| {
            // SAFETY: the thread has not been joined.
            unsafe { libc::pthread_kill(sleeper.as_pthread_t(), libc::SIGUSR1) };
            sleeper.is_finished()
        });
    });
    assert_eq!(sleeper.join().unwrap(), Ok(1));
}

#[test]
fn a_wave_gets_the_last_items_before_deserted() {
    for timeout in [None, Some(Duration::ZERO), Some(PATIENCE), Some(Duration::MAX)] {
        let segment = Segment::<u64>::anonymous(8).unwrap().fail_when_deserted();
        let (rx, mut out) = (segment.consumer().unwrap(), [0; 8]);
        segment.producer().unwrap().push_slice(&[1, 2, 3]).unwrap();
        eventually(|| rx.is_deserted());
        let mut pop = || match timeout {
            None => rx.try_pop_wave(Mask::first(8), &mut out),
            Some(Duration::MAX) => rx.pop_wave(Mask::first(8), &mut out),
            Some(timeout) => rx.pop_wave_timeout(Mask::first(8), &mut out, timeout),
        };
        assert_eq!([pop(), pop()], [Ok(Mask::first(3)), Err(Refusal::Deserted)]);
        assert_eq!(out[..3], [1, 2, 3]);
    }
}
