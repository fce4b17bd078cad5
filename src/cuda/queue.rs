//! The owners of queues between the threads of one GPU.

use super::error::Error;
use super::gpu::Gpu;
use super::ring::{Request, Ring};
use crate::device;
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;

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
    ($name:ident, $closer:literal, $ring_of:expr) => {
        impl<T: Pod> $name<T> {
            /// An empty queue of `capacity` slots. A GPU's first queue or heap loads a few
            /// small kernels, and so waits for running ones.
            ///
            /// # Errors
            /// Unless `capacity` is a power of two from 128 to 2^30, and the GPU has room for it.
            pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self, Error> {
                Ring::new::<T>(gpu, capacity, $closer).map(|ring| Self(ring, PhantomData))
            }

            /// The host's calls on a queue in memory of your own, as `handle` describes it. It loads
            /// kernels as [`new`](Self::new) does. Dropping it leaves the queue as it is.
            ///
            /// # Errors
            /// If the handle was made for items of another size.
            ///
            /// # Safety
            /// The handle is from `at`, and its memory has been zeroed. That stays allocated on this
            /// GPU until the result is dropped. No launch of your own uses the queue during a `seed`
            /// or a `reset`.
            pub unsafe fn from_handle(gpu: &Gpu, handle: device::$name) -> Result<Self, Error> {
                // SAFETY: promised by the caller.
                let ring = unsafe { Ring::borrowed::<T>(gpu, $ring_of(handle), $closer) }?;
                Ok(Self(ring, PhantomData))
            }

            /// Pushes all of `items` from the host, or none.
            ///
            /// # Errors
            /// [`Error::Refused`] if the queue is closed, or they do not fit. [`Error::InUse`] if a
            /// launch that was given the queue is still running after a second.
            pub fn seed(&mut self, items: &[T]) -> Result<(), Error> {
                self.0.seed(items)
            }
        }

        impl<T> $name<T> {
            /// Refuses later pushes and ends every wait, even while kernels fill the GPU. Each
            /// accepted item can still be popped.
            pub fn close(&self) -> Result<(), Error> {
                self.0.end(Request::Close)
            }

            /// Like [`close`](Self::close), but items that are still in the queue may be lost.
            pub fn abort(&self) -> Result<(), Error> {
                self.0.end(Request::Abort)
            }

            /// Makes the queue empty and open again. Its handle stays the same, and positions start
            /// over. While a launch uses the queue, it is refused as [`seed`](Self::seed) is.
            pub fn reset(&mut self) -> Result<(), Error> {
                self.0.reset()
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
                self.0.laps.capacity()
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

owner!(Queue, "close_queue", |handle: device::Queue| handle);
owner!(TryQueue, "close_try_queue", |handle: device::TryQueue| handle.ring);
