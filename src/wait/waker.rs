//! Whom to wake, and waking them so that their code cannot harm the caller.

use crate::sync::{Call, TUNED, Thread};
use arrayvec::ArrayVec;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

/// The most waiters that one turn at a line's lock wakes. The checkers get a number that their models
/// can reach.
const BATCH: usize = if TUNED { 32 } else { 2 };

pub(crate) enum AnyWaker {
    Thread(Thread),
    Task(Waker),
}

impl AnyWaker {
    /// It never unwinds: the caller has published its items, and must not drop them as if it had not.
    /// A waker's panic has been reported by then. A checker fails its model by one, though.
    pub(crate) fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            Self::Task(waker) if TUNED => {
                if let Err(payload) = catch_unwind(AssertUnwindSafe(|| waker.wake())) {
                    // Its drop may panic too.
                    std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
                }
            }
            Self::Task(waker) => {
                waker.wake();
                Call::has_woken();
            }
        }
    }
}

/// Wakers that were collected under a lock, to be woken after it.
#[derive(Default)]
pub(crate) struct Wakeups(ArrayVec<AnyWaker, BATCH>);

impl Wakeups {
    pub(crate) fn extend(&mut self, waker: Option<AnyWaker>) {
        self.0.extend(waker);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.is_full()
    }

    /// Wakes them, and returns whether there was no room for more.
    pub(super) fn wake(&mut self) -> bool {
        let was_full = self.is_full();
        self.0.drain(..).for_each(AnyWaker::wake);
        was_full
    }
}

impl Hash for Wakeups {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for waker in &self.0 {
            match waker {
                AnyWaker::Thread(thread) => Some(thread),
                AnyWaker::Task(_) => None,
            }
            .hash(hasher);
        }
    }
}
