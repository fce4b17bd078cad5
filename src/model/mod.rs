//! What this crate's own loom models need beyond its API. It exists only under `--cfg loom`, and
//! is not promised to anyone.
#![allow(missing_docs)]

pub(crate) mod kernel;
mod segment;
mod stream;

pub use crate::sync::loom::clock::set_tick;
pub use crate::sync::loom::park::{Sleep, before_sleep, set_sleep};
pub use crate::sync::loom::schedule::{pause, poll, sleep_until};
pub use crate::sync::loom::search::{
    Report, Search, await_stillness, join_all, reset_clock, search, shared_states, spawn,
};
pub use crate::sync::loom::state::{Scope, checkpoint, observe};
pub use crate::sync::loom::views::{Note, Tracker, Words, touch_cell_at, word_at};
pub use crate::sync::loom::{AtomicU32, AtomicU64};
pub use segment::*;
pub use stream::*;
