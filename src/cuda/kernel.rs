//! Compiled kernels, and launching them.

use super::error::{Doing, Error};
use super::memory::{DeviceMemory, Owned, Resource};
use super::{Event, Gpu, compile};
use crate::launch::{ArgError, Args, Grid, Params};
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUfunction_attribute::*, CUresult};
use cudarc::driver::{DriverError, result};
use std::ffi::{CString, c_void};
use std::fmt;
use std::sync::Arc;

/// Compiled source, loaded on a GPU.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    owned: Owned,
    raw: sys::CUmodule,
}

/// One kernel of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    module: Module,
    raw: sys::CUfunction,
    name: String,
    /// The size of each parameter.
    parameters: Vec<usize>,
    local_limit: usize,
}

// SAFETY: the driver's handles belong to no thread, and its calls are thread-safe.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}
// SAFETY: as above.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Gpu {
    /// Compiles CUDA C++ for this GPU and loads it. `#include <wavequeue/wavequeue.hpp>` works in
    /// it. The driver may make this wait for running kernels, so compile before you launch.
    ///
    /// # Errors
    /// If NVRTC is missing, or the source does not compile.
    pub fn compile(&self, source: &str) -> Result<Module, Error> {
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let cubin = compile::cubin(source, major * 10 + minor)?;
        self.bind()?;
        // SAFETY: NVRTC made the image.
        let raw =
            unsafe { result::module::load_data(cubin.as_ptr().cast()) }.doing("load the code")?;
        let module =
            Module(Arc::new(Loaded { owned: Owned::new(self, Resource::Module(raw)), raw }));
        module.load_kernels().doing("load the kernels")?;
        Ok(module)
    }
}

impl Module {
    /// The driver would load each at its first use, and might then wait for a running one.
    fn load_kernels(&self) -> Result<(), DriverError> {
        let mut count = 0;
        // SAFETY: the module is loaded, and the list has room for as many as it is said to.
        unsafe {
            sys::cuModuleGetFunctionCount(&mut count, self.0.raw).result()?;
            let mut functions = vec![std::ptr::null_mut(); count as usize];
            if count > 0 {
                sys::cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.0.raw)
                    .result()?;
            }
            functions.into_iter().try_for_each(|function| sys::cuFuncLoad(function).result())
        }
    }

    /// The `extern "C" __global__` function called `name`.
    ///
    /// # Errors
    /// If there is none.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let gpu = &self.0.owned.gpu;
        let missing = || Error::NoKernel(name.into());
        let symbol = CString::new(name).map_err(|_| missing())?;
        gpu.bind()?;
        // SAFETY: the module is loaded.
        let raw = match unsafe { result::module::get_function(self.0.raw, symbol) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => return Err(missing()),
            found => found.doing("load the kernel")?,
        };
        let size_of_parameter = |index| {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the function is loaded, and an index past its last is refused.
            unsafe { sys::cuFuncGetParamInfo(raw, index, &mut offset, &mut size) }.result().ok()?;
            Some(size)
        };
        let shared = gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        // SAFETY: the function is loaded.
        let local_limit = unsafe {
            use result::function::{get_function_attribute, set_function_attribute};
            let fixed = get_function_attribute(raw, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
            let rest = shared - fixed.doing("ask about the kernel")?;
            set_function_attribute(raw, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, rest)
                .doing("allow the kernel its local memory")?;
            rest as usize
        };
        let parameters = (0..).map_while(size_of_parameter).collect();
        Ok(Kernel { module: self.clone(), raw, name: name.into(), parameters, local_limit })
    }
}

impl Kernel {
    /// Starts the kernel and returns at once. Launches run beside each other, in no order.
    ///
    /// The kernel's parameters are `args` in index order and then, if it wants it, the grid's
    /// offset as a `uint3`. Local arguments are offsets into its dynamic shared memory.
    ///
    /// # Errors
    /// If the arguments differ from the parameters in number or size, need too much local memory,
    /// or include another device's buffer.
    ///
    /// # Safety
    /// The kernel can write to host memory, so it must be free of undefined behaviour with these
    /// arguments. The owner of each handle or address among them must be alive at this call; it may
    /// be dropped while the kernel runs.
    pub unsafe fn launch(&self, grid: Grid, args: &Args) -> Result<Event, Error> {
        let params = Params::new(args, &grid, self.local_limit)?;
        self.check(args, &params)?;
        let mut pointers: Vec<*mut c_void> =
            params.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let (workgroups, threads) = (grid.workgroups().into(), grid.threads().into());
        let local = args.local_bytes() as u32;
        // SAFETY: each parameter has a pointer to as many bytes, and the caller vouches for the rest.
        Event::of(self.gpu(), |on| unsafe {
            result::launch_kernel(self.raw, workgroups, threads, local, on, &mut pointers)
        })
    }

    /// How many workgroups of `threads`, each with `local_bytes` of local memory, an otherwise idle
    /// GPU runs at once. A workgroup may wait for another only in a grid no larger than this.
    pub fn resident_workgroups(&self, threads: u32, local_bytes: usize) -> Result<u32, Error> {
        let processors = self.gpu().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        self.gpu().bind()?;
        // SAFETY: the function is loaded.
        let each = unsafe {
            result::occupancy::max_active_block_per_multiprocessor(
                self.raw,
                threads as i32,
                local_bytes,
            )
        };
        Ok((each.doing("ask about the kernel")? * processors) as u32)
    }

    fn gpu(&self) -> &Gpu {
        &self.module.0.owned.gpu
    }

    fn check(&self, args: &Args, params: &Params) -> Result<(), Error> {
        for (index, buffer, _) in args.buffers() {
            if !buffer.owner::<DeviceMemory>().is_some_and(|memory| memory.gpu().is(self.gpu())) {
                return Err(ArgError::ForeignBuffer { index }.into());
            }
        }
        if args.len() > self.parameters.len() {
            return Err(Error::ExtraArg(self.parameters.len()));
        }
        for (index, (bytes, &expected)) in params.iter().zip(&self.parameters).enumerate() {
            let size = bytes.len();
            if index == args.len()
                && (size != expected || params.iter().len() < self.parameters.len())
            {
                return Err(ArgError::Missing { index }.into());
            } else if size != expected {
                return Err(ArgError::WrongSize { index, expected, size }.into());
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("gpu", &self.0.owned.gpu).finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).finish_non_exhaustive()
    }
}
