//! An array in device memory.

use super::memory::DeviceMemory;
use super::{error::Error, gpu::Gpu};
use crate::CapacityError;
use crate::launch::BufferArg;
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// An array in a GPU's memory. Pass it with [`Args::set_buffer`](crate::launch::Args::set_buffer),
/// and the kernel receives a pointer.
///
/// Its copies wait for no kernel: wait for the launch's [`Event`](super::Event) first.
pub struct Buffer<T> {
    memory: Arc<DeviceMemory>,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` items of zero bytes.
    ///
    /// # Errors
    /// If the GPU has no room for them.
    pub fn zeroed(gpu: &Gpu, len: usize) -> Result<Self, Error> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(CapacityError::TooLarge(len))?;
        Ok(Self { memory: Arc::new(DeviceMemory::zeroed(gpu, bytes)?), len, items: PhantomData })
    }

    /// A copy of `items`.
    ///
    /// # Errors
    /// If the GPU has no room for them.
    pub fn from_slice(gpu: &Gpu, items: &[T]) -> Result<Self, Error> {
        let buffer = Self::zeroed(gpu, items.len())?;
        buffer.write(items)?;
        Ok(buffer)
    }

    /// Copies `items` over the front of the buffer.
    ///
    /// # Panics
    /// If there are more than it holds.
    pub fn write(&self, items: &[T]) -> Result<(), Error> {
        self.memory.write(0, items)
    }

    /// Sets every byte.
    pub fn fill(&self, byte: u8) -> Result<(), Error> {
        self.memory.fill(byte)
    }

    /// Copies the items to the host.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut items = vec![T::zeroed(); self.len];
        self.memory.read(0, &mut items)?;
        Ok(items)
    }
}

impl<T> Buffer<T> {
    /// The number of items.
    #[must_use]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device address of the first item.
    #[must_use]
    pub fn address(&self) -> u64 {
        self.memory.address()
    }
}

impl<T> From<&Buffer<T>> for BufferArg {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::new(buffer.address(), buffer.memory.bytes(), buffer.memory.clone())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).finish_non_exhaustive()
    }
}
