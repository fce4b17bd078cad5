//! Waves in software: ballot, rank, election and broadcast.
//!
//! A wave is up to 64 lanes, and a [`Mask`] says which are active. There are two forms:
//!
//! - **One thread drives the wave**, with a mask and a slice of lane values. This is the fast form:
//!   see [`Mask::ballot`] and [`Producer::push_wave`](crate::Producer::push_wave).
//! - **One thread for each lane**, with a real ballot, election and broadcast through a cell that
//!   the wave shares. See [`Workgroup`] and [`Lane`].

mod cell;
mod lane;
mod mask;
mod vector;
mod width;

pub(crate) use cell::Operation;
pub use lane::{Lane, Workgroup};
pub use mask::Mask;
pub(crate) use width::check_threads;
pub use width::{MAX_THREADS, ShapeError, Width};
