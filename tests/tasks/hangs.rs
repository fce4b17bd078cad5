//! Threads beside futures that are not polled, wakers that misbehave, and waves that wait for each other.

use crate::{MOMENT, PATIENCE, Task, block_on, eventually, pending, queues, waiters};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;
use wavequeue::wave::Width;
use wavequeue::{Consumer, Mask, Pool, Refusal, Select, TicketLock, message};

/// The queues on which a future that is not polled holds up no call.
fn barging(capacity: usize) -> Vec<crate::Ends> {
    let mut all = queues(capacity);
    all.remove(1);
    all
}

#[test]
fn no_call_waits_for_a_futures_poll() {
    for (tx, rx) in queues(2) {
        tx.push_slice(&[1, 2]).unwrap();
        let unpolled = pending(tx.push_async(3));
        thread::scope(|s| {
            let writer = s.spawn(|| drop(tx.write(2).unwrap()));
            eventually(|| waiters(&tx) == 2);
            assert_eq!([rx.pop(), rx.pop()], [Ok(1), Ok(2)]);
            // Each returns, with or without a slot.
            let (task, mut future) = (Task::new(), Box::pin(tx.push_async(6)));
            let pushed = [
                tx.try_push(4).is_ok(),
                tx.push_timeout(5, MOMENT).is_ok(),
                task.poll(future.as_mut()).is_ready(),
            ];
            assert_eq!(rx.try_iter().count(), pushed.iter().filter(|&&is_in| is_in).count());
            drop((future, unpolled));
            writer.join().unwrap();
        });
    }
}

#[test]
fn a_wakeup_that_is_not_used_is_not_owed() {
    for (tx, rx) in barging(2) {
        let (task, _unpolled) = pending(rx.pop_async());
        tx.push(1).unwrap();
        task.await_wakeup();
        assert_eq!(rx.try_pop(), Ok(1));
        thread::scope(|s| {
            let sleeper = s.spawn(|| rx.pop());
            eventually(|| waiters(&rx) == 1);
            tx.push(2).unwrap();
            assert_eq!(sleeper.join().unwrap(), Ok(2));
        });
        let (task, next) = pending(rx.pop_async());
        tx.push(3).unwrap();
        task.await_wakeup();
        assert_eq!(block_on(next), Ok(3));
    }
}

#[test]
fn unpolled_futures_keep_no_item_from_a_thread() {
    for (tx, rx) in barging(1) {
        let _unpolled = [(); 2].map(|()| pending(rx.pop_async()));
        thread::scope(|s| {
            let sleeper = s.spawn(|| rx.pop_timeout(PATIENCE));
            eventually(|| waiters(&rx) == 3);
            tx.push(1).unwrap();
            assert_eq!(sleeper.join().unwrap(), Ok(1));
        });
        tx.push(2).unwrap();
        assert_eq!(rx.pop_timeout(Duration::ZERO), Ok(2));
    }
}

#[test]
fn an_unpolled_message_keeps_no_room_and_no_message_from_a_thread() {
    for (tx, rx) in crate::messages::queues(64) {
        let _read = pending(rx.read_async());
        tx.push(&[1; 32]).unwrap();
        let _push = pending(tx.push_async(&[2; 32]));
        assert_eq!(*rx.read().unwrap(), [1; 32]);
        tx.push(&[3; 32]).unwrap();
        assert_eq!(*rx.read_timeout(Duration::ZERO).unwrap(), [3; 32]);
    }
}

#[test]
fn an_unpolled_ticket_makes_calls_busy_and_its_drop_frees_them() {
    let (mut pool, lane) = (Pool::new(1, Width::new(1).unwrap()).unwrap(), Mask::first(1));
    pool.fill(vec![0]).unwrap();
    let lease = pool.take(lane).unwrap();
    let unpolled = pending(pool.take_async(lane));
    drop(lease);
    assert_eq!(pool.try_take(lane).unwrap_err(), Refusal::Busy);
    assert_eq!(pool.take_timeout(lane, MOMENT).unwrap_err(), Refusal::TimedOut);
    drop(unpolled);
    drop(pool.try_take(lane).unwrap());

    let lock = TicketLock::new(7);
    let guard = lock.lock();
    let [first, second] = [(); 2].map(|()| pending(lock.lock_async()));
    drop(guard);
    assert!(
        lock.try_lock().is_none() && lock.lock_timeout(MOMENT).is_none() && !second.0.is_woken()
    );
    drop(first);
    assert!(second.0.is_woken());
    assert_eq!(*block_on(second.1), 7);
}

#[test]
fn a_waker_may_use_the_queue() {
    struct Pops(Consumer<u64>, Mutex<Vec<Result<u64, Refusal>>>);

    impl Wake for Pops {
        fn wake(self: Arc<Self>) {
            let popped = self.0.try_pop();
            self.1.lock().unwrap().push(popped);
        }
    }
    for (tx, rx) in queues(4) {
        let (pops, mut select) = (Arc::new(Pops(rx.clone(), Mutex::default())), Select::new());
        select.consumer(&rx);
        let (_task, pop) = pending(rx.pop_async());
        let waker = Waker::from(Arc::clone(&pops));
        assert!(
            Box::pin(select.ready_async())
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        tx.push_slice(&[1, 2]).unwrap();
        let first = block_on(pop).unwrap();
        eventually(|| *pops.1.lock().unwrap() == [Ok(3 - first)]);
    }
}

#[test]
fn a_waker_does_not_wait_behind_the_call_that_runs_it() {
    struct MakesRoom(crate::Ends, Sender<Result<(), Refusal>>);

    impl Wake for MakesRoom {
        fn wake(self: Arc<Self>) {
            let (tx, rx) = &self.0;
            rx.try_pop().unwrap();
            self.1.send(tx.try_push(2).map(drop).map_err(Refusal::from)).unwrap();
        }
    }
    for make in [wavequeue::bounded, wavequeue::ticketed] {
        let ((tx, rx), (report, pushed)) = (make(4), mpsc::channel());
        tx.push_slice(&[1; 3]).unwrap();
        let waker = Waker::from(Arc::new(MakesRoom((tx.clone(), rx.clone()), report)));
        let mut lanes = [0; 4];
        let mut pop = Box::pin(rx.pop_wave_async(Mask::first(4), &mut lanes));
        assert!(pop.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        // The two waves wait for each other, so the writer wakes the pop as it joins its own line.
        let writer = thread::spawn(move || drop(tx.write(2).unwrap()));
        assert_eq!(pushed.recv_timeout(PATIENCE), Ok(Err(Refusal::Busy)));
        writer.join().unwrap();
    }
}

#[test]
fn a_waker_whose_drop_panics_leaves_the_end_free() {
    struct Bomb;

    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {}
    }

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a waker's drop");
        }
    }
    for is_woken in [false, true] {
        for (tx, rx) in queues(2) {
            // The queue is left with the waker's last reference.
            let (mut first, mut future) = (pending(rx.pop_async()), Box::pin(rx.pop_async()));
            let waker = std::mem::ManuallyDrop::new(Waker::from(Arc::new(Bomb)));
            assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
            drop(std::mem::ManuallyDrop::into_inner(waker));
            tx.push_slice(&[1, 2][..1 + usize::from(is_woken)]).unwrap();
            first.0.await_wakeup();
            assert_eq!(first.0.poll(first.1.as_mut()), Poll::Ready(Ok(1)));
            let polled = catch_unwind(AssertUnwindSafe(move || Task::new().poll(future.as_mut())));
            tx.push(3).unwrap();
            let mut got = Vec::from_iter(rx.try_iter());
            got.extend(polled.ok().and_then(|poll| poll.is_ready().then_some(2)));
            got.sort_unstable();
            assert_eq!(got, [2, 3][usize::from(!is_woken)..]);
        }
    }
}

#[test]
fn a_panic_whose_payload_panics_drops_no_item_twice() {
    struct Payload;
    struct Panics;

    impl Drop for Payload {
        fn drop(&mut self) {
            panic!("in a payload's drop");
        }
    }

    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic_any(Payload);
        }
    }
    for make in [wavequeue::bounded, wavequeue::ticketed] {
        let ((tx, rx), item) = (make(4), Arc::new(()));
        let (mut future, waker) = (Box::pin(rx.pop_async()), Waker::from(Arc::new(Panics)));
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        tx.push_iter([Arc::clone(&item), Arc::clone(&item)]).unwrap();
        drop(future);
        assert_eq!((rx.try_iter().count(), Arc::strong_count(&item)), (2, 1));
    }
}

#[test]
fn of_two_waves_that_wait_for_each_other_the_pop_is_refused() {
    for forms in 0..8 {
        let [push_is_first, push_is_future, pop_is_future] = [1, 2, 4].map(|bit| forms & bit != 0);
        for (tx, rx) in queues(64) {
            tx.push_slice(&[1; 48]).unwrap();
            let push = || match push_is_future {
                true => block_on(tx.push_wave_async(Mask::first(48), &[2; 48])),
                false => tx.push_wave(Mask::first(48), &[2; 48]),
            };
            let pop = || match pop_is_future {
                true => block_on(rx.pop_wave_async(Mask::ALL, &mut [0; 64])),
                false => rx.pop_wave(Mask::ALL, &mut [0; 64]),
            };
            thread::scope(|s| {
                let pop = s.spawn(|| {
                    eventually(|| !push_is_first || waiters(&tx) == 1);
                    pop()
                });
                eventually(|| push_is_first || waiters(&rx) == 1);
                let push = s.spawn(push);
                assert_eq!(pop.join().unwrap(), Err(Refusal::Deadlock));
                assert_eq!(rx.pop_wave(Mask::first(32), &mut [0; 32]), Ok(Mask::first(32)));
                push.join().unwrap().unwrap();
            });
            assert_eq!(rx.pop_wave(Mask::ALL, &mut [0; 64]), Ok(Mask::ALL));
        }
    }
}

#[test]
fn a_wave_that_will_time_out_or_has_gone_causes_no_deadlock() {
    for (tx, rx) in queues(4) {
        tx.push_slice(&[1; 3]).unwrap();
        drop(pending(tx.push_all_async(&[2; 2])));
        thread::scope(|s| {
            let pop = s.spawn(|| rx.pop_wave(Mask::first(4), &mut [0; 4]));
            eventually(|| waiters(&rx) == 1);
            assert_eq!(tx.push_all_timeout(&[2; 2], 12 * MOMENT), Err(Refusal::TimedOut));
            tx.push(3).unwrap();
            assert_eq!(pop.join().unwrap(), Ok(Mask::first(4)));
        });
    }
}

#[test]
fn a_dropped_message_wave_lets_smaller_pushes_go_on() {
    let (tx, rx) = message::bounded(64);
    tx.push(&[1; 24]).unwrap();
    let wave = pending(tx.push_wave_async(Mask::first(2), &[[2; 16]; 2]));
    assert_eq!(tx.try_push(&[]), Err(Refusal::Busy.into()));
    let (task, small) = pending(tx.push_async(&[3]));
    drop(wave);
    task.await_wakeup();
    block_on(small).unwrap();
    assert_eq!(rx.read_batch(9).unwrap().len(), 2);
}

#[test]
fn a_close_reaches_those_behind_an_unpolled_future() {
    for (tx, rx) in queues(1) {
        tx.push(1).unwrap();
        let (task, _unpolled) = pending(tx.push_async(2));
        thread::scope(|s| {
            let behind = s.spawn(|| (tx.push(3), tx.push(4)).1);
            eventually(|| waiters(&tx) == 2);
            rx.pop().unwrap();
            rx.close();
            assert_eq!(behind.join().unwrap().unwrap_err().refusal(), Refusal::Closed);
        });
        task.await_wakeup();
    }
}
