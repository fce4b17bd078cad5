//! A thread that watches, for its observers, what cannot call a waker: another process, or a GPU.
//!
//! It starts with the first observer, and ends when it has had none for a while.
//!
//! Invariant: while there are observers, the thread runs. It touches nothing that it watches once the
//! notifier has been dropped.

use super::{AnyWaker, Key, Mutex, Observers, PerProcess, Thread, Wait, WaitLimit, backend, lock};
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

/// How long the thread stays for another observer.
const LINGER: Duration = Duration::from_millis(100);

pub(crate) trait Watched: Send + Sync + 'static {
    /// A lesser want is met no later than a greater.
    type Want: Copy + Ord + Send;
    type Mark;

    /// Notes how things stand, for the least of the observers' wants.
    fn mark(&self, least: Self::Want) -> Self::Mark;

    fn is_met(&self, want: &Self::Want) -> bool;

    /// Sleeps until things may have changed since `mark`, for one round at most.
    fn sleep(&self, mark: Self::Mark, wait: &mut Wait);

    /// Ends a sleep that unparking would not.
    fn interrupt(&self) {}
}

/// It alone owns what it watches, since a forked child has no thread to drop its share.
pub(crate) struct Notifier<W: Watched>(Shared<W>);

struct Shared<W: Watched> {
    watched: NonNull<W>,
    state: Arc<PerProcess<Mutex<State<W::Want>>>>,
}

// SAFETY: the pointer stands for a `Box<W>` in the notifier, and for a `&W` in its thread.
unsafe impl<W: Watched> Send for Shared<W> {}
// SAFETY: as above.
unsafe impl<W: Watched> Sync for Shared<W> {}

struct State<Want> {
    observers: Observers<Want>,
    is_running: bool,
    thread: Option<Thread>,
    /// Whether the thread may touch what it watches without this lock.
    is_watching: bool,
    is_dropped: bool,
}

impl<Want> Default for State<Want> {
    fn default() -> Self {
        let observers = Observers::default();
        Self { observers, is_running: false, thread: None, is_watching: false, is_dropped: false }
    }
}

impl<W: Watched> Notifier<W> {
    pub(crate) fn new(watched: W) -> Self {
        Self(Shared { watched: NonNull::from(Box::leak(Box::new(watched))), state: Arc::default() })
    }

    pub(crate) fn watched(&self) -> &W {
        // SAFETY: only `drop` frees it.
        unsafe { self.0.watched.as_ref() }
    }

    /// As [`Source::observe`](super::Source::observe).
    pub(crate) fn observe(&self, key: Key, want: W::Want, waker: &Waker) -> bool {
        let (waker, mut state) = (waker.clone(), lock(self.0.state.get()));
        // Under the lock, so that the thread's mark is from before this look, or its look after it.
        if self.watched().is_met(&want) {
            return false;
        } else if !state.is_running {
            let shared = Shared { watched: self.0.watched, state: Arc::clone(&self.0.state) };
            if !backend::spawn("wavequeue-notifier", move || shared.run()) {
                return false;
            }
            state.is_running = true;
        }
        let replaced = state.observers.insert(key, want, waker);
        let idle = state.thread.clone().filter(|_| !state.is_watching);
        drop(state);
        drop(replaced);
        idle.iter().for_each(Thread::unpark);
        true
    }

    pub(crate) fn forget(&self, key: Key) {
        let removed = lock(self.0.state.get()).observers.remove(key);
        drop(removed);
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
            } else if backend::has_failed() {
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
        let start = || Wait::new(WaitLimit::Uncancellable, Duration::ZERO);
        let (mut wait, mut is_idle) = (start(), false);
        loop {
            let mut state = lock(self.state.get());
            state.is_watching = false;
            if state.is_dropped || is_idle && state.observers.is_empty() {
                (state.is_running, state.thread) = (false, None);
                return;
            }
            state.thread = Some(Thread::current());
            is_idle = state.observers.is_empty();
            let Some(&least) = state.observers.wants().min() else {
                drop(state);
                backend::park(Some(backend::now() + LINGER));
                continue;
            };
            // SAFETY: it is not freed while this lock is held, or while `is_watching` is set.
            let watched = unsafe { self.watched.as_ref() };
            let mark = watched.mark(least);
            let due = state.observers.take(|want| watched.is_met(want));
            state.is_watching = due.is_empty();
            drop(state);
            if due.is_empty() {
                watched.sleep(mark, &mut wait);
            } else {
                due.into_iter().for_each(AnyWaker::wake);
                wait = start();
            }
        }
    }
}
