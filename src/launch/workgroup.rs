//! Runs workgroups on one thread, one after another, by polling their waves in turn.
//!
//! Invariant: a wave passes a barrier only when every wave that has not ended is at one.

use super::software::Launch;
use super::{Wave, grid};
use crate::Refusal;
use crate::memory::LINE;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

/// How soon a sleeping worker notices a cancelled launch, or a future that calls no waker.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The waker of all the waves on one worker.
struct Signal {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Relaxed);
        self.thread.unpark();
    }
}

/// What the waves of a workgroup share.
pub(super) struct Group {
    pub(super) launch: Arc<Launch>,
    pub(super) id: Cell<[u32; 3]>,
    /// Local memory, with a line to spare for its alignment.
    memory: Box<[Cell<u8>]>,
}

impl Group {
    pub(super) fn local(&self) -> &[Cell<u8>] {
        &self.memory[self.memory.as_ptr().addr().wrapping_neg() % LINE..]
    }
}

/// Runs workgroups of `launch` until none is left.
pub(super) fn work(launch: &Arc<Launch>, kernel: &impl AsyncFn(&Wave)) {
    let memory = vec![Cell::new(0); launch.args.local_bytes() + LINE].into();
    let group = Rc::new(Group { launch: Arc::clone(launch), id: Cell::default(), memory });
    let masks = launch.grid.width().waves(launch.grid.threads().iter().product::<u32>() as usize);
    let waves: Vec<_> = (masks.enumerate())
        .map(|(index, mask)| Wave { group: group.clone(), index, mask, at_barrier: false.into() })
        .collect();
    let signal = Arc::new(Signal { thread: thread::current(), is_woken: false.into() });
    while let Some(index) = launch.next_workgroup() {
        group.id.set(grid::coordinates(index, launch.grid.workgroups()));
        group.memory.iter().for_each(|byte| byte.set(0));
        run(launch, &waves, kernel, &signal);
    }
}

fn run(launch: &Launch, waves: &[Wave], kernel: &impl AsyncFn(&Wave), signal: &Arc<Signal>) {
    let waker = Waker::from(Arc::clone(signal));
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
            } else if signal.is_woken.swap(false, Relaxed) {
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
