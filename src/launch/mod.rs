//! Grids and kernel arguments.
#![allow(dead_code)]

mod args;
mod buffer;
mod grid;
mod params;

pub use args::{ArgError, Args};
pub use buffer::{Access, BufferArg};
pub use grid::Grid;
#[allow(unused_imports)]
pub(crate) use params::Params;
