//! Why a call on a GPU failed.

use crate::launch::ArgError;
use crate::{CapacityError, HeapError, Refusal};

/// Why a call on a GPU failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The NVIDIA driver is not installed.
    #[error("cannot load the NVIDIA driver's library, libcuda")]
    NoDriver,
    /// CUDA's run-time compiler is not installed.
    #[error("cannot load NVRTC: put the libnvrtc of CUDA 12 or 13 on the library path")]
    NoNvrtc,
    /// The driver, NVRTC or the GPU is too old, or they do not suit each other. The text says which.
    #[error("{0}")]
    Version(String),
    /// The driver has no GPU with this number.
    #[error("there is no GPU number {0}")]
    NoGpu(usize),
    /// The source does not compile. This is the compiler's log.
    #[error("the kernel does not compile:\n{0}")]
    Compile(String),
    /// The module has no kernel of this name.
    #[error("the module has no extern \"C\" kernel named `{0}`")]
    NoKernel(String),
    /// The arguments do not suit the kernel.
    #[error(transparent)]
    Arg(#[from] ArgError),
    /// There are more arguments than the kernel has parameters.
    #[error("the kernel has no parameter for argument {0}")]
    ExtraArg(usize),
    /// A size that a buffer, queue or stream cannot have.
    #[error(transparent)]
    Capacity(#[from] CapacityError),
    /// A heap refused a call from the host.
    #[error(transparent)]
    Heap(#[from] HeapError),
    /// A pool refused a buffer, or a queue its seed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A stream's segment could not be joined, for this reason.
    #[error("cannot push into the segment: {0}")]
    Segment(String),
    /// The driver refused a call, or a kernel faulted.
    #[error("cannot {action}: {message} (CUDA error {code})")]
    Driver {
        /// What was being done.
        action: &'static str,
        /// The driver's `CUresult`.
        code: u32,
        /// The driver's words for it.
        message: String,
    },
}
