//! wavequeue's queues between processes, as a C library. `include/wavequeue.h` is generated from these
//! files, so the comments on exported items are written for C.
//!
//! Invariant: every exported function that can fail runs inside [`error::guard`], so it returns a status
//! and never unwinds.

#![allow(clippy::missing_safety_doc, reason = "the header states the one contract for pointers")]

#[cfg(not(panic = "unwind"))]
compile_error!("the C API turns a panic into a status, which needs `panic = \"unwind\"`");

// The header has them in this order.
mod status;

mod cancellation;

mod error;

mod arguments;

mod segment;

mod ends;

mod items;

mod messages;

mod handling;

#[cfg(test)]
mod tests;
