//! The back end for loom. It adds three things that loom lacks, and that the models need:
//!
//! - **Every schedule.** Loom misses some orders of a load and a later write: see `atomic`.
//! - **Waiting that ends.** Two threads that spin never finish under loom, so sleeping and polling
//!   both block: see `wait`, `park` and `futex`.
//! - **Raw memory.** Loom's atomics cannot overlay it, so views keep theirs on the side: see `views`.

#![allow(missing_docs, reason = "the public items copy std's, and only our own models see them")]

mod atomic;
pub(crate) mod futex;
pub(crate) mod mode;
mod mutex;
pub(crate) mod park;
pub(crate) mod views;
pub(crate) mod wait;
mod word;

pub(crate) use super::clock::now;
pub use atomic::AtomicU32;
pub(crate) use atomic::guess;
pub(super) use loom::thread_local;
pub(crate) use mutex::{Mutex, MutexGuard, lock};
pub(crate) use park::Thread;
pub(super) use park::{nap, park, spawn};
pub(crate) use std::thread::panicking as has_failed;
pub(crate) use views::{Note, Tracker, Words};
pub use word::AtomicU64;

pub(crate) const TUNED: bool = false;
