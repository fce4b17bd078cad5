//! One GPU, and what is running on it.
//!
//! Invariant: nothing is freed while one of our launches runs. A kernel may still use it, and the
//! driver would wait for that kernel, which may be waiting for us.

use super::Module;
use super::error::{Doing, Error};
use super::event::Launch;
use super::memory::Resource;
use crate::sync::{Mutex, lock};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, mem};

/// An NVIDIA GPU, in the primary context that it shares with other CUDA libraries.
///
/// Dropping a buffer, queue or module never waits for a kernel. Its memory is freed at the first
/// call that finds none of this GPU's launches running.
#[derive(Clone)]
pub struct Gpu(Arc<Device>);

struct Device {
    context: Arc<CudaContext>,
    name: String,
    work: Mutex<Work>,
    own_modules: Mutex<BTreeMap<&'static str, Module>>,
}

#[derive(Default)]
struct Work {
    running: Vec<(Arc<Launch>, Channel)>,
    idle: Vec<Channel>,
    retired: Vec<Resource>,
}

/// A CUDA stream that does one thing at a time, so that nothing queues behind a persistent kernel.
struct Channel(sys::CUstream);

// SAFETY: the driver's handles belong to no thread.
unsafe impl Send for Channel {}

impl Gpu {
    /// Opens GPU number `ordinal`, counting from 0.
    ///
    /// # Errors
    /// If there is no driver, or no such GPU.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        static OPEN: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu.clone());
        }
        // SAFETY: this only loads NVIDIA's library.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        let count = match CudaContext::device_count() {
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
            count => count.doing("start the driver")?,
        };
        if ordinal >= count as usize {
            return Err(Error::NoGpu(ordinal));
        }
        let context = CudaContext::new(ordinal).doing("open the GPU")?;
        let name = context.name().doing("ask for the GPU's name")?;
        let gpu = Self(Arc::new(Device {
            context,
            name,
            work: Mutex::default(),
            own_modules: Mutex::default(),
        }));
        open.insert(ordinal, gpu.clone());
        Ok(gpu)
    }

    /// The product's name, such as "NVIDIA H100 80GB HBM3".
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// One of the crate's own kernels, compiled at its first use.
    pub(super) fn compile_once(&self, source: &'static str) -> Result<Module, Error> {
        let mut modules = lock(&self.0.own_modules);
        if !modules.contains_key(source) {
            modules.insert(source, self.compile(source)?);
        }
        Ok(modules[source].clone())
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Makes this thread's driver calls go to this GPU.
    pub(super) fn bind(&self) -> Result<(), Error> {
        self.0.context.bind_to_thread().doing("use the GPU")
    }

    pub(super) fn attribute(&self, attribute: Attribute) -> Result<i32, Error> {
        self.0.context.attribute(attribute).doing("ask about the GPU")
    }

    /// Runs a copy or a fill beside any kernels, and waits for it.
    pub(super) fn transfer(
        &self,
        start: impl FnOnce(sys::CUstream) -> Result<(), DriverError>,
    ) -> Result<(), Error> {
        self.bind()?;
        let channel = lock(&self.0.work).channel()?;
        // SAFETY: channels are never destroyed.
        let done =
            start(channel.0).and_then(|()| unsafe { result::stream::synchronize(channel.0) });
        lock(&self.0.work).idle.push(channel);
        done.doing("copy to or from the GPU")
    }

    /// Starts a launch beside any others, and counts it as running.
    pub(super) fn start(
        &self,
        launch: &Arc<Launch>,
        start: impl FnOnce(sys::CUstream) -> Result<(), DriverError>,
    ) -> Result<(), Error> {
        self.bind()?;
        let mut work = lock(&self.0.work);
        work.tidy();
        let channel = work.channel()?;
        let started = start(channel.0);
        work.running.push((launch.clone(), channel));
        started.doing("launch the kernel")
    }

    /// Frees `resource` and all that was retired before it, unless a launch is running.
    pub(super) fn retire(&self, resource: Option<Resource>) {
        let mut work = lock(&self.0.work);
        work.retired.extend(resource);
        if self.bind().is_ok() {
            work.tidy();
        }
    }
}

impl Work {
    fn channel(&mut self) -> Result<Channel, Error> {
        let create = || result::stream::create(result::stream::StreamKind::NonBlocking);
        self.idle.pop().map_or_else(|| create().map(Channel).doing("create a CUDA stream"), Ok)
    }

    fn tidy(&mut self) {
        let ended = self.running.extract_if(.., |(launch, _)| launch.outcome().is_some());
        self.idle.extend(ended.map(|(_, channel)| channel));
        if self.running.is_empty() {
            // SAFETY: their owners are gone, and no kernel is running.
            mem::take(&mut self.retired)
                .into_iter()
                .for_each(|resource| unsafe { resource.free() });
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.name()).finish()
    }
}
