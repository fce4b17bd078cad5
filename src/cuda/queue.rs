//! The owners of queues between the threads of one GPU. `ring.hpp` has the protocol and the layout.
//!
//! The host ends a queue in two ways at once. It sets a request, which any waiting lane carries
//! out, and it launches a kernel that closes the queue, which runs unless the GPU is full.

use super::memory::DeviceMemory;
use super::{Error, Gpu, Kernel};
use crate::device::{
    self,
    queue::{END, HEAD, REQUEST, TAIL},
};
use crate::launch::{Args, Grid};
use crate::sync::{Patience, Wait};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

const CLOSE_REQUEST: usize = REQUEST;
const ABORT_REQUEST: usize = REQUEST + 4;

/// Set in the cursors and the end of a closed queue.
const CLOSED: u64 = 1 << 63;

struct Ring {
    memory: DeviceMemory,
    capacity: usize,
    handle: device::TryQueue,
    closer: Kernel,
}

impl Ring {
    fn new<T: Pod>(gpu: &Gpu, capacity: usize, closer: &str) -> Result<Self, Error> {
        let bytes = device::Queue::bytes::<T>(capacity)?;
        // Loaded now, because loading could wait for the very kernel that a close is to end.
        let closer = gpu.compile_once(include_str!("close.cu"))?.kernel(closer)?;
        let memory = DeviceMemory::zeroed(gpu, bytes)?;
        let handle = device::TryQueue::at::<T>(memory.address(), capacity).expect("it fits");
        Ok(Self { memory, capacity, handle, closer })
    }

    fn word(&self, offset: usize) -> Result<u64, Error> {
        let mut word = [0];
        self.memory.read(offset, &mut word).map(|()| word[0])
    }

    fn end(&self, request: usize) -> Result<(), Error> {
        self.memory.write(request, &[1u32])?;
        let mut args = Args::new();
        args.set(0, &self.handle.ring)?;
        // SAFETY: the kernel touches only this ring's counters.
        drop(unsafe { self.closer.launch(Grid::new([1], [1]).expect("one thread"), &args) }?);
        let mut wait = Wait::new(Patience::Forever, Duration::ZERO);
        while self.word(END)? == 0 && wait.verdict().is_ok() {
            wait.pause();
        }
        Ok(())
    }

    fn len(&self) -> Result<usize, Error> {
        let (head, tail, end) = (self.word(HEAD)?, self.word(TAIL)?, self.word(END)?);
        let last = if end == 0 { tail } else { end };
        Ok((last & !CLOSED).saturating_sub(head & !CLOSED).min(self.capacity as u64) as usize)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // Only a faulted GPU refuses, and nothing waits on that one.
        _ = self.memory.write(ABORT_REQUEST, &[1u32]);
    }
}

/// A blocking queue between the threads of one GPU. Dropping it aborts it.
///
/// Items stay in it between launches. A kernel whose item type has another size than `T` is refused
/// with `Status::wrong_item`.
pub struct Queue<T>(Ring, PhantomData<fn(T) -> T>);

/// Like [`Queue`], but a kernel's calls are refused where they would wait.
pub struct TryQueue<T>(Ring, PhantomData<fn(T) -> T>);

impl<T> Queue<T> {
    /// The argument for a parameter of type `wavequeue::Queue<T>`.
    #[must_use]
    pub fn handle(&self) -> device::Queue {
        self.0.handle.ring
    }
}

impl<T> TryQueue<T> {
    /// The argument for a parameter of type `wavequeue::TryQueue<T>`.
    #[must_use]
    pub fn handle(&self) -> device::TryQueue {
        self.0.handle
    }
}

macro_rules! owner {
    ($name:ident, $closer:literal) => {
        impl<T: Pod> $name<T> {
            /// An empty queue of `capacity` slots. A GPU's first queue compiles a small kernel, so
            /// like [`Gpu::compile`] it may wait for running ones.
            ///
            /// # Errors
            /// Unless `capacity` is a power of two from 128 to 2^30, and the GPU has room for it.
            pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self, Error> {
                Ring::new::<T>(gpu, capacity, $closer).map(|ring| Self(ring, PhantomData))
            }
        }

        impl<T> $name<T> {
            /// Refuses later pushes and ends every wait, even while kernels fill the GPU. Each
            /// accepted item can still be popped.
            pub fn close(&self) -> Result<(), Error> {
                self.0.end(CLOSE_REQUEST)
            }

            /// Like [`close`](Self::close), but items that are still in the queue may be lost.
            pub fn abort(&self) -> Result<(), Error> {
                self.0.end(ABORT_REQUEST)
            }

            /// The number of items. It is an estimate while a kernel uses the queue.
            pub fn len(&self) -> Result<usize, Error> {
                self.0.len()
            }

            /// Whether there are no items.
            pub fn is_empty(&self) -> Result<bool, Error> {
                Ok(self.len()? == 0)
            }

            /// The number of slots.
            #[must_use]
            pub fn capacity(&self) -> usize {
                self.0.capacity
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("capacity", &self.capacity())
                    .finish_non_exhaustive()
            }
        }
    };
}

owner!(Queue, "close_queue");
owner!(TryQueue, "close_try_queue");
