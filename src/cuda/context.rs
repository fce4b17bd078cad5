//! A GPU's primary context, which the crate shares with every other CUDA library in the process.
//!
//! Invariant: a call on the GPU is made through a [`Current`], and so leaves the caller's own context
//! current, and disturbs no graph that is being captured.

use super::driver::{
    Api, CAPTURE_MODE_RELAXED, CUcontext, DeviceAttribute, Doing, Driver, NO_DEVICE,
};
use super::error::Error;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Deref;

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub(super) driver: &'static Driver,
    device: i32,
    raw: CUcontext,
}

impl Context {
    /// The context is never released.
    pub(super) fn open(ordinal: usize) -> Result<Self, Error> {
        let driver = Driver::get()?;
        let (api, mut count, mut device, mut raw) = (&driver.api, 0, 0, CUcontext::default());
        // SAFETY: each call only fills in its result.
        unsafe {
            match api.cuInit(0).and_then(|()| api.cuDeviceGetCount(&mut count)) {
                Err(NO_DEVICE) => {}
                started => started.doing("start the driver")?,
            }
            if ordinal >= count as usize {
                return Err(Error::NoGpu(ordinal));
            }
            api.cuDeviceGet(&mut device, ordinal as i32).doing("open the GPU")?;
            api.cuDevicePrimaryCtxRetain(&mut raw, device).doing("open the GPU")?;
        }
        Ok(Self { driver, device, raw })
    }

    pub(super) fn name(self) -> Result<String, Error> {
        let mut name = [0; 256];
        // SAFETY: the buffer is longer than it is said to be, so its last byte stays a nul.
        unsafe { self.driver.api.cuDeviceGetName(name.as_mut_ptr(), 255, self.device) }
            .doing("ask for the GPU's name")?;
        Ok(CStr::from_bytes_until_nul(&name).expect("a nul").to_string_lossy().into_owned())
    }

    pub(super) fn attribute(self, attribute: DeviceAttribute) -> Result<i32, Error> {
        let mut value = 0;
        // SAFETY: the call only fills in its result.
        unsafe { self.driver.api.cuDeviceGetAttribute(&mut value, attribute, self.device) }
            .doing("ask about the GPU")?;
        Ok(value)
    }

    /// Sends this thread's driver calls to this GPU, until the result is dropped.
    pub(super) fn enter(self) -> Result<Current, Error> {
        let api = &self.driver.api;
        // SAFETY: the context is alive.
        unsafe { api.cuCtxPushCurrent_v2(self.raw) }.doing("use the GPU")?;
        // In any other mode an allocation, a query or a wait invalidates every capture in progress.
        // Ours are all on streams of our own, which no capture includes.
        let mut capture_mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the call only swaps a setting of this thread. It refuses no valid mode.
        _ = unsafe { api.cuThreadExchangeStreamCaptureMode(&mut capture_mode) };
        Ok(Current { api, capture_mode, thread: PhantomData })
    }
}

/// The driver, with a context current on this thread. Dropping it restores the thread's state.
pub(super) struct Current {
    api: &'static Api,
    capture_mode: u32,
    thread: PhantomData<*const ()>,
}

impl Deref for Current {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.api
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: both undo what `enter` did on this thread.
        unsafe {
            _ = self.api.cuThreadExchangeStreamCaptureMode(&mut self.capture_mode);
            _ = self.api.cuCtxPopCurrent_v2(&mut CUcontext::default());
        }
    }
}
