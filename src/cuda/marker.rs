//! A CUDA event: a point in a CUDA stream, which the host can ask about.

use super::context::Context;
use super::driver::{CUevent, Doing, NOT_READY};
use super::error::Error;

pub(super) struct Marker {
    context: Context,
    pub(super) raw: CUevent,
}

impl Marker {
    pub(super) fn new(context: Context) -> Result<Self, Error> {
        let mut raw = CUevent::default();
        // SAFETY: the call only fills in its result.
        unsafe { context.enter()?.cuEventCreate(&mut raw, 0) }.doing("create an event")?;
        Ok(Self { context, raw })
    }

    /// Whether the work before it has finished. An error is a fault of that work.
    pub(super) fn is_reached(&self) -> Result<bool, Error> {
        // SAFETY: the event is alive.
        match unsafe { self.context.enter()?.cuEventQuery(self.raw) } {
            Err(NOT_READY) => Ok(false),
            reached => reached.map(|()| true).doing("finish the kernel"),
        }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        _ = self.context.enter().map(|cuda| unsafe { cuda.cuEventDestroy_v2(self.raw) });
    }
}
