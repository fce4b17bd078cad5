//! Futures and selects. A future is polled again only after a wakeup, so a lost one is a deadlock.

use crate::harness::Depth::{ByValue, Unbounded};
use crate::harness::{Plain, asleep, call, check, spawn_on};
use crate::task::{Task, block_on};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use wavequeue::model::{Segment, observe, pause};
use wavequeue::{Consumer, Producer, Refusal, Select};

type Ends = (Producer<u64>, Consumer<u64>);

type Make = fn(usize) -> Ends;

const QUEUES: [(&str, Make); 2] =
    [("bounded", wavequeue::bounded), ("ticketed", wavequeue::ticketed)];

/// It is dropped before, during or after the push that wakes it, with a thread asleep behind it.
#[test]
fn a_dropped_future_passes_its_wakeup_on() {
    for (name, make) in QUEUES {
        check(name, ByValue, [(false, 7), (true, 7)], move || {
            let (queue, task) = (Rc::new(make(1)), Arc::<Task>::default());
            let mut future = Box::pin(queue.1.pop_async());
            assert!(task.poll(future.as_mut()).is_pending());
            let theirs = Rc::clone(&queue);
            let sleeper = asleep(move || theirs.1.pop().unwrap());
            let producer = spawn_on(&queue, |queue| queue.0.push(7).unwrap());
            pause();
            let was_woken = task.is_woken();
            observe(&was_woken);
            drop(future);
            producer.join();
            (was_woken, sleeper.join())
        });
    }
}

/// The future has the first ticket. On `bounded` the thread may pass it.
#[test]
fn a_future_races_a_thread() {
    for (name, make) in QUEUES {
        let orders = if name == "bounded" { vec![[1, 2], [2, 1]] } else { vec![[1, 2]] };
        check(name, Unbounded, orders, move || {
            let (queue, task) = (Rc::new(make(2)), Arc::<Task>::default());
            let mut future = pin!(queue.1.pop_async());
            assert!(task.poll(future.as_mut()).is_pending());
            let thread = spawn_on(&queue, |queue| {
                queue.0.push_slice(&[1, 2]).unwrap();
                queue.1.pop().unwrap()
            });
            [task.finish(future.as_mut()).unwrap(), thread.join()]
        });
    }
}

#[test]
fn an_awaited_push_races_a_pop_and_a_close() {
    for (name, make) in QUEUES {
        check(name, Unbounded, [(None, Some(7)), (Some(7), None)], move || {
            let queue = Rc::new(make(1));
            queue.0.push(9).unwrap();
            let consumer = spawn_on(&queue, |queue| (queue.1.pop(), queue.1.close()));
            let refused = block_on(queue.0.push_async(7)).err().map(|error| error.into_inner());
            assert_eq!(consumer.join().0, Ok(9));
            (refused, queue.1.try_pop().ok())
        });
    }
}

#[test]
fn an_awaited_position_shows_what_its_consumer_did() {
    check("", Unbounded, [7], || {
        let (queue, reply) = (Rc::new(wavequeue::bounded(1)), Rc::new(Plain::default()));
        let position = queue.0.push(7).unwrap();
        let proxy = spawn_on(&(queue.clone(), reply.clone()), |(queue, reply)| {
            queue.1.read(1).unwrap().iter().for_each(|&item| reply.set(item));
        });
        block_on(queue.0.wait_handled_async(position)).unwrap();
        (reply.get(), proxy.join()).0
    });
}

/// One thread pushes to the first queue, and another pushes to the second and closes it.
#[test]
fn a_select_races_two_pushes_and_a_close() {
    check("", ByValue, ["12.", "21.", "2.1"].map(String::from), || {
        let (queues, mut select) = (Rc::new(QUEUES.map(|(_, make)| make(1))), Select::new());
        queues.iter().for_each(|(_, rx)| _ = select.consumer(rx));
        let first = spawn_on(&queues, |queues| _ = queues[0].0.push(1));
        let second =
            spawn_on(&queues, |queues| (queues[1].0.push(2).unwrap(), queues[1].0.close()));
        let events = [(); 3].map(|()| {
            let index = select.ready().unwrap();
            match call(|| queues[index].1.try_pop()) {
                Ok(item) => item.to_string(),
                Err(refusal) => {
                    assert!(refusal == Refusal::Closed && select.remove(index));
                    ".".into()
                }
            }
        });
        let _ = (first.join(), second.join());
        events.concat()
    });
}

/// The third thread is the notifier.
#[test]
fn a_future_on_a_segment_is_woken_by_another_process() {
    check("", ByValue, [7], || {
        let segment = Segment::new(1);
        let (ours, theirs) = (segment.attach(1), Rc::new(segment.attach(2)));
        let producer = crate::harness::spawn(move || (theirs.0.push(7), theirs));
        let item = block_on(ours.1.pop_async()).unwrap();
        drop(ours);
        producer.join().0.unwrap();
        item
    });
}
