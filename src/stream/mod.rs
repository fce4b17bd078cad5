//! The host's ends of streams to and from a GPU.
//!
//! A stream is a stamped ring in pinned host memory. One host thread works its end while any
//! number of waves work the other, so the methods here take `&mut self`. A GPU cannot wake a
//! thread: a waiter spins for 50 µs, or as `set_spin` says, and then naps for up to 2 ms at a time.
//!
//! Streams are made by the `cuda` module, and opened from another process by the `shm` module.

mod consumer;
mod pace;
#[cfg(any(feature = "cuda", all(loom, feature = "loom")))]
mod producer;
mod relaxed;
mod select;
mod shape;
mod source;
mod wait;
mod watch;

pub use consumer::{Consumer, Iter};
#[cfg(any(feature = "cuda", all(loom, feature = "loom")))]
pub use producer::Producer;
pub use select::Select;
#[allow(unused_imports, reason = "each feature uses some")]
pub(crate) use shape::{Kind, Laps, ToDevice, ToHost};

use std::any::Any;
use std::sync::Arc;

/// Set in a stream's `end` word, once the number of items below it is final.
const CLOSED: u64 = 1 << 63;

/// Keeps an end's memory alive.
pub(crate) type Keep = Arc<dyn Any + Send + Sync>;
