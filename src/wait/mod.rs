//! Waiting, for threads, futures and processes alike.
//!
//! A call that cannot go ahead takes a ticket and joins the *line* of its end. From then on it runs
//! one loop: attempt, ask to be woken, sleep. `line` has that loop, and the code that serves and wakes
//! the waiters. Only the sleep differs: a thread parks (`thread`), a future returns `Pending` (`task`),
//! and the first thread at a segment sleeps on a futex (`crate::peers`).
//!
//! A *newcomer* is a call that has no ticket. There is one rule for passing, in `gate`: newcomers stay
//! out while the line has a waiter that is ticketed, a wave that is short of slots, or a thread that
//! is overdue.
//!
//! Invariant: wakers are user code. They are called, cloned and dropped only while the calling thread
//! has no line locked, and no end but that of a guard which its user holds.

mod core;
mod gate;
mod line;
mod list;
mod notifier;
mod source;
mod spin;
mod task;
mod thread;
mod waker;

pub(crate) use self::core::{Core, Waiting};
pub(crate) use gate::{Gate, Lines, Order};
pub(crate) use line::{Caller, Effects, Line, Watcher};
pub(crate) use list::Turn;
pub(crate) use notifier::{Notifier, Watched};
pub use source::{AsConsumer, AsProducer};
pub(crate) use source::{Look, Observer, Snapshot, Source};
#[cfg(feature = "stream")]
pub(crate) use task::Subscriber;
pub(crate) use task::{Streak, yield_now};
pub(crate) use thread::{Grace, WaitOptions};
pub(crate) use waker::{AnyWaker, Wakeups};
