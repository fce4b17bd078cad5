//! What a future does, and what a dropped one has done.

use crate::{MOMENT, Task, block_on, pending, queues};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use wavequeue::launch::{Args, Cpu, Grid};
use wavequeue::wave::Width;
use wavequeue::{Mask, Pool, Position, Refusal};

#[test]
fn futures_and_threads_mix_and_lose_nothing() {
    for (tx, rx) in queues(3) {
        let items = |producer: u64| Vec::from_iter(producer * 3000..(producer + 1) * 3000);
        let mut got: Vec<u64> = thread::scope(|s| {
            let producers = [
                s.spawn(|| {
                    items(0).into_iter().for_each(|n| _ = block_on(tx.push_async(n)).unwrap())
                }),
                s.spawn(|| _ = block_on(tx.push_slice_async(&items(1))).unwrap()),
                s.spawn(|| items(2).into_iter().for_each(|n| _ = tx.push(n).unwrap())),
            ];
            let slices = || {
                let mut out = [0; 2];
                block_on(rx.pop_slice_async(&mut out)).ok().map(|len| out[..len].to_vec())
            };
            let consumers = [
                s.spawn(|| Vec::from_iter(std::iter::from_fn(|| block_on(rx.pop_async()).ok()))),
                s.spawn(move || std::iter::from_fn(slices).flatten().collect()),
                s.spawn(|| rx.iter().collect()),
            ];
            producers.into_iter().for_each(|producer| producer.join().unwrap());
            tx.close();
            consumers.map(|consumer| consumer.join().unwrap()).concat()
        });
        got.sort_unstable();
        assert!(got.into_iter().eq(0..9000));
    }
}

#[test]
fn futures_that_are_dropped_at_any_point_lose_nothing() {
    for (tx, rx) in queues(2) {
        let mut got = thread::scope(|s| {
            s.spawn(|| (tx.push_iter(0..5000).unwrap(), tx.close()));
            let patient =
                s.spawn(|| Vec::from_iter(std::iter::from_fn(|| block_on(rx.pop_async()).ok())));
            let (mut got, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
            while !patient.is_finished() {
                let (task, mut future) = (Task::new(), Box::pin(rx.pop_async()));
                let polls = (0..rng.u8(..3)).map(|_| task.poll(future.as_mut()));
                if let Some(Poll::Ready(Ok(item))) = { polls }.find(Poll::is_ready) {
                    got.push(item);
                }
                thread::yield_now();
            }
            [got, patient.join().unwrap()].concat()
        });
        got.sort_unstable();
        assert!(got.into_iter().eq(0..5000));
    }
}

#[test]
fn a_future_dropped_after_its_wakeup_passes_it_on() {
    for (tx, rx) in queues(1) {
        let [(first, dropped), (second, mut kept)] = [(); 2].map(|()| pending(rx.pop_async()));
        tx.push(7).unwrap();
        first.await_wakeup();
        drop(dropped);
        second.await_wakeup();
        assert_eq!(second.poll(kept.as_mut()), Poll::Ready(Ok(7)));
    }
}

#[test]
fn on_bounded_an_item_wakes_one_future_and_the_next_item_the_next() {
    let (tx, rx) = wavequeue::bounded(4);
    let mut line = [(); 3].map(|()| pending(rx.pop_async()));
    tx.push(1).unwrap();
    assert_eq!(line.each_ref().map(|(task, _)| task.is_woken()), [true, false, false]);
    tx.push(2).unwrap();
    assert_eq!(line.each_ref().map(|(task, _)| task.is_woken()), [true, true, false]);
    assert_eq!(rx.try_pop(), Ok(1));
    let polls = line.each_mut().map(|(task, future)| task.poll(future.as_mut()));
    assert_eq!(polls, [Poll::Ready(Ok(2)), Poll::Pending, Poll::Pending]);
}

#[test]
fn on_ticketed_futures_and_threads_share_one_order() {
    let (tx, rx) = wavequeue::ticketed(4);
    let (task, mut first) = pending(rx.pop_async());
    thread::scope(|s| {
        let later = s.spawn(|| rx.pop());
        tx.push_slice(&[1, 2]).unwrap();
        assert_eq!(rx.try_pop(), Err(Refusal::Busy));
        assert_eq!(rx.pop_timeout(MOMENT), Err(Refusal::TimedOut));
        assert_eq!((task.poll(first.as_mut()), later.join().unwrap()), (Poll::Ready(Ok(1)), Ok(2)));
    });
}

#[test]
fn a_close_wakes_every_future_and_gives_the_values_back() {
    for (tx, rx) in queues(1) {
        tx.push(0).unwrap();
        let line: Vec<_> = (0..100).map(|item| (item, pending(tx.push_async(item)))).collect();
        rx.close();
        for (item, (task, mut future)) in line.into_iter().rev() {
            task.await_wakeup();
            let Poll::Ready(Err(error)) = task.poll(future.as_mut()) else { panic!("not refused") };
            assert_eq!((error.refusal(), error.into_inner()), (Refusal::Closed, item));
        }
    }
}

#[test]
fn a_dropped_push_has_sent_nothing_and_drops_its_value() {
    let ((tx, rx), item) = (wavequeue::ticketed(1), Arc::new(()));
    tx.push(Arc::clone(&item)).unwrap();
    let future = pending(tx.push_async(Arc::clone(&item)));
    rx.pop().unwrap();
    drop(future);
    assert_eq!((rx.len(), Arc::strong_count(&item)), (0, 1));
    tx.try_push(item).unwrap();
}

#[test]
fn a_future_wakes_the_task_that_polled_it_last() {
    for (tx, rx) in queues(1) {
        let ((old, mut future), new) = (pending(rx.pop_async()), Task::new());
        assert!(new.poll(future.as_mut()).is_pending());
        tx.push(7).unwrap();
        new.await_wakeup();
        assert!(!old.is_woken());
    }
}

#[test]
fn each_position_wakes_its_own_future() {
    for (tx, rx) in queues(3) {
        tx.push_slice(&[1, 2, 3]).unwrap();
        let [mut third, first, mut second] =
            [3, 1, 2].map(|position| pending(tx.wait_handled_async(Position::new(position))));
        drop(first);
        assert_eq!(rx.pop(), Ok(1));
        for (task, future) in [&mut second, &mut third] {
            thread::sleep(MOMENT);
            assert!(!task.is_woken());
            rx.pop().unwrap();
            task.await_wakeup();
            assert_eq!(task.poll(future.as_mut()), Poll::Ready(Ok(())));
        }
    }
    let (tx, rx) = wavequeue::bounded(1);
    let (task, mut future) = pending(tx.wait_handled_async(tx.push(1).unwrap()));
    drop(rx);
    assert!(task.is_woken());
    assert_eq!(task.poll(future.as_mut()), Poll::Ready(Err(Refusal::Deserted)));
}

#[test]
fn a_future_gets_the_item_that_a_batch_leaves() {
    for (tx, rx) in queues(2) {
        tx.push_slice(&[1, 2]).unwrap();
        let batch = rx.read(1).unwrap();
        let (task, mut future) = pending(rx.pop_async());
        drop(batch);
        task.await_wakeup();
        assert_eq!(task.poll(future.as_mut()), Poll::Ready(Ok(2)));
    }
}

#[test]
fn a_pool_lends_to_futures_in_order() {
    let (mut pool, lane) = (Pool::new(1, Width::new(1).unwrap()).unwrap(), Mask::first(1));
    pool.fill(vec![0]).unwrap();
    let lease = block_on(pool.take_async(lane)).unwrap();
    let [first, second, third] = [(); 3].map(|()| pending(pool.take_async(lane)));
    drop((lease, first));
    assert_eq!([second.0.is_woken(), third.0.is_woken()], [true, false]);
    drop(block_on(second.1).unwrap());
    assert_eq!(block_on(third.1).unwrap().base(), 0);
}

#[test]
fn a_waker_that_panics_harms_no_item() {
    struct Panics;

    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }
    let ((tx, rx), item) = (wavequeue::bounded(4), Arc::new(()));
    let (mut future, waker) = (Box::pin(rx.pop_async()), Waker::from(Arc::new(Panics)));
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    tx.push_iter([Arc::clone(&item), Arc::clone(&item)]).unwrap();
    assert_eq!(Arc::strong_count(&item), 3);
    assert!(block_on(future).is_ok());
}

#[test]
fn waves_of_one_workgroup_await_each_other() {
    let ((tx, rx), (results, sums)) = (wavequeue::bounded(1), wavequeue::bounded(1));
    let kernel = async move |wave: &wavequeue::launch::Wave| {
        let mut sum = 0;
        for item in 0..100 {
            match wave.index() {
                0 => sum += rx.pop_async().await.unwrap(),
                _ => _ = tx.push_async(item).await.unwrap(),
            }
        }
        results.push_async(sum).await.unwrap();
    };
    let grid = Grid::new([1], [1]).unwrap();
    let grid = Grid::new([1], [2 * grid.width().get() as u32]).unwrap();
    let event = Cpu::default().launch(grid, &Args::new(), kernel).unwrap();
    assert_eq!(sums.iter().sum::<u32>(), 4950);
    event.wait().unwrap();
}

#[cfg(feature = "stream")]
#[test]
fn a_consumer_is_a_stream() {
    use futures_core::Stream;
    for (tx, mut rx) in queues(1) {
        let producer = thread::spawn(move || (tx.push_iter(0..1000).unwrap(), tx.close()));
        let next =
            || block_on(std::future::poll_fn(|cx| std::pin::Pin::new(&mut rx).poll_next(cx)));
        assert!(std::iter::from_fn(next).eq(0..1000));
        producer.join().unwrap();
    }
}

#[cfg(feature = "shm")]
#[test]
fn a_future_on_a_segment_learns_of_desertion() {
    let segment = wavequeue::shm::Segment::<u64>::anonymous(2).unwrap().fail_when_deserted();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let (task, future) = pending(rx.pop_async());
    drop(tx);
    task.await_wakeup();
    assert_eq!((block_on(future), rx.try_pop()), (Err(Refusal::Deserted), Err(Refusal::Deserted)));

    let tx = segment.producer().unwrap();
    let (task, future) = pending(tx.wait_handled_async(tx.push(1).unwrap()));
    drop(rx);
    task.await_wakeup();
    assert_eq!(block_on(future), Err(Refusal::Deserted));
}

#[test]
fn every_call_that_waits_can_be_awaited() {
    for (tx, rx) in queues(3) {
        let send = async {
            tx.push_wave_async(Mask::from_bits(0b101), &[1, 0, 2]).await?;
            tx.push_all_async(&[3, 4, 5]).await?;
            let mut draft = tx.write_async(2).await?;
            draft.push_slice(&[6, 7])?;
            draft.commit()?;
            tx.quiet_async().await?;
            assert!(rx.is_empty());
            Ok::<_, Refusal>(tx.push_iter_async(8..12).await?)
        };
        let receive = async {
            let (mut lanes, mut got) = ([0; 3], Vec::new());
            assert_eq!(
                rx.pop_wave_async(Mask::from_bits(0b110), &mut lanes).await,
                Ok(Mask::from_bits(0b110))
            );
            got.extend(&lanes[1..]);
            got.extend(&rx.read_async(2).await.unwrap());
            while got.len() < 11 {
                rx.pop_many_async(&mut got, 2).await.unwrap();
            }
            got
        };
        thread::scope(|s| {
            let sender = s.spawn(|| block_on(send));
            assert!(block_on(receive).into_iter().eq(1..12));
            assert_eq!(sender.join().unwrap(), Ok(Position::new(11)));
        });
    }
}

#[test]
fn a_dropped_future_counts_as_no_call() {
    for (tx, rx) in queues(1) {
        drop(pending(rx.pop_async()));
        assert_eq!(rx.stats().consumer_waits, 0);
        let (_task, future) = pending(rx.pop_async());
        tx.push(1).unwrap();
        assert_eq!((block_on(future), rx.stats().consumer_waits), (Ok(1), 1));
    }
}
