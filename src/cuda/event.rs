//! The end of a launch.

use super::context::Current;
use super::driver::{CUstream, Doing};
use super::error::Error;
use super::gpu::Gpu;
use super::library::Code;
use super::marker::Marker;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The end of one launch on a GPU. Dropping it lets the kernel run on.
#[derive(Clone)]
#[must_use = "a kernel's fault is reported only through its event"]
pub struct Event {
    gpu: Gpu,
    start: Arc<Marker>,
    pub(super) end: Arc<Marker>,
}

impl Event {
    /// Runs `enqueue` on a CUDA stream of its own.
    pub(super) fn of(
        gpu: &Gpu,
        enqueue: impl FnOnce(&Current, CUstream) -> Result<(), Code>,
    ) -> Result<Self, Error> {
        let marker = || Marker::new(gpu.context()).map(Arc::new);
        let (start, end) = (marker()?, marker()?);
        gpu.start(&end, |cuda, stream| {
            // SAFETY: the event and the stream are alive.
            unsafe { cuda.cuEventRecord(start.raw, stream) }?;
            enqueue(cuda, stream)
        })?;
        Ok(Self { gpu: gpu.clone(), start, end })
    }

    /// Whether the kernel has returned or faulted.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        let is_finished = self.end.is_reached() != Ok(false);
        if is_finished {
            self.gpu.tidy();
        }
        is_finished
    }

    /// Waits for the kernel, and returns how long it ran by the GPU's clock.
    ///
    /// # Errors
    /// If it faulted. CUDA then refuses every later call in this process.
    pub fn wait(&self) -> Result<Duration, Error> {
        let (cuda, mut milliseconds) = (self.gpu.context().enter()?, 0.0);
        // SAFETY: the events are alive, and were recorded.
        let ended = unsafe {
            (cuda.cuEventSynchronize(self.end.raw)).and_then(|()| {
                cuda.cuEventElapsedTime(&mut milliseconds, self.start.raw, self.end.raw)
            })
        };
        self.gpu.tidy();
        ended.doing("finish the kernel")?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_finished", &self.is_finished()).finish()
    }
}
