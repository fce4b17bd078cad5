//! Queues and streams on NVIDIA GPUs. The driver and NVRTC, of CUDA 12 or 13, are loaded at run
//! time. The crate does not depend on cudarc, so yours may have any version and features.
//!
//! The host owns each queue, and gives kernels a plain handle to it as an argument. Kernels are
//! CUDA C++ that includes `<wavequeue/wavequeue.hpp>`. [`docs/gpu.md`](../../../../docs/gpu.md) describes its calls.
//!
//! ```no_run
//! use wavequeue::cuda::{self, Gpu};
//! use wavequeue::launch::{Args, Grid};
//!
//! const SOURCE: &str = r#"
//! #include <wavequeue/wavequeue.hpp>
//!
//! extern "C" __global__ void squares(wavequeue::StreamProducer<unsigned> out) {
//!   unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
//!   if (n % 3 == 0) out.push(wavequeue::Wave::active(), n * n);
//! }"#;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let gpu = Gpu::new(0)?;
//!     let kernel = gpu.compile(SOURCE)?.kernel("squares")?;
//!     let (out, mut rx) = cuda::stream_to_host::<u32>(&gpu, 1024)?;
//!
//!     let mut args = Args::new();
//!     args.set(0, &out.handle())?;
//!     // SAFETY: the kernel takes a stream of `u32`, and touches nothing else.
//!     let launch = unsafe { kernel.launch(Grid::new([64], [256])?, &args) }?;
//!     rx.close_after(&launch);
//!
//!     let sum: u64 = rx.iter().map(u64::from).sum();
//!     assert_eq!(sum, (0..64 * 256).step_by(3).map(|n| n * n).sum());
//!     println!("the squares add up to {sum}, after {:?}", launch.wait()?);
//!     Ok(())
//! }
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
