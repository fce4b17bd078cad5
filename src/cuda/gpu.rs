//! One GPU, and the crate's launches on it.
//!
//! Invariant: what has been dropped is not released while one of those launches runs, because its
//! kernel may still use it. Each CUDA stream does one thing at a time, so that nothing queues behind
//! a persistent kernel.

use super::context::{Context, Current};
use super::driver::{CUstream, Doing, STREAM_NON_BLOCKING};
use super::error::Error;
use super::library::Code;
use super::marker::Marker;
use super::reclaim::{Kept, Resource};
use crate::sync::{Mutex, lock};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{fmt, mem};

/// An NVIDIA GPU, in the primary context that it shares with other CUDA libraries.
///
/// No call changes the thread's current context, or disturbs a graph that is being captured.
///
/// Dropping a buffer, queue, stream or module waits for no kernel. It is released at the first call
/// that finds none of this crate's launches running. The crate cannot see launches of your own, so
/// keep alive what those use. [`trim`](Self::trim) says what stays allocated.
#[derive(Clone)]
pub struct Gpu(Arc<Device>);

struct Device {
    ordinal: usize,
    context: Context,
    name: String,
    work: Mutex<Work>,
}

#[derive(Default)]
struct Work {
    /// The end of each launch, and the stream that it is on.
    running: Vec<(Arc<Marker>, CUstream)>,
    idle: Vec<CUstream>,
    dropped: Vec<Resource>,
    kept: Kept,
}

impl Gpu {
    /// Opens GPU number `ordinal`, counting from 0.
    ///
    /// # Errors
    /// If there is no such GPU, no driver, or one from before CUDA 12.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        static OPEN: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu.clone());
        }
        let context = Context::open(ordinal)?;
        let device = Device { ordinal, context, name: context.name()?, work: Mutex::default() };
        Ok(open.entry(ordinal).or_insert(Self(Arc::new(device))).clone())
    }

    /// The product's name, such as "NVIDIA H100 80GB HBM3".
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Frees the pinned memory of dropped streams, and unloads dropped modules. **The driver makes
    /// this wait for every kernel on the GPU**, which is why a drop keeps them. It does nothing
    /// while one of this crate's launches runs.
    ///
    /// New streams use kept memory again. A drop trims by itself only if over 64 things, or over
    /// 256 MiB, would be kept.
    pub fn trim(&self) -> Result<(), Error> {
        let (cuda, mut work) = (self.context().enter()?, lock(&self.0.work));
        work.tidy(&cuda);
        if work.running.is_empty() {
            work.kept.trim(&cuda);
        }
        Ok(())
    }

    pub(super) fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    pub(super) fn context(&self) -> Context {
        self.0.context
    }

    /// Runs a copy or a fill beside any kernels, and waits for it.
    pub(super) fn transfer(
        &self,
        enqueue: impl FnOnce(&Current, CUstream) -> Result<(), Code>,
    ) -> Result<(), Error> {
        let cuda = self.context().enter()?;
        let stream = lock(&self.0.work).stream(&cuda)?;
        // SAFETY: streams are never destroyed.
        let done =
            enqueue(&cuda, stream).and_then(|()| unsafe { cuda.cuStreamSynchronize(stream) });
        lock(&self.0.work).idle.push(stream);
        done.doing("copy to or from the GPU")
    }

    /// Starts a launch beside any others. It counts as running until `end` is reached.
    pub(super) fn start(
        &self,
        end: &Arc<Marker>,
        enqueue: impl FnOnce(&Current, CUstream) -> Result<(), Code>,
    ) -> Result<(), Error> {
        let (cuda, mut work) = (self.context().enter()?, lock(&self.0.work));
        work.tidy(&cuda);
        let stream = work.stream(&cuda)?;
        // SAFETY: the event and the stream are alive.
        let started =
            enqueue(&cuda, stream).and_then(|()| unsafe { cuda.cuEventRecord(end.raw, stream) });
        work.running.push((Arc::clone(end), stream));
        started.doing("launch the kernel")
    }

    /// Releases all that has been dropped, unless a launch is running.
    pub(super) fn tidy(&self) {
        if let Ok(cuda) = self.context().enter() {
            lock(&self.0.work).tidy(&cuda);
        }
    }

    /// A dropped stream's block of pinned memory, if one is `bytes` long.
    pub(super) fn take_pinned(&self, bytes: usize) -> Option<NonNull<[u8]>> {
        self.tidy();
        lock(&self.0.work).kept.take_pinned(bytes)
    }
}

impl Work {
    fn stream(&mut self, cuda: &Current) -> Result<CUstream, Error> {
        if let Some(stream) = self.idle.pop() {
            return Ok(stream);
        }
        let mut stream = CUstream::default();
        // SAFETY: the call only fills in its result.
        unsafe { cuda.cuStreamCreate(&mut stream, STREAM_NON_BLOCKING) }
            .doing("create a CUDA stream")?;
        Ok(stream)
    }

    fn tidy(&mut self, cuda: &Current) {
        let ended = self.running.extract_if(.., |(end, _)| end.is_reached() != Ok(false));
        self.idle.extend(ended.map(|(_, stream)| stream));
        if self.running.is_empty()
            && !self.dropped.is_empty()
            && let Ok(stream) = self.stream(cuda)
        {
            // SAFETY: their owners are gone, no launch is running, and the stream is idle.
            unsafe { self.kept.release(cuda, stream, mem::take(&mut self.dropped)) };
            self.idle.push(stream);
        }
    }
}

/// Hands a resource back to its GPU when dropped.
pub(super) struct Owned {
    pub(super) gpu: Gpu,
    resource: Option<Resource>,
}

impl Owned {
    /// `None` stands for something that the caller frees.
    pub(super) fn new(gpu: &Gpu, resource: Option<Resource>) -> Self {
        Self { gpu: gpu.clone(), resource }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        lock(&self.gpu.0.work).dropped.extend(self.resource.take());
        self.gpu.tidy();
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.name()).finish()
    }
}
