//! Buffers as arguments, whichever memory they are in.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// What a kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It only reads.
    Read,
    /// It only writes.
    Write,
    /// It does both.
    ReadWrite,
}

/// A buffer in host or device memory, as [`Args`](super::Args) holds it. It is made from a
/// reference to the buffer, and keeps the memory alive.
#[derive(Clone)]
pub struct BufferArg {
    address: u64,
    bytes: usize,
    on_host: bool,
    /// Keeps the memory alive. A launch recognises its own kind of buffer by this value's type.
    owner: Arc<dyn Any + Send + Sync>,
}

impl BufferArg {
    /// A buffer in device memory.
    pub(crate) fn new(address: u64, bytes: usize, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self { address, bytes, on_host: false, owner }
    }

    pub(super) fn on_host(address: u64, bytes: usize, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self { on_host: true, ..Self::new(address, bytes, owner) }
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.on_host
    }

    /// The address that the kernel receives.
    #[must_use]
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The buffer's size.
    #[must_use]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The owner of the memory, if it is an `O`.
    pub(crate) fn owner<O: Any>(&self) -> Option<&O> {
        self.owner.downcast_ref()
    }
}

impl fmt::Debug for BufferArg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BufferArg({} bytes at {:#x})", self.bytes, self.address)
    }
}
