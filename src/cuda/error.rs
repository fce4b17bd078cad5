//! Why a call on a GPU failed.

use crate::launch::ArgError;
use crate::{CapacityError, HeapError, Refusal};
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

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
    /// The call would lose items, because one of this crate's launches was given the handle and still runs.
    #[error("a running kernel uses it: wait for that launch first")]
    InUse,
    /// The GPU runs no more kernels at once, so this one could wait for ever behind the others.
    #[error("{0} launches are running, and the GPU runs no more at once")]
    TooManyLaunches(usize),
    /// A handle was made for items of another size.
    #[error("the handle is for items of {expected} bytes, not {size}")]
    WrongItem {
        /// The size that the handle records.
        expected: usize,
        /// The size of the caller's type.
        size: usize,
    },
    /// A stream's segment could not be joined. The source is the `shm::Error` that says why.
    #[error("cannot push into the segment: {0}")]
    Segment(#[source] Cause),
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

/// The source of an [`Error`], shared so that the error can be cloned. Two are equal if their messages are.
#[derive(Clone, Debug)]
pub struct Cause(pub(super) Arc<dyn std::error::Error + Send + Sync>);

impl Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Cause {}
// It is never changed.
impl UnwindSafe for Cause {}
impl RefUnwindSafe for Cause {}

impl Error {
    /// Fails unless a handle's `laps` are those of items of `T`.
    pub(super) fn check_item<T>([_, item_bytes]: [u32; 2]) -> Result<(), Self> {
        let (expected, size) = (item_bytes as usize, size_of::<T>());
        if expected == size { Ok(()) } else { Err(Self::WrongItem { expected, size }) }
    }
}
