//! Queues and streams on NVIDIA GPUs. The driver and NVRTC are loaded at run time.
//!
//! The host owns each queue, and gives kernels a plain handle to it as an argument. Kernels are
//! CUDA C++ that includes `<wavequeue/wavequeue.hpp>`.

mod buffer;
mod compile;
mod error;
mod event;
mod gpu;
mod heap;
mod kernel;
mod memory;
mod pool;
mod queue;
mod stream;

pub use buffer::Buffer;
pub use error::Error;
pub use event::Event;
pub use gpu::Gpu;
pub use heap::Heap;
pub use kernel::{Kernel, Module};
pub use pool::Pool;
pub use queue::{Queue, TryQueue};
#[cfg(feature = "shm")]
pub use stream::stream_to_process;
pub use stream::{StreamConsumer, StreamProducer, stream_to_device, stream_to_host};
