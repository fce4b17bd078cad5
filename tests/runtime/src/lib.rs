//! The example's own proxy and software waves, on a transport that does everything as late as it may.
//!
//! Run with `cargo loom-runtime`.
#![cfg(all(test, loom))]
#![allow(dead_code, reason = "the models use a part of the runtime")]

#[path = "../../../examples/shmem_runtime/runtime/command.rs"]
mod command;
#[path = "../../../examples/shmem_runtime/runtime/job.rs"]
mod job;
#[path = "../../../examples/shmem_runtime/runtime/proxy.rs"]
mod proxy;
#[path = "../../../examples/shmem_runtime/runtime/software.rs"]
mod software;
#[path = "../../../examples/shmem_runtime/runtime/transport.rs"]
mod transport;

mod late;
mod models;
