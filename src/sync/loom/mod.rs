//! The back end for loom. It adds three things that loom lacks, and that the models need:
//!
//! - **Every schedule.** Loom misses some orders of a load and a later write: see `atomic`.
//! - **Waiting that ends.** Two threads that spin never finish under loom, so sleeping and polling
//!   both block until the word they wait on is written: see `wait`.
//! - **Raw memory.** Loom's atomics cannot overlay it, so views keep theirs on the side: see `views`.

#![allow(missing_docs, reason = "the public items copy std's, and only our own models see them")]

mod atomic;
pub(crate) mod mode;
mod monitor;
pub(crate) mod views;
pub(crate) mod wait;

pub use atomic::{AtomicU32, AtomicU64};
pub(crate) use loom::sync::Arc;
pub(crate) use monitor::Monitor;
pub(crate) use views::{Guarded, Tracker, Words};
pub(crate) use wait::poll;
pub(super) use wait::{park, unpark};

pub(crate) const TUNED: bool = false;
