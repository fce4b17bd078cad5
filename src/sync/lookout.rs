//! A thread that watches, for its observers, what cannot call a waker: another process, or a GPU.
//!
//! It starts with the first observer, and ends when it has had none for a while.
//!
//! Invariant: while there are observers, the thread runs. It touches nothing that it watches once the
//! lookout has been dropped.

use super::{Key, Mutex, Observers, Patience, PerProcess, Sleeper, Thread, Wait, backend, lock};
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

pub(crate) struct Lookout<W: Watched>(Arc<Post<W>>);

struct Post<W: Watched> {
    watched: W,
    state: PerProcess<Mutex<State<W::Want>>>,
}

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

impl<W: Watched> Lookout<W> {
    pub(crate) fn new(watched: W) -> Self {
        Self(Arc::new(Post { watched, state: PerProcess::default() }))
    }

    #[cfg_attr(
        not(any(feature = "cuda", feature = "shm")),
        allow(dead_code, reason = "for streams")
    )]
    pub(crate) fn watched(&self) -> &W {
        &self.0.watched
    }

    /// As [`Source::observe`](super::Source::observe).
    pub(crate) fn observe(&self, key: Key, want: W::Want, waker: &Waker) -> bool {
        let (waker, mut state) = (waker.clone(), lock(self.0.state.get()));
        // Under the lock, so that the thread's mark is from before this look, or its look after it.
        if self.0.watched.is_met(&want) {
            return false;
        } else if !state.is_running {
            let post = Arc::clone(&self.0);
            if !backend::spawn("wavequeue-lookout", move || post.run()) {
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

impl<W: Watched> Drop for Lookout<W> {
    fn drop(&mut self) {
        let mut wait = None;
        loop {
            let mut state = lock(self.0.state.get());
            state.is_dropped = true;
            state.thread.iter().for_each(Thread::unpark);
            if !state.is_watching || super::has_failed() {
                return;
            }
            drop(state);
            self.0.watched.interrupt();
            wait.get_or_insert_with(Wait::for_calls_in_progress).pause();
        }
    }
}

impl<W: Watched> Post<W> {
    fn run(&self) {
        let start = || Wait::new(Patience::Unfailing, Duration::ZERO);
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
            let mark = self.watched.mark(least);
            let due = state.observers.take(|want| self.watched.is_met(want));
            state.is_watching = due.is_empty();
            drop(state);
            if due.is_empty() {
                self.watched.sleep(mark, &mut wait);
            } else {
                due.into_iter().for_each(Sleeper::wake);
                wait = start();
            }
        }
    }
}
