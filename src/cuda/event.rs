//! The end of a launch.

use super::error::Error;
use super::gpu::Gpu;
use super::marker::Marker;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The end of one launch on a GPU. Dropping it lets the kernel run on.
#[derive(Clone)]
#[must_use = "a kernel's fault is reported only through its event"]
pub struct Event {
    pub(super) gpu: Gpu,
    pub(super) end: Arc<Marker>,
}

impl Event {
    /// Whether the kernel has returned or faulted.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        let is_finished = self.end.ending().is_some();
        if is_finished {
            self.gpu.tidy();
        }
        is_finished
    }

    /// Waits for the kernel, and returns the time from its launch to its end, by the host's clock. If the
    /// kernel ended before this call, that can be too long by 0.2 ms or by 1%, and more on a busy host.
    ///
    /// # Errors
    /// If it faulted. CUDA then refuses every later call in this process.
    pub fn wait(&self) -> Result<Duration, Error> {
        let ending = self.end.wait();
        self.gpu.tidy();
        ending
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_finished", &self.is_finished()).finish()
    }
}
