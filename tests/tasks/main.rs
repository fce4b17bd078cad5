//! Futures and selects, on `bounded`, `ticketed` and segments alike.

mod crowds;
mod futures;
mod hangs;
mod messages;
mod select;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use wavequeue::{Consumer, Producer};

type Ends = (Producer<u64>, Consumer<u64>);

const MOMENT: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(20);

fn queues(capacity: usize) -> Vec<Ends> {
    #[cfg(feature = "shm")]
    let segment = wavequeue::shm::Segment::anonymous(capacity).unwrap();
    vec![
        wavequeue::bounded(capacity),
        wavequeue::ticketed(capacity),
        #[cfg(feature = "shm")]
        (segment.producer().unwrap(), segment.consumer().unwrap()),
    ]
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(MOMENT / 100);
    }
}

/// How many calls wait at the end of `handle`, as its `Debug` says.
fn waiters(handle: &impl std::fmt::Debug) -> usize {
    let text = format!("{handle:?}");
    let field =
        if text.contains("Producer") { "waiting_producers: " } else { "waiting_consumers: " };
    text.split(field).nth(1).unwrap().split([',', ' ']).next().unwrap().parse().unwrap()
}

/// A waker that counts its wakeups, and unparks the thread that made it.
struct Task {
    wakeups: AtomicUsize,
    thread: Thread,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.wakeups.fetch_add(1, SeqCst);
        self.thread.unpark();
    }
}

impl Task {
    fn new() -> Arc<Self> {
        Arc::new(Self { wakeups: 0.into(), thread: thread::current() })
    }

    fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    fn is_woken(&self) -> bool {
        self.wakeups.load(SeqCst) > 0
    }

    #[track_caller]
    fn await_wakeup(&self) {
        let start = Instant::now();
        while self.wakeups.swap(0, SeqCst) == 0 {
            assert!(start.elapsed() < PATIENCE, "a wakeup was lost");
            thread::park_timeout(PATIENCE);
        }
    }
}

/// Polls again only after a wakeup.
fn block_on<F: Future + Send>(future: F) -> F::Output {
    let (task, mut future) = (Task::new(), pin!(future));
    loop {
        match task.poll(future.as_mut()) {
            Poll::Ready(output) => return output,
            Poll::Pending => task.await_wakeup(),
        }
    }
}

/// A future that has been polled once, and has had to wait.
#[track_caller]
fn pending<F: Future>(future: F) -> (Arc<Task>, Pin<Box<F>>) {
    let (task, mut future) = (Task::new(), Box::pin(future));
    assert!(task.poll(future.as_mut()).is_pending());
    (task, future)
}
