//! Waiting between processes, and taking over from a dead one. The kernel's word on who is dead is
//! part of the model. A call with no timeout makes a round only after a death, so that no round can
//! make up for a lost wakeup.

use crate::harness::Depth::{ByValue, Unbounded};
use crate::harness::{MOMENT, Plain, check, spawn_on};
use std::rc::Rc;
use std::time::Duration;
use wavequeue::model::{Segment, Sleep, set_sleep, set_tick};
use wavequeue::{Consumer, Mask, Position, Producer, Refusal};

type Ends = Rc<(Producer<u64>, Consumer<u64>)>;

fn segment_with(items: &[u64]) -> Segment {
    let segment = Segment::new(2);
    segment.attach(9).0.push_slice(items).unwrap();
    segment
}

fn processes<const N: usize>(segment: &Segment) -> [Ends; N] {
    std::array::from_fn(|index| Rc::new(segment.attach(index as u16 + 1)))
}

/// The holder dies at any point of the other's call. A living holder is never robbed.
#[test]
fn a_dead_consumers_batch_is_delivered_again() {
    check("", Unbounded, [(None, Some(1)), (Some(1), Some(2))], || {
        let segment = segment_with(&[1, 2]);
        let (doomed, survivor) = (segment.attach(1), Rc::new(segment.attach(2)));
        let batch = doomed.1.read(1).unwrap();
        let other = spawn_on(&survivor, |ends| ends.1.try_pop().ok());
        assert_eq!(batch.iter().next(), Some(&1));
        std::mem::forget(batch);
        segment.kill(1);
        (other.join(), survivor.1.try_pop().ok())
    });
}

#[test]
fn two_survivors_take_over_once() {
    check(
        "",
        Unbounded,
        [[Some(1), Some(2)], [Some(2), Some(1)], [None, Some(1)], [Some(1), None]],
        || {
            let segment = segment_with(&[1, 2]);
            let [doomed, first, second] = [1, 2, 3].map(|seat| Rc::new(segment.attach(seat)));
            std::mem::forget(doomed.1.read(2).unwrap());
            segment.kill(1);
            let other = spawn_on(&second, |ends| ends.1.try_pop().ok());
            [first.1.try_pop().ok(), other.join()]
        },
    );
}

#[test]
fn a_timed_call_finds_the_death_before_it_gives_up() {
    check("", Unbounded, [Ok(1), Err(true)], || {
        let segment = segment_with(&[1]);
        let (doomed, survivor) = (segment.attach(1), Rc::new(segment.attach(2)));
        std::mem::forget(doomed.1.read(1).unwrap());
        let sleeper = spawn_on(&survivor, |ends| ends.1.pop_timeout(MOMENT));
        segment.kill(1);
        sleeper.join().map_err(|refusal| refusal == Refusal::TimedOut)
    });
}

#[test]
fn a_successor_in_the_same_seat_frees_the_end() {
    check("", Unbounded, [1], || {
        let segment = segment_with(&[1]);
        let (doomed, survivor) = (segment.attach(1), Rc::new(segment.attach(2)));
        std::mem::forget(doomed.1.read(1).unwrap());
        let sleeper = spawn_on(&survivor, |ends| ends.1.pop().unwrap());
        let _successor = segment.attach(1);
        sleeper.join()
    });
}

#[test]
fn a_sleeper_finds_the_death_on_its_round() {
    check("", Unbounded, [1], || {
        let segment = segment_with(&[1]);
        let [doomed, survivor] = processes(&segment);
        std::mem::forget(doomed.1.read(1).unwrap());
        let sleeper = spawn_on(&survivor, |ends| ends.1.pop().unwrap());
        segment.kill(1);
        sleeper.join()
    });
}

/// The producer has written its item and not published it. Its successor's takes the same slot.
#[test]
fn a_dead_producers_item_is_never_seen() {
    check("", Unbounded, [(2, 1, None)], || {
        let segment = segment_with(&[]);
        let [doomed, producer, consumer] = processes(&segment);
        Segment::begin_push(&doomed.0, 1);
        let successor = spawn_on(&producer, |ends| ends.0.push(2).unwrap().get());
        segment.kill(1);
        (consumer.1.pop().unwrap(), successor.join(), consumer.1.try_pop().ok())
    });
}

/// A process that takes the dead one's seat frees the end. The pusher may never ask who is dead, and
/// then only the eviction orders its write to the slot after the dead one's.
#[test]
fn a_dead_producers_slot_passes_to_a_bystander() {
    check("", Unbounded, [vec![2]], || {
        let segment = segment_with(&[]);
        let [doomed, bystander] = processes(&segment);
        let pusher = spawn_on(&bystander, |ends| ends.0.push(2).unwrap());
        Segment::begin_push(&doomed.0, 1);
        let _successor = segment.attach(1);
        pusher.join();
        bystander.1.try_iter().collect::<Vec<_>>()
    });
}

#[test]
fn a_try_call_gives_up_on_a_stopped_holder() {
    check("", Unbounded, [true], || {
        let [stopped, other] = processes(&segment_with(&[]));
        Segment::begin_push(&stopped.0, 1);
        other.0.try_push(2).unwrap_err().refusal() == Refusal::Busy
    });
}

/// Both wait for the cursor: each on the futex, or one behind the other in their turnstile.
#[test]
fn two_sleepers_get_an_item_each() {
    for (variant, second) in [("two processes", 1), ("two threads of one", 0)] {
        check(variant, ByValue, [[1, 2], [2, 1]], move || {
            let all: [_; 3] = processes(&segment_with(&[]));
            let sleepers = [0, second].map(|index| spawn_on(&all[index], |ends| ends.1.pop()));
            [1, 2].into_iter().for_each(|item| _ = all[2].0.push(item).unwrap());
            sleepers.map(|sleeper| sleeper.join().unwrap())
        });
    }
}

/// The batch takes the only item, so whoever is woken finds nothing, and must wake the other before
/// it waits for more. If time passes it is overdue, and stays the heir instead.
#[test]
fn a_wakeup_that_finds_nothing_is_passed_on() {
    for tick in [Duration::ZERO, MOMENT] {
        set_tick(tick);
        check(&format!("{tick:?}"), ByValue, [[2, 3], [3, 2]], || {
            let [holder, first, second] = processes(&segment_with(&[1]));
            let batch = holder.1.read(1).unwrap();
            let sleepers =
                [first, second].map(|ends| spawn_on(&ends, |ends| ends.1.pop().unwrap()));
            drop(batch);
            holder.0.push_slice(&[2, 3]).unwrap();
            sleepers.map(|sleeper| sleeper.join())
        });
    }
}

/// One wakeup is sent, and the timed call may get it.
#[test]
fn two_sleepers_on_the_lock() {
    let expected = [(Some(1), None), (None, Some(1))];
    for sleep in [Sleep::Prompt, Sleep::Stepwise] {
        set_sleep(sleep);
        check(&format!("{sleep:?}"), ByValue, expected, || {
            let [holder, timed, patient] = processes(&segment_with(&[1]));
            holder.0.close();
            let mut batch = holder.1.read(1).unwrap();
            batch.truncate(0);
            let timed = spawn_on(&timed, |ends| ends.1.pop_timeout(MOMENT).ok());
            let patient = spawn_on(&patient, |ends| ends.1.pop().ok());
            drop(batch);
            (timed.join(), patient.join())
        });
    }
}

/// The holder takes the end twice more, so the sleeper can lose the race, and become the heir if
/// time passes.
#[test]
fn a_sleeper_loses_the_race_for_the_lock() {
    set_sleep(Sleep::Stepwise);
    for tick in [Duration::ZERO, MOMENT] {
        set_tick(tick);
        check(&format!("{tick:?}"), ByValue, [1], || {
            let [holder, other] = processes(&segment_with(&[1]));
            holder.0.close();
            let peek = || holder.1.read(1).map(|mut batch| batch.truncate(0));
            let sleeper = spawn_on(&other, |ends| ends.1.pop().unwrap());
            let _ = (peek(), peek(), peek());
            sleeper.join()
        });
    }
}

/// The holder is stopped for good, so only the close can end the wait for its lock.
#[test]
fn a_close_reaches_those_who_wait_for_the_lock() {
    set_sleep(Sleep::Stepwise);
    check("", Unbounded, [true], || {
        let [stopped, producer, closer] = processes(&segment_with(&[]));
        Segment::begin_push(&stopped.0, 1);
        let sleeper = spawn_on(&producer, |ends| ends.0.push(2).unwrap_err().refusal());
        closer.1.close();
        sleeper.join() == Refusal::Closed
    });
}

#[test]
fn a_waiting_wave_races_room_and_a_close() {
    check("", Unbounded, [(true, vec![2, 3]), (false, vec![])], || {
        let [producer, consumer] = processes(&segment_with(&[1]));
        let wave = spawn_on(&producer, |ends| ends.0.push_wave(Mask::first(2), &[2, 3]).is_ok());
        assert_eq!(consumer.1.pop(), Ok(1));
        consumer.1.close();
        (wave.join(), consumer.1.try_iter().collect())
    });
}

/// Two threads of one process, the later position first.
#[test]
fn two_wait_for_their_items() {
    check("", ByValue, [[7, 7]], || {
        let ([producer, consumer], note) =
            (processes(&segment_with(&[1, 2])), Rc::new(Plain::default()));
        let waiters = [2, 1].map(|position| {
            spawn_on(&(producer.clone(), note.clone()), move |(ends, note)| {
                ends.0.wait_handled(Position::new(position)).unwrap();
                note.get()
            })
        });
        note.set(7);
        assert_eq!([consumer.1.pop(), consumer.1.pop()], [Ok(1), Ok(2)]);
        waiters.map(|waiter| waiter.join())
    });
}
