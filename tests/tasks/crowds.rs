//! Many tasks at one end: how often they are polled, and that none keeps its executor to itself.

use crate::{PATIENCE, Task, queues};
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use wavequeue::Select;

const TASKS: usize = 4096;

type Job<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

struct Requeue(usize, mpsc::Sender<usize>);

impl Wake for Requeue {
    fn wake(self: Arc<Self>) {
        _ = self.1.send(self.0);
    }
}

/// Has `jobs` all wait, and then calls `release` each time that none is left to run, until one has
/// finished. Checks that this took about two polls for each.
fn assert_no_herd<'a>(jobs: impl Iterator<Item = Job<'a>>, mut release: impl FnMut()) {
    let (tell, woken) = mpsc::channel();
    let mut jobs = Vec::from_iter(jobs.map(Some));
    let wakers = Vec::from_iter(
        (0..jobs.len()).map(|index| Waker::from(Arc::new(Requeue(index, tell.clone())))),
    );
    let mut polls = 0;
    let mut finishes = |index: usize| {
        polls += 1;
        let context = &mut Context::from_waker(&wakers[index]);
        jobs[index].take_if(|job| job.as_mut().poll(context).is_ready()).is_some()
    };
    assert!(!(0..TASKS).any(&mut finishes));
    for _ in 0..TASKS {
        release();
        while !finishes(woken.recv_timeout(PATIENCE).expect("a wakeup was lost")) {}
    }
    assert!(polls <= 3 * TASKS, "{TASKS} tasks were polled {polls} times");
}

fn crowd<'a, F: Future + 'a>(mut job: impl FnMut() -> F) -> impl Iterator<Item = Job<'a>> {
    (0..TASKS).map(move |_| {
        let job = job();
        Box::pin(async { drop(job.await) }) as Job<'a>
    })
}

#[test]
fn an_item_or_a_slot_wakes_one_future() {
    for (tx, rx) in queues(1) {
        assert_no_herd(crowd(|| rx.pop_async()), || _ = tx.push(1).unwrap());
        assert_no_herd(crowd(|| rx.read_async(9)), || _ = tx.push(1).unwrap());
        tx.push(0).unwrap();
        assert_no_herd(crowd(|| tx.push_async(1)), || _ = rx.pop().unwrap());
    }
}

#[test]
fn a_message_or_its_room_wakes_one_future() {
    for (tx, rx) in crate::messages::queues(1024) {
        assert_no_herd(crowd(|| rx.read_async()), || _ = tx.push(&[1; 500]).unwrap());
        (0..2).for_each(|_| _ = tx.push(&[1; 500]).unwrap());
        assert_no_herd(crowd(|| tx.push_async(&[1; 500])), || drop(rx.read().unwrap()));
    }
}

#[cfg(feature = "stream")]
#[test]
fn an_item_or_a_message_wakes_one_stream() {
    async fn next(mut stream: impl futures_core::Stream + Unpin) {
        let next = std::future::poll_fn(|context| Pin::new(&mut stream).poll_next(context));
        assert!(next.await.is_some());
    }
    for (tx, rx) in queues(1) {
        assert_no_herd(crowd(|| next(rx.clone())), || _ = tx.push(1).unwrap());
    }
    for (tx, rx) in crate::messages::queues(1024) {
        assert_no_herd(crowd(|| next(rx.clone())), || _ = tx.push(&[1; 500]).unwrap());
    }
}

#[test]
fn a_loop_of_calls_that_are_always_ready_yields() {
    fn assert_yields(mut call: impl AsyncFnMut()) {
        let task = Task::new();
        let calls = async {
            for _ in 0..1_000_000 {
                call().await;
            }
        };
        assert!(task.poll(std::pin::pin!(calls)).is_pending() && task.is_woken());
    }
    for (tx, rx) in queues(1_000_000) {
        let mut select = Select::new();
        select.producer(&tx);
        assert_yields(async || _ = select.ready_async().await.unwrap());
        assert_yields(async || tx.quiet_async().await.unwrap());
        assert_yields(async || _ = tx.push_async(1).await.unwrap());
        tx.close();
        assert_yields(async || _ = rx.pop_async().await);
    }
}
