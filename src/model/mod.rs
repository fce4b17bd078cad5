//! What this crate's own loom models need beyond its API. It exists only under `--cfg loom`, and
//! is not promised to anyone.
#![allow(missing_docs)]

pub(crate) mod kernel;
mod segment;
mod stream;

pub use crate::sync::loom::mode::{Sleep, set_alone, set_sleep, set_tick};
pub use crate::sync::loom::park::before_sleep;
pub use crate::sync::loom::views::{Tracker, Words, touch_cell_at, word_at};
pub use crate::sync::loom::wait::poll;
pub use crate::sync::loom::{AtomicU32, AtomicU64};
pub use segment::*;
pub use stream::*;
