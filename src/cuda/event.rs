//! The end of a launch.

use super::Gpu;
use super::error::{Doing, Error};
use cudarc::driver::sys::{self, CUevent_flags, CUresult};
use cudarc::driver::{DriverError, result};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The end of one launch on a GPU. Dropping it lets the kernel run on.
#[derive(Clone)]
#[must_use = "a kernel's fault is reported only through its event"]
pub struct Event {
    gpu: Gpu,
    launch: Arc<Launch>,
}

/// A CUDA event on each side of a kernel.
pub(super) struct Launch {
    start: Mark,
    end: Mark,
}

struct Mark(sys::CUevent);

// SAFETY: the driver's handles belong to no thread, and its calls are thread-safe.
unsafe impl Send for Mark {}
// SAFETY: as above.
unsafe impl Sync for Mark {}

impl Event {
    /// Runs `enqueue` on a CUDA stream of its own.
    pub(super) fn of(
        gpu: &Gpu,
        enqueue: impl FnOnce(sys::CUstream) -> Result<(), DriverError>,
    ) -> Result<Self, Error> {
        gpu.bind()?;
        let mark =
            || result::event::create(CUevent_flags::CU_EVENT_DEFAULT).doing("create an event");
        let launch = Arc::new(Launch { start: Mark(mark()?), end: Mark(mark()?) });
        // SAFETY: the events and the stream are alive.
        gpu.start(&launch, |stream| unsafe {
            result::event::record(launch.start.0, stream)?;
            enqueue(stream)?;
            result::event::record(launch.end.0, stream)
        })?;
        Ok(Self { gpu: gpu.clone(), launch })
    }

    /// Whether the kernel has returned or faulted.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.outcome().inspect(|_| self.gpu.retire(None)).is_some()
    }

    /// Waits for the kernel, and returns how long it ran by the GPU's clock.
    ///
    /// # Errors
    /// If it faulted. CUDA then refuses every later call in this process.
    pub fn wait(&self) -> Result<Duration, Error> {
        self.gpu.bind()?;
        let Launch { start, end } = &*self.launch;
        // SAFETY: the events are alive, and were recorded.
        let millis = unsafe {
            result::event::synchronize(end.0).and_then(|()| result::event::elapsed(start.0, end.0))
        };
        self.gpu.retire(None);
        Ok(Duration::from_secs_f64(f64::from(millis.doing("finish the kernel")?.max(0.0)) / 1e3))
    }

    pub(super) fn outcome(&self) -> Option<Result<(), Error>> {
        self.gpu.bind().map_or_else(|error| Some(Err(error)), |()| self.launch.outcome())
    }
}

impl Launch {
    /// How it ended, if it has.
    pub(super) fn outcome(&self) -> Option<Result<(), Error>> {
        // SAFETY: the event is alive.
        match unsafe { result::event::query(self.end.0) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => None,
            ended => Some(ended.doing("finish the kernel")),
        }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        _ = unsafe { result::event::destroy(self.0) };
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_finished", &self.is_finished()).finish()
    }
}
