//! Writing in place against a close, and `force_push` against all who can take the oldest item.

use crate::harness::Depth::Unbounded;
use crate::harness::{asleep, check, spawn, spawn_on};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use wavequeue::model::Segment;
use wavequeue::{Consumer, Producer, Refusal};

type Ends<T> = (Producer<T>, Consumer<T>);
type Make<T> = fn(usize) -> Ends<T>;

fn both<T: Send>() -> [(&'static str, Make<T>); 2] {
    [("bounded", wavequeue::bounded), ("ticketed", wavequeue::ticketed)]
}

fn holding(make: Make<u8>, items: &[u8]) -> Rc<Ends<u8>> {
    let queue = Rc::new(make(items.len()));
    queue.0.push_all(items).unwrap();
    queue
}

/// The items are all delivered or all given back, and none arrives after a consumer has seen the end.
#[test]
fn a_draft_races_a_close() {
    for (name, make) in both() {
        let expected = [(None, vec![]), (Some(vec![1, 2]), vec![]), (Some(vec![]), vec![1, 2])];
        check(name, Unbounded, expected, move || {
            let queue = Rc::new(make(2));
            queue.0.push(0).unwrap();
            queue.1.pop().unwrap();
            let closer = spawn_on(&queue, |queue| {
                queue.1.close();
                queue.1.iter().collect::<Vec<u8>>()
            });
            let given_back = queue.0.write(2).ok().map(|mut draft| {
                draft.fill([1, 2]);
                draft.commit().map_or_else(|error| error.into_inner(), |_| Vec::new())
            });
            let delivered = closer.join();
            assert_eq!(queue.1.try_pop(), Err(Refusal::Closed));
            (given_back, delivered)
        });
    }
}

#[test]
fn a_dropped_draft_lets_the_next_producer_in() {
    for (name, make) in both() {
        check(name, Unbounded, [Some(2)], move || {
            let queue = Rc::new(make(1));
            let mut draft = queue.0.write(1).unwrap();
            let other = spawn_on(&queue, |queue| queue.0.push(2).unwrap());
            draft.push(1).unwrap();
            drop(draft);
            other.join();
            queue.1.try_pop().ok()
        });
    }
}

/// The oldest item goes to one of them, and nothing is displaced from a queue with room.
#[test]
fn force_push_races_a_pop() {
    for (name, make) in both() {
        check(name, Unbounded, [(None, 1, Some(2)), (Some(1), 2, None)], move || {
            let queue = holding(make, &[1]);
            let consumer = spawn_on(&queue, |queue| queue.1.pop().unwrap());
            (queue.0.force_push(2).unwrap(), consumer.join(), queue.1.try_pop().ok())
        });
        check(name, Unbounded, [(None, 1, vec![2, 3]), (Some(1), 2, vec![3])], move || {
            let queue = holding(make, &[1, 2]);
            let consumer = spawn_on(&queue, |queue| queue.1.pop().unwrap());
            (queue.0.force_push(3).unwrap(), consumer.join(), queue.1.try_iter().collect())
        });
    }
}

#[test]
fn force_push_passes_a_sleeper() {
    for (name, make) in both() {
        check(name, Unbounded, [(Some(1), [2, 3])], move || {
            let queue = holding(make, &[1]);
            let ends = queue.clone();
            let sleeper = asleep(move || ends.0.push(3).unwrap());
            let outcome =
                (queue.0.force_push(2).unwrap(), [(); 2].map(|()| queue.1.pop().unwrap()));
            sleeper.join();
            outcome
        });
    }
}

/// Logs its number when dropped.
struct Logged(u8, Arc<Mutex<Vec<u8>>>);

impl Drop for Logged {
    fn drop(&mut self) {
        self.1.lock().unwrap().push(self.0);
    }
}

/// The close comes before the call, between its two steps, or after it.
#[test]
fn force_push_races_the_last_consumer_dropped() {
    for (name, make) in both() {
        check(name, Unbounded, [Err((2, None)), Err((2, Some(1))), Ok(Some(1))], move || {
            let ((tx, rx), log) = (make(1), Arc::new(Mutex::new(Vec::new())));
            tx.push(Logged(1, log.clone())).unwrap();
            let consumer = spawn(move || drop(rx));
            let number = |item: Logged| item.0;
            let outcome = match tx.force_push(Logged(2, log.clone())).map_err(|e| e.into_inner()) {
                Ok(oldest) => Ok(oldest.map(number)),
                Err((value, oldest)) => Err((number(value), oldest.map(number))),
            };
            consumer.join();
            let mut dropped = log.lock().unwrap().clone();
            dropped.sort_unstable();
            assert_eq!(dropped, [1, 2]);
            outcome
        });
    }
}

#[test]
fn force_push_displaces_a_dead_consumers_batch() {
    check("", Unbounded, [(None, Some(1)), (Some(1), Some(2))], || {
        let segment = Segment::new(2);
        let (doomed, survivor) = (segment.attach(1), Rc::new(segment.attach(2)));
        survivor.0.push_all(&[1, 2]).unwrap();
        std::mem::forget(doomed.1.read(1).unwrap());
        let producer = spawn_on(&survivor, |ends| ends.0.force_push(3).ok().flatten());
        segment.kill(1);
        (producer.join(), survivor.1.try_pop().ok())
    });
}
