//! Runs workgroups on one thread, one after another, by polling their waves in turn.
//!
//! Invariant: a wave passes a barrier only when every wave that has not ended is at one.

use super::state::{Launch, Workgroup};
use super::wave::Wave;
use crate::Refusal;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

/// How soon a sleeping worker notices a cancelled launch, or a future that calls no waker.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The waker of all the waves on one worker.
struct WorkerWaker {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for WorkerWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Relaxed);
        self.thread.unpark();
    }
}

/// Runs workgroups of `launch` until none is left.
pub(super) fn work(launch: &Arc<Launch>, kernel: &impl AsyncFn(&Wave)) {
    let group = Rc::new(Workgroup::new(launch));
    let masks = launch.grid.width().waves(launch.grid.threads().iter().product::<u32>() as usize);
    let waves: Vec<_> = (masks.enumerate())
        .map(|(index, mask)| Wave { group: group.clone(), index, mask, at_barrier: false.into() })
        .collect();
    let waker = Arc::new(WorkerWaker { thread: thread::current(), is_woken: false.into() });
    while let Some(index) = launch.next_workgroup() {
        group.start(index);
        run(launch, &waves, kernel, &waker);
    }
}

fn run(launch: &Launch, waves: &[Wave], kernel: &impl AsyncFn(&Wave), worker: &Arc<WorkerWaker>) {
    let waker = Waker::from(Arc::clone(worker));
    let mut context = Context::from_waker(&waker);
    waves.iter().for_each(|wave| wave.at_barrier.set(false));
    let mut live: Vec<_> = waves.iter().map(|wave| (wave, Box::pin(kernel(wave)))).collect();
    let is_cancelled = || launch.cancel.is_raised();
    // Caught here, so that the launch is cancelled before the other waves' destructors can wait.
    launch.catch(|| {
        while !live.is_empty() && !is_cancelled() {
            live.retain_mut(|(_, task)| {
                is_cancelled() || task.as_mut().poll(&mut context).is_pending()
            });
            if live.iter().all(|(wave, _)| wave.at_barrier.get()) {
                live.iter().for_each(|(wave, _)| wave.at_barrier.set(false));
            } else if worker.is_woken.swap(false, Relaxed) {
                // A wave has yielded, and may be waiting for another thread.
                thread::yield_now();
            } else {
                thread::park_timeout(LONGEST_SLEEP);
            }
        }
    });
    if !live.is_empty() && cfg!(panic = "unwind") {
        // A plain drop would count the items of an unfinished wave's `Batch` as handled.
        std::panic::resume_unwind(Box::new(Refusal::Cancelled));
    }
}
