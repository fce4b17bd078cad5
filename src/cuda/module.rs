//! Code that is loaded on a GPU.

use super::driver::DeviceAttribute::{ComputeCapabilityMajor, ComputeCapabilityMinor};
use super::driver::FunctionAttribute::LocalSizeBytes;
use super::driver::{Api, CUfunction, CUmodule, Doing, LIMIT_STACK_SIZE, NOT_FOUND, Reflection};
use super::error::Error;
use super::gpu::{Gpu, Owned};
use super::kernel::Kernel;
use super::library::Code;
use super::nvrtc;
use super::reclaim::Resource;
use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

/// Compiled source, loaded on a GPU.
#[derive(Clone)]
pub struct Module {
    owned: Arc<Owned>,
    raw: CUmodule,
}

impl Gpu {
    /// Compiles CUDA C++ for this GPU and loads it. `#include <wavequeue/wavequeue.hpp>` works in
    /// it. The driver makes this wait for running kernels, so compile before you launch.
    ///
    /// # Errors
    /// If the source does not compile, or no NVRTC suits this GPU and its driver. That of CUDA 12
    /// serves sm_70 and later, and that of CUDA 13 serves sm_75 and later.
    pub fn compile(&self, source: &str) -> Result<Module, Error> {
        let context = self.context();
        let sm = 10 * context.attribute(ComputeCapabilityMajor)?
            + context.attribute(ComputeCapabilityMinor)?;
        let cubin = nvrtc::cubin(source, sm, context.driver.version)?;
        // SAFETY: NVRTC made the image.
        unsafe { self.load(&cubin) }
    }

    /// Loads PTX, a cubin or a fatbin, with no need for NVRTC. Like [`compile`](Self::compile), it
    /// waits for running kernels.
    ///
    /// # Errors
    /// If the driver refuses the image, as it does one for another GPU.
    ///
    /// # Safety
    /// A cubin or a fatbin is whole, as a compiler wrote it. The driver trusts the sizes in it.
    pub unsafe fn load(&self, image: &[u8]) -> Result<Module, Error> {
        // The copy is aligned, and ends in the nul that PTX needs.
        let mut words = vec![0u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let (cuda, mut raw) = (self.context().enter()?, CUmodule::default());
        // SAFETY: promised by the caller.
        unsafe { cuda.cuModuleLoadData(&mut raw, words.as_ptr().cast()) }.doing("load the code")?;
        let module = Module { owned: Arc::new(Owned::new(self, Some(Resource::Module(raw)))), raw };
        if let Some(reflection) = &self.context().driver.reflection {
            module.load_kernels(&cuda, reflection).doing("load the kernels")?;
        }
        self.reserve_streams(&cuda)?;
        Ok(module)
    }
}

impl Module {
    /// Otherwise the driver would load each at its first use, and then wait for running ones.
    fn load_kernels(&self, cuda: &Api, driver: &Reflection) -> Result<(), Code> {
        let mut count = 0;
        // SAFETY: the module is loaded, and the list has room for as many as it is said to.
        unsafe {
            driver.cuModuleGetFunctionCount(&mut count, self.raw)?;
            let mut functions = vec![CUfunction::default(); count as usize];
            if count > 0 {
                driver.cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.raw)?;
            }
            functions.into_iter().try_for_each(|function| {
                driver.cuFuncLoad(function)?;
                reserve_stack(cuda, function)
            })
        }
    }

    /// The `extern "C" __global__` function called `name`. With a driver from before CUDA 12.4, the
    /// first call for each name may wait for running kernels.
    ///
    /// # Errors
    /// If there is none.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let missing = || Error::NoKernel(name.into());
        let symbol = CString::new(name).map_err(|_| missing())?;
        let (cuda, mut raw) = (self.owned.gpu.context().enter()?, CUfunction::default());
        // SAFETY: the module is loaded, and the kernel keeps it so.
        unsafe {
            match cuda.cuModuleGetFunction(&mut raw, self.raw, symbol.as_ptr()) {
                Err(NOT_FOUND) => return Err(missing()),
                found => found.doing("load the kernel")?,
            }
            reserve_stack(&cuda, raw).doing("load the kernel")?;
            Kernel::new(Arc::clone(&self.owned), raw, name)
        }
    }
}

/// Gives every thread as much stack as `function` needs. The driver would otherwise do so at its first launch,
/// and wait there for running kernels.
///
/// # Safety
/// `function` is loaded, and its context is current.
unsafe fn reserve_stack(cuda: &Api, function: CUfunction) -> Result<(), Code> {
    let (mut needed, mut limit) = (0, 0);
    // SAFETY: promised by the caller.
    unsafe {
        cuda.cuFuncGetAttribute(&mut needed, LocalSizeBytes, function)?;
        cuda.cuCtxGetLimit(&mut limit, LIMIT_STACK_SIZE)?;
        if needed as usize > limit {
            // If there is no memory for it, the kernel's launch says so, and the module's others still run.
            _ = cuda.cuCtxSetLimit(LIMIT_STACK_SIZE, needed as usize);
        }
    }
    Ok(())
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("gpu", &self.owned.gpu).finish_non_exhaustive()
    }
}
