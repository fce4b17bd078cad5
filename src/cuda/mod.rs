//! Queues and streams on NVIDIA GPUs. The driver and NVRTC, of CUDA 12 or 13, are loaded at run
//! time. The crate does not depend on cudarc, so yours may have any version and features.
//!
//! The host owns each queue, and gives kernels a plain handle to it as an argument. Kernels are
//! CUDA C++ that includes `<wavequeue/wavequeue.hpp>`. [`docs/gpu.md`](../../../../docs/gpu.md) describes its calls.
//!
//! ```no_run
#![doc = include_str!("../../examples/squares.rs")]
//! ```

mod buffer;
mod builtin;
mod context;
mod driver;
mod error;
mod event;
mod gpu;
mod heap;
mod kernel;
mod library;
mod marker;
mod memory;
mod module;
mod nvrtc;
mod pinned;
mod pool;
mod queue;
mod reclaim;
mod ring;
mod stopwatch;
mod stream;

pub use buffer::Buffer;
pub use error::{Cause, Error};
pub use event::Event;
pub use gpu::Gpu;
pub use heap::Heap;
pub use kernel::Kernel;
pub use module::Module;
pub use pinned::Pinned;
pub use pool::Pool;
pub use queue::{Queue, TryQueue};
#[cfg(feature = "shm")]
pub use stream::stream_to_process;
pub use stream::{
    StreamConsumer, StreamProducer, relaxed_stream_to_host, stream_to_device, stream_to_host,
};
