//! Grids, kernel arguments, and launches in software.
//!
//! A [`Grid`] and its [`Args`] mean the same to [`Cpu::launch`] and to a launch on a GPU. In
//! software a kernel is an async closure that runs once for each [`Wave`]:
//!
//! ```
//! use wavequeue::launch::{Args, Cpu, Grid};
//!
//! let mut args = Args::new();
//! args.set_local(0, size_of::<u32>())?;
//! let (tx, rx) = wavequeue::bounded(2);
//!
//! // Each workgroup adds up its threads' ids, and its first wave reports the sum.
//! let event = Cpu::default().launch(Grid::new([10], [100])?, &args, async move |wave| {
//!     let sum = &wave.local::<u32>(0)[0];
//!     for lane in wave.mask().lanes() {
//!         sum.set(sum.get() + wave.global_id(lane)[0]);
//!     }
//!     wave.barrier().await;
//!     if wave.index() == 0 {
//!         tx.push(sum.get()).unwrap();
//!     }
//! })?;
//! assert_eq!(rx.iter().sum::<u32>(), (0..1000).sum());
//! event.wait().unwrap();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The model checkers have no worker threads, so they get only the arguments and the grid.
#![cfg_attr(any(all(loom, feature = "loom"), wavequeue_shuttle), allow(dead_code, unused_imports))]

mod args;
mod buffer;
mod grid;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
mod host_buffer;
mod params;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
mod software;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
mod state;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
mod wave;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
mod worker;

pub use args::{ArgError, Args};
pub use buffer::{Access, BufferArg};
pub use grid::Grid;
#[cfg(feature = "cuda")]
pub(crate) use params::Params;

#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
pub use {
    host_buffer::{Buffer, View},
    software::{Cpu, Event, LaunchError},
    wave::Wave,
};
