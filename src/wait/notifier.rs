//! A thread that watches, for tasks and selects, what cannot call a waker: another process, or a GPU.
//!
//! It starts when somebody first has to wait, and ends when nobody has for a while.
//!
//! Invariant: it touches nothing that it watches once the notifier has been dropped.

use super::waker::Wakeups;
use crate::Refusal;
use crate::sync::{self, Mutex, PerProcess, Thread, Wait, WaitLimit, lock};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

/// How long the thread stays for another waiter.
const LINGER: Duration = Duration::from_millis(100);

pub(crate) trait Watched: Send + Sync + 'static {
    /// Puts those who can go on in `wakeups`. If there are none, it sleeps until there may be some, for
    /// one round at most. Returns false if nobody waits.
    fn watch(&self, wait: &mut Wait, wakeups: &mut Wakeups) -> bool;

    /// Ends a sleep that unparking would not.
    fn interrupt(&self) {}
}

/// It alone owns what it watches, since a forked child has no thread to drop its share.
pub(crate) struct Notifier<W: Watched>(Shared<W>);

struct Shared<W: Watched> {
    watched: NonNull<W>,
    state: Arc<PerProcess<Mutex<State>>>,
}

// SAFETY: the pointer stands for a `Box<W>` in the notifier, and for a `&W` in its thread.
unsafe impl<W: Watched> Send for Shared<W> {}
// SAFETY: as above.
unsafe impl<W: Watched> Sync for Shared<W> {}

#[derive(Default, Hash)]
struct State {
    is_running: bool,
    thread: Option<Thread>,
    /// Whether somebody has begun to wait since the thread last looked.
    has_work: bool,
    /// Whether the thread may touch what it watches.
    is_watching: bool,
    is_dropped: bool,
}

impl<W: Watched> Notifier<W> {
    pub(crate) fn new(watched: W) -> Self {
        Self(Shared { watched: NonNull::from(Box::leak(Box::new(watched))), state: Arc::default() })
    }

    pub(crate) fn watched(&self) -> &W {
        // SAFETY: only `drop` frees it.
        unsafe { self.0.watched.as_ref() }
    }

    /// Has the thread watch for a new waiter. If that one `is_urgent`, the thread's present sleep would
    /// not end for it, and is interrupted.
    pub(crate) fn start(&self, is_urgent: bool) -> Result<(), Refusal> {
        let mut state = lock(self.0.state.get());
        if !state.is_running {
            let shared = Shared { watched: self.0.watched, state: Arc::clone(&self.0.state) };
            state.is_running = sync::spawn("wavequeue-notifier", move || shared.run());
        }
        state.has_work = true;
        let (is_running, is_watching) = (state.is_running, state.is_watching);
        state.thread.iter().filter(|_| !is_watching).for_each(Thread::unpark);
        drop(state);
        if is_watching && is_urgent {
            self.watched().interrupt();
        }
        is_running.then_some(()).ok_or(Refusal::NoThread)
    }
}

impl<W: Watched> Drop for Notifier<W> {
    fn drop(&mut self) {
        let mut wait = None;
        loop {
            let mut state = lock(self.0.state.get());
            state.is_dropped = true;
            state.thread.iter().for_each(Thread::unpark);
            if !state.is_watching {
                break;
            } else if sync::has_failed() {
                return;
            }
            drop(state);
            self.watched().interrupt();
            wait.get_or_insert_with(Wait::for_calls_in_progress).pause();
        }
        // SAFETY: it is from `new`. The thread is not using it, and will see `is_dropped` first.
        drop(unsafe { Box::from_raw(self.0.watched.as_ptr()) });
    }
}

impl<W: Watched> Shared<W> {
    fn run(&self) {
        let new_wait = |limit| Wait::new(limit, Duration::ZERO);
        let (mut wait, mut is_wanted) = (new_wait(WaitLimit::Uncancellable), false);
        let mut linger = new_wait(WaitLimit::For(LINGER));
        let _scope = sync::Scope::enter();
        loop {
            sync::checkpoint(&(&wait, &linger, is_wanted));
            let mut state = lock(self.state.get());
            is_wanted |= std::mem::take(&mut state.has_work);
            if state.is_dropped || !is_wanted && linger.verdict().is_err() {
                (state.is_running, state.thread) = (false, None);
                return;
            }
            (state.is_watching, state.thread) = (is_wanted, Some(Thread::current()));
            drop(state);
            if !is_wanted {
                linger.park();
                continue;
            }
            let mut wakeups = Wakeups::default();
            // SAFETY: it is not freed while `is_watching` is set.
            is_wanted = unsafe { self.watched.as_ref() }.watch(&mut wait, &mut wakeups);
            lock(self.state.get()).is_watching = false;
            if !is_wanted || !wakeups.is_empty() {
                (wait, linger) =
                    (new_wait(WaitLimit::Uncancellable), new_wait(WaitLimit::For(LINGER)));
            }
            // A waker may drop the notifier, so it runs only now.
            wakeups.wake();
        }
    }
}
