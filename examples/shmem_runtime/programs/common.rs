//! What the programs share. `common.cu` has the same for their kernels.

#[cfg(feature = "cuda")]
use crate::runtime::{Error, Kernels, Runtime};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Device {
    /// In software, a thread each
    Cpu,
    /// On the first NVIDIA GPU, in a build with the feature cuda
    #[cfg(feature = "cuda")]
    Cuda,
}

/// SplitMix64's output function, as in `common.cu`. It stands in for random numbers, and for work.
pub fn mix(seed: u64) -> u64 {
    let z = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

#[cfg(feature = "cuda")]
pub fn compile<'r, 't, 'a>(
    runtime: &'r mut Runtime<'t, 'a>,
    source: &str,
) -> Result<Kernels<'r, 't, 'a>, Error> {
    Kernels::new(runtime, &[include_str!("common.cu"), source].concat())
}
