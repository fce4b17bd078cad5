//! The loom models of the Rust code. Run them with `cargo loom`; see docs/verification.md.
#![cfg(loom)]

mod drafts;
mod generated;
mod harness;
mod heap;
mod lanes;
mod lock;
mod messages;
mod order;
mod processes;
mod queue;
mod search;
mod task;
mod tasks;
