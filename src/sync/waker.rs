//! Whom to wake: a thread or a task.

use super::{TUNED, Thread};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

pub(crate) enum AnyWaker {
    Thread(Thread),
    Task(Waker),
}

impl AnyWaker {
    pub(crate) fn this_thread() -> Self {
        Self::Thread(Thread::current())
    }

    pub(crate) fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            // The call that wakes has published its items, and must not unwind as if it had not.
            // The panic has been reported by now. A checker fails its model by one, though.
            Self::Task(waker) if TUNED => drop(catch_unwind(AssertUnwindSafe(|| waker.wake()))),
            Self::Task(waker) => waker.wake(),
        }
    }
}
