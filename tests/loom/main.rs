//! The loom models of the Rust code. Run them with `cargo loom`; see docs/verification.md.
#![cfg(loom)]

mod facade;
mod harness;
mod lanes;
mod lock;
mod processes;
mod queue;
