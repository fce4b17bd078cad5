//! Segments inside a loom model, whose processes are the model's threads.
//!
//! Each call of `producer` or `consumer` is a new process, which dies when its handles are dropped.
//! To have one die in the middle of its work, forget its guard first:
//!
//! ```ignore
//! loom::model(|| {
//!     let segment = wavequeue::shm::Segment::<u64>::anonymous(2).unwrap();
//!     let (doomed, survivor) = (segment.consumer().unwrap(), segment.consumer().unwrap());
//!     segment.producer().unwrap().push(7).unwrap();
//!
//!     std::mem::forget(doomed.read(1).unwrap());
//!     loom::thread::spawn(move || drop(doomed));
//!     assert_eq!(survivor.pop(), Ok(7));
//! });
//! ```
//!
//! The handles are the ones that ship. A model has no names and no files, and 63 processes at most.
#![allow(missing_docs, reason = "each method is documented on the real segment")]

#[allow(dead_code, reason = "a model makes no system call")]
mod error;

pub use error::Error;

use crate::message::{self, Frames, Word};
use crate::model::kernel::{Kernel, Options};
use crate::queue::{Access, Consumer, Producer};
use crate::ring::Side;
use bytemuck::Pod;
use std::fmt;
use std::sync::Arc;

pub struct Segment<T> {
    kernel: Arc<Kernel<T>>,
    options: Options,
}

impl<T: Pod + Send> Segment<T> {
    pub fn anonymous(capacity: usize) -> Result<Self, Error> {
        Ok(Self { kernel: Kernel::new(capacity, ())?, options: Options::QUEUE })
    }

    #[must_use]
    pub fn fail_when_deserted(mut self) -> Self {
        self.options.fails_when_deserted = true;
        self
    }

    /// # Safety
    /// Nothing, in a model.
    #[must_use]
    pub unsafe fn trust_peers(mut self) -> Self {
        self.options.access = Access::Trusted;
        self
    }

    pub fn producer(&self) -> Result<Producer<T>, Error> {
        Ok(self.kernel.join(Side::Producer, self.options).ok_or(Error::NoSeat)?.0)
    }

    pub fn consumer(&self) -> Result<Consumer<T>, Error> {
        Ok(self.kernel.join(Side::Consumer, self.options).ok_or(Error::NoSeat)?.1)
    }

    #[must_use]
    pub fn capacity(&self) -> usize {
        self.kernel.capacity()
    }
}

pub struct MessageSegment {
    ring: Segment<()>,
    frames: Frames,
}

impl MessageSegment {
    pub fn anonymous(bytes: usize) -> Result<Self, Error> {
        let (frames, array) = message::allocate(bytes)?;
        let options = Options { waves_hold_end: false, ..Options::QUEUE };
        Ok(Self {
            ring: Segment { kernel: Kernel::new(frames.capacity(), array)?, options },
            frames,
        })
    }

    #[must_use]
    pub fn fail_when_deserted(self) -> Self {
        Self { ring: self.ring.fail_when_deserted(), ..self }
    }

    /// # Safety
    /// Nothing, in a model.
    #[must_use]
    pub unsafe fn trust_peers(self) -> Self {
        // SAFETY: it asks for nothing.
        Self { ring: unsafe { self.ring.trust_peers() }, ..self }
    }

    pub fn producer(&self) -> Result<message::Producer, Error> {
        // SAFETY: the frames are this ring's, and it keeps their memory.
        Ok(unsafe { message::Producer::new(self.ring.producer()?, self.frames.clone()) })
    }

    pub fn consumer(&self) -> Result<message::Consumer, Error> {
        // SAFETY: as in `producer`.
        Ok(unsafe { message::Consumer::new(self.ring.consumer()?, self.frames.clone()) })
    }

    #[must_use]
    pub fn capacity(&self) -> usize {
        self.ring.capacity() * size_of::<Word>()
    }
}

impl<T> fmt::Debug for Segment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segment").finish_non_exhaustive()
    }
}

impl fmt::Debug for MessageSegment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageSegment").finish_non_exhaustive()
    }
}
