//! A kernel that streams its results to the host while it runs.

use wavequeue::cuda::{self, Gpu};
use wavequeue::launch::{Args, Grid};

const SOURCE: &str = r#"
#include <wavequeue/wavequeue.hpp>

extern "C" __global__ void squares(wavequeue::StreamProducer<unsigned> out) {
  unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n % 3 == 0) out.push(wavequeue::Wave::active(), n * n);
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gpu = Gpu::new(0)?;
    let kernel = gpu.compile(SOURCE)?.kernel("squares")?;
    let (out, mut rx) = cuda::stream_to_host::<u32>(&gpu, 1024)?;

    let mut args = Args::new();
    args.set(0, &out.handle())?;
    // SAFETY: the kernel takes a stream of `u32`, and touches nothing else.
    let launch = unsafe { kernel.launch(Grid::new([64], [256])?, &args) }?;
    rx.close_after(&launch);

    let sum: u64 = rx.iter().map(u64::from).sum();
    assert_eq!(sum, (0..64 * 256).step_by(3).map(|n| n * n).sum());
    println!("the squares add up to {sum}, after {:?}", launch.wait()?);
    Ok(())
}
