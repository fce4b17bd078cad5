//! The end of a launch: a CUDA event behind its kernel, and the time at which that was reached.
//!
//! Invariant: the event records no time. One that does blocks its hardware queue until the kernel has ended, and
//! so holds up copies and launches on other CUDA streams. The host's clock times a launch instead.

use super::context::Context;
use super::driver::{CUevent, Doing, EVENT_DISABLE_TIMING, NOT_READY};
use super::error::Error;
use parking_lot::Mutex;
use std::time::{Duration, Instant};

pub(super) struct Marker {
    context: Context,
    pub(super) raw: CUevent,
    pub(super) started: Instant,
    /// How long the launch took, or its fault, from the first query that found it ended.
    ending: Mutex<Option<Result<Duration, Error>>>,
}

// Its one lock guards a value that is set in one step.
impl std::panic::RefUnwindSafe for Marker {}

impl Marker {
    pub(super) fn new(context: Context) -> Result<Self, Error> {
        let mut raw = CUevent::default();
        // SAFETY: the call only fills in its result.
        unsafe { context.enter()?.cuEventCreate(&mut raw, EVENT_DISABLE_TIMING) }
            .doing("create an event")?;
        Ok(Self { context, raw, started: Instant::now(), ending: Mutex::new(None) })
    }

    /// How long the launch took, or its fault, if it has ended.
    pub(super) fn ending(&self) -> Option<Result<Duration, Error>> {
        let mut ending = self.ending.lock();
        if ending.is_none() {
            *ending = self.query().transpose();
        }
        ending.clone()
    }

    pub(super) fn wait(&self) -> Result<Duration, Error> {
        // SAFETY: the event is alive.
        unsafe { self.context.enter()?.cuEventSynchronize(self.raw) }.doing("finish the kernel")?;
        self.ending().expect("the event has been reached")
    }

    fn query(&self) -> Result<Option<Duration>, Error> {
        // SAFETY: the event is alive.
        match unsafe { self.context.enter()?.cuEventQuery(self.raw) } {
            Err(NOT_READY) => Ok(None),
            reached => reached.map(|()| Some(self.started.elapsed())).doing("finish the kernel"),
        }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        _ = self.context.enter().map(|cuda| unsafe { cuda.cuEventDestroy_v2(self.raw) });
    }
}
