//! One GPU, and the crate's launches on it.
//!
//! Invariant: what has been dropped is not released while one of those launches runs, because its
//! kernel may still use it. Each CUDA stream does one thing at a time, so that nothing queues behind
//! a persistent kernel.

use super::context::{Context, Current};
use super::driver::{CUstream, Doing, STREAM_NON_BLOCKING};
use super::error::Error;
use super::event::Event;
use super::library::Code;
use super::marker::Marker;
use super::reclaim::{Kept, Resource};
use super::stopwatch;
use parking_lot::{Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

/// The most launches that may run at once. A GPU runs 128 kernels, and the rest are for the crate's own.
const MOST_LAUNCHES: usize = 120;
/// A CUDA stream for each of those, and some for the crate's own kernels and copies.
const STREAMS: usize = MOST_LAUNCHES + 16;
/// How long a call waits for launches that are in its way to end, before it is refused.
const PATIENCE: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_micros(50);

/// Whose kernel a launch runs. The crate's own wait for nothing, so they need no limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    User,
    Crate,
}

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
    /// Held to start a launch, or to keep launches from starting. It is taken before `work`.
    gate: Mutex<()>,
}

// No code of the caller's runs under its locks.
impl RefUnwindSafe for Device {}

struct Running {
    end: Arc<Marker>,
    stream: CUstream,
    /// The aligned words of its arguments, which include the addresses in its handles.
    words: Vec<u64>,
}

#[derive(Default)]
struct Work {
    running: Vec<Running>,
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
        let mut open = OPEN.lock();
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu.clone());
        }
        let context = Context::open(ordinal)?;
        let (work, gate) = Default::default();
        let device = Device { ordinal, context, name: context.name()?, work, gate };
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
        let (cuda, mut work) = (self.context().enter()?, self.0.work.lock());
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

    /// Makes all the CUDA streams that launches will need. Now and then the driver waits for running kernels
    /// to make one, so this is for a call that waits for those anyway.
    pub(super) fn reserve_streams(&self, cuda: &Current) -> Result<(), Error> {
        let work = self.0.work.lock();
        let missing = STREAMS.saturating_sub(work.idle.len() + work.running.len());
        drop(work);
        let streams = (0..missing).map(|_| new_stream(cuda)).collect::<Result<Vec<_>, _>>()?;
        self.0.work.lock().idle.extend(streams);
        Ok(())
    }

    /// Runs a copy or a fill beside any kernels, and waits for it.
    pub(super) fn transfer(
        &self,
        enqueue: impl FnOnce(&Current, CUstream) -> Result<(), Code>,
    ) -> Result<(), Error> {
        let cuda = self.context().enter()?;
        let stream = self.0.work.lock().stream(&cuda)?;
        // SAFETY: streams are never destroyed.
        let done =
            enqueue(&cuda, stream).and_then(|()| unsafe { cuda.cuStreamSynchronize(stream) });
        self.0.work.lock().idle.push(stream);
        done.doing("copy to or from the GPU")
    }

    /// Starts a launch beside any others, on a CUDA stream of its own. `words` are those of its arguments.
    pub(super) fn start(
        &self,
        author: Author,
        words: Vec<u64>,
        enqueue: impl FnOnce(&Current, CUstream) -> Result<(), Code>,
    ) -> Result<Event, Error> {
        let _gate = self
            .gate_once(|running| author == Author::Crate || running.len() < MOST_LAUNCHES)
            .ok_or(Error::TooManyLaunches(MOST_LAUNCHES))?;
        let (cuda, mut work) = (self.context().enter()?, self.0.work.lock());
        let (stream, end) = (work.stream(&cuda)?, Arc::new(Marker::new(self.context())?));
        // SAFETY: the event and the stream are alive.
        let started =
            enqueue(&cuda, stream).and_then(|()| unsafe { cuda.cuEventRecord(end.raw, stream) });
        work.running.push(Running { end: Arc::clone(&end), stream, words });
        started.doing("launch the kernel")?;
        stopwatch::watch(&end);
        Ok(Event { gpu: self.clone(), end })
    }

    /// Keeps launches from starting until the result is dropped, once none runs that was given one of `addresses`.
    pub(super) fn exclude_launches(&self, addresses: Range<u64>) -> Result<impl Sized, Error> {
        let uses = |launch: &Running| launch.words.iter().any(|word| addresses.contains(word));
        self.gate_once(|running| !running.iter().any(uses)).ok_or(Error::InUse)
    }

    /// Takes the gate once the running launches are `suitable`, unless that takes too long.
    fn gate_once(&self, suitable: impl Fn(&[Running]) -> bool) -> Option<MutexGuard<'_, ()>> {
        let start = Instant::now();
        loop {
            let gate = self.0.gate.lock();
            self.tidy();
            if suitable(&self.0.work.lock().running) {
                return Some(gate);
            } else if start.elapsed() > PATIENCE {
                return None;
            }
            drop(gate);
            thread::sleep(NAP);
        }
    }

    /// Releases all that has been dropped, unless a launch is running.
    pub(super) fn tidy(&self) {
        if let Ok(cuda) = self.context().enter() {
            self.0.work.lock().tidy(&cuda);
        }
    }

    /// A dropped stream's block of pinned memory, if one is `bytes` long.
    pub(super) fn take_pinned(&self, bytes: usize) -> Option<NonNull<[u8]>> {
        self.tidy();
        self.0.work.lock().kept.take_pinned(bytes)
    }
}

fn new_stream(cuda: &Current) -> Result<CUstream, Error> {
    let mut stream = CUstream::default();
    // SAFETY: the call only fills in its result.
    unsafe { cuda.cuStreamCreate(&mut stream, STREAM_NON_BLOCKING) }
        .doing("create a CUDA stream")?;
    Ok(stream)
}

impl Work {
    fn stream(&mut self, cuda: &Current) -> Result<CUstream, Error> {
        self.idle.pop().map_or_else(|| new_stream(cuda), Ok)
    }

    fn tidy(&mut self, cuda: &Current) {
        let ended = self.running.extract_if(.., |launch| launch.end.ending().is_some());
        self.idle.extend(ended.map(|launch| launch.stream));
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
        self.gpu.0.work.lock().dropped.extend(self.resource.take());
        self.gpu.tidy();
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.name()).finish()
    }
}
