//! The loom models of the C++ header. Run them with `cargo loom-header`; see docs/verification.md.
#![cfg(all(test, loom))]

mod calls;
#[allow(dead_code, reason = "it is shared with the models of the Rust code")]
#[path = "../../loom/harness.rs"]
mod harness;
mod heap;
mod host_consumer;
mod host_producer;
mod in_place;
mod lanes;
mod peers;
mod platform;
mod pool;
mod queue;
mod scopes;
mod scopes_checks;
mod stream;
mod stream_block;
mod stream_pending;
mod stream_relaxed;
mod stream_to_device;
mod stream_waits;
mod tickets;
mod try_queue;
