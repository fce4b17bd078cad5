//! What this crate's own loom models need beyond its API. It exists only under `--cfg loom`, and
//! is not promised to anyone.
#![allow(missing_docs)]

pub(crate) mod kernel;
mod segment;
mod stream;

pub use crate::sync::loom::clock::set_tick;
pub use crate::sync::loom::digest::Digest;
pub use crate::sync::loom::park::{Sleep, before_sleep, hold_timeouts, set_sleep};
pub use crate::sync::loom::schedule::{pause, poll, sleep_until};
pub use crate::sync::loom::search::{
    Report, Search, await_stillness, holds_a_mutex, join_all, reset_clock, search, shared_states,
    spawn,
};
pub use crate::sync::loom::state::{Scope, checkpoint, observe};
pub use crate::sync::loom::views::{Note, Tracker, Word, Words, touch_cell_at, word_at};
pub use crate::sync::loom::{AtomicU32, AtomicU64};
pub use segment::*;
pub use stream::*;

/// Whether this thread has locked an end of the queue, and not yet released it.
pub fn holds_an_end<T>(producer: &crate::Producer<T>) -> bool {
    let holder = u64::from(crate::ring::Holder::MAX.0);
    let word = |side| producer.0.core.ring.word(side).atomic;
    crate::ring::Side::BOTH.into_iter().any(|side| word(side).bits_set_by_me() & holder != 0)
}
