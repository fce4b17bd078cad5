//! Taking over from a dead process. The kernel's word on who is dead is part of the model.

use crate::harness::{Depth::Unbounded, check, spawn_on};
use std::rc::Rc;
use std::time::Duration;
use wavequeue::Refusal;
use wavequeue::model::Segment;

fn segment_with(items: &[u64]) -> Segment {
    let segment = Segment::new(2);
    segment.attach(9).0.push_slice(items).unwrap();
    segment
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
fn a_sleeper_finds_the_death_on_its_round() {
    check("", Unbounded, [Ok(1), Err(true)], || {
        let segment = segment_with(&[1]);
        let (doomed, survivor) = (segment.attach(1), Rc::new(segment.attach(2)));
        std::mem::forget(doomed.1.read(1).unwrap());
        let sleeper = spawn_on(&survivor, |ends| ends.1.pop_timeout(Duration::ZERO));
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
