//! A launch on worker threads, and its event.
//!
//! Invariant: the event completes only after every worker has dropped the kernel, and it keeps the
//! first panic, which is recorded before any wave is cancelled.

use super::args::{ArgError, Args};
use super::grid::Grid;
use super::state::Launch;
use super::wave::Wave;
use super::worker;
use crate::{Consumer, Refusal};
use std::num::NonZero;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

/// Why a launch in software did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// An argument is missing, or does not suit this device.
    #[error(transparent)]
    Arg(#[from] ArgError),
    /// The system refused a thread. The workers that did start are cancelled.
    #[error("cannot start a worker thread")]
    Worker(#[source] io::Error),
}

/// Runs kernels in software. Each launch has its own workers, each of which runs one workgroup at a
/// time.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    workers: NonZero<usize>,
}

impl Default for Cpu {
    /// One worker for each core.
    fn default() -> Self {
        Self::with_workers(thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN))
    }
}

impl Cpu {
    /// The most local memory that a workgroup can have.
    pub const LOCAL_BYTES: usize = 256 << 10;

    /// Runs up to `workers` workgroups at once.
    #[must_use]
    pub fn with_workers(workers: NonZero<usize>) -> Self {
        Self { workers }
    }

    /// Starts `kernel` once for each wave of `grid`, with a copy of `args`, and returns at once.
    ///
    /// The kernel is dropped when the launch ends, which closes a queue whose last handle it holds.
    /// If it panics, waits on queues and pools in the other waves end with
    /// [`Cancelled`](Refusal::Cancelled), and no more workgroups start. A wave at an `await` is unwound
    /// as if it had panicked too, so a [`Batch`](crate::Batch) that it holds goes back to its queue.
    ///
    /// # Errors
    /// If an index was left out, a buffer is on a GPU, or local memory passes
    /// [`LOCAL_BYTES`](Self::LOCAL_BYTES).
    pub fn launch<K>(&self, grid: Grid, args: &Args, kernel: K) -> Result<Event, LaunchError>
    where
        K: AsyncFn(&Wave) + Send + Sync + 'static,
    {
        let launch = Arc::new(Launch::new(grid, args, Self::LOCAL_BYTES)?);
        let (kernel, (running, ended)) = (Arc::new(kernel), crate::bounded::<()>(1));
        let count = launch.workgroups.min(self.workers.get() as u64);
        // The last worker gets the original, not a clone, so it is a worker that drops the kernel.
        let workers = std::iter::repeat_n((kernel, running), count as usize)
            .map(|(kernel, running)| {
                let launch = Arc::clone(&launch);
                thread::Builder::new().name("wavequeue worker".into()).spawn(move || {
                    launch.cancel.install();
                    launch.catch(|| worker::work(&launch, &*kernel));
                    launch.catch(|| drop(kernel));
                    drop(running);
                })
            })
            .collect::<io::Result<_>>()
            .inspect_err(|_| launch.cancel.raise())
            .map_err(LaunchError::Worker)?;
        Ok(Event { launch, workers, ended })
    }
}

/// A launch in software that may still be running. Dropping the event lets it run on.
#[must_use = "only the event can report a panic in the kernel"]
pub struct Event {
    launch: Arc<Launch>,
    workers: Vec<JoinHandle<()>>,
    /// Nothing is pushed to this queue. Each worker holds a producer, so it closes when the last ends.
    ended: Consumer<()>,
}

impl Event {
    /// Whether the launch has ended.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.ended.try_pop() == Err(Refusal::Closed)
    }

    /// Waits for `timeout` at most, and returns whether the launch has ended.
    #[must_use]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.ended.pop_timeout(timeout) == Err(Refusal::Closed)
    }

    /// Waits until the launch has ended.
    ///
    /// # Errors
    /// The payload of the kernel's first panic, as from [`JoinHandle::join`].
    pub fn wait(self) -> thread::Result<()> {
        self.workers.into_iter().try_for_each(JoinHandle::join)?;
        self.launch.panic.lock().take().map_or(Ok(()), Err)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}
