//! The host's ends of streams to and from a GPU. They need no feature, and call no driver.
//!
//! A stream is a stamped ring in pinned host memory, with a few counters in device memory. One host
//! thread works its end while any number of waves work the other, so the methods here take
//! `&mut self`. A GPU cannot wake a thread: a waiter spins for 50 µs, or as `set_spin` says, and
//! then naps for up to 2 ms at a time.
//!
//! [`ToHost`] and [`ToDevice`] make a stream in memory that you have allocated. The `cuda` module
//! allocates it for you, and the `shm` module opens a stream from another process.
//!
//! This proxy starts a transfer for each command, and completes the command later:
//!
//! ```no_run
//! use std::time::Duration;
//! use wavequeue::stream::{Blocks, ToHost};
//! # fn alloc_pinned(_: usize) -> (*mut u8, u64) { unreachable!() }
//! # fn alloc_zeroed_on_device(_: usize) -> u64 { unreachable!() }
//! # fn launch(_: wavequeue::device::StreamProducer) {}
//! # fn start_transfers(_: &wavequeue::Batch<u64>, _: wavequeue::Position) {}
//! # fn finished_transfers() -> Option<wavequeue::Position> { None }
//! # fn has_transfers() -> bool { false }
//!
//! let layout = ToHost::<u64>::new(4096)?;
//! let (pinned, pinned_on_device) = alloc_pinned(layout.pinned_bytes());
//! let device = alloc_zeroed_on_device(layout.device_bytes());
//! // SAFETY: the blocks are this stream's alone, and are never freed.
//! let (handle, mut rx) = unsafe { layout.at(Blocks { pinned, pinned_on_device, device }, ()) }?;
//! launch(handle);
//!
//! while rx.ending().is_none() || has_transfers() {
//!     if let Ok(commands) = rx.read_pending_timeout(256, Duration::ZERO) {
//!         start_transfers(&commands, commands.position());
//!     }
//!     if let Some(position) = finished_transfers() {
//!         rx.complete(position)?;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrivals;
mod blocks;
mod consumer;
mod cursors;
mod last_call;
pub(crate) mod layout;
mod pace;
mod producer;
mod relaxed;
mod select;
mod source;
#[cfg(all(test, not(loom)))]
mod tests;
#[doc(hidden)]
pub mod untyped;
mod wait;
mod watch;

pub use blocks::Blocks;
pub use consumer::{Consumer, Iter};
pub use cursors::CompleteError;
pub use layout::{ToDevice, ToHost};
pub use producer::Producer;
pub use select::Select;
