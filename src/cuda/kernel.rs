//! One kernel, and launching it.

use super::driver::DeviceAttribute::{MaxSharedMemoryPerBlockOptIn, MultiprocessorCount};
use super::driver::FunctionAttribute::{MaxDynamicSharedSizeBytes, SharedSizeBytes};
use super::driver::{CUfunction, Doing};
use super::error::Error;
use super::event::Event;
use super::gpu::{Author, Gpu, Owned};
use super::memory::DeviceMemory;
use crate::launch::{ArgError, Args, Grid, Params};
use std::sync::Arc;
use std::{fmt, ptr};

/// One kernel of a [`Module`](super::Module).
#[derive(Clone)]
pub struct Kernel {
    module: Arc<Owned>,
    raw: CUfunction,
    name: String,
    /// The size of each parameter, if the driver can tell.
    parameters: Option<Vec<usize>>,
    local_limit: usize,
    pub(super) author: Author,
}

impl Kernel {
    /// # Safety
    /// `raw` is a function of the module.
    pub(super) unsafe fn new(
        module: Arc<Owned>,
        raw: CUfunction,
        name: &str,
    ) -> Result<Self, Error> {
        let context = module.gpu.context();
        let (cuda, mut fixed) = (context.enter()?, 0);
        // SAFETY: the function is loaded.
        unsafe { cuda.cuFuncGetAttribute(&mut fixed, SharedSizeBytes, raw) }
            .doing("ask about the kernel")?;
        let local_limit = context.attribute(MaxSharedMemoryPerBlockOptIn)? - fixed;
        // SAFETY: as above.
        unsafe { cuda.cuFuncSetAttribute(raw, MaxDynamicSharedSizeBytes, local_limit) }
            .doing("allow the kernel its local memory")?;
        let parameters = context.driver.reflection.as_ref().map(|driver| {
            let size_of_parameter = |index| {
                let (mut offset, mut size) = (0, 0);
                // SAFETY: the function is loaded, and an index past its last is refused.
                unsafe { driver.cuFuncGetParamInfo(raw, index, &mut offset, &mut size) }.ok()?;
                Some(size)
            };
            (0..).map_while(size_of_parameter).collect()
        });
        let (name, local_limit) = (name.into(), local_limit as usize);
        Ok(Self { module, raw, name, parameters, local_limit, author: Author::User })
    }

    /// Starts the kernel and returns at once. Launches run beside each other, in no order.
    ///
    /// The kernel's parameters are `args` in index order and then, if it wants it, the grid's
    /// offset as a `uint3`. Local arguments are offsets into its dynamic shared memory.
    ///
    /// # Errors
    /// If the arguments differ from the parameters in number or size, need too much local memory,
    /// or include another device's buffer. With 120 launches running, it waits up to a second for one
    /// to end, and then gives [`Error::TooManyLaunches`].
    ///
    /// # Safety
    /// The kernel can write to host memory, so it must be free of undefined behaviour with these
    /// arguments. The owner of each handle or address among them must be alive at this call; it may
    /// be dropped while the kernel runs. A driver from before CUDA 12.4 cannot describe a kernel's
    /// parameters, so with one of those the arguments must match them.
    ///
    /// If the kernel gets a handle in another way than among its arguments, such as through a buffer,
    /// that owner's `seed`, `fill` and `reset`, and a stream's `close`, are not called while it runs.
    pub unsafe fn launch(&self, grid: Grid, args: &Args) -> Result<Event, Error> {
        let params = Params::new(args, &grid, self.local_limit)?;
        self.check(args, &params)?;
        let pointers: Vec<_> = params.iter().map(<[u8]>::as_ptr).collect();
        let ([x, y, z], [width, height, depth]) = (grid.workgroups(), grid.threads());
        let (raw, local, pointers) = (self.raw, args.local_bytes() as u32, pointers.as_ptr());
        let words = params.iter().flat_map(|bytes| bytes.chunks_exact(size_of::<u64>()));
        let words = words.map(bytemuck::pod_read_unaligned).collect();
        // SAFETY: each parameter has a pointer to as many bytes, and the caller vouches for the rest.
        self.gpu().start(self.author, words, |cuda, on| unsafe {
            cuda.cuLaunchKernel(
                raw,
                x,
                y,
                z,
                width,
                height,
                depth,
                local,
                on,
                pointers,
                ptr::null(),
            )
        })
    }

    /// How many workgroups of `threads`, each with `local_bytes` of local memory, an otherwise idle
    /// GPU runs at once. A workgroup may wait for another only in a grid no larger than this.
    pub fn resident_workgroups(&self, threads: u32, local_bytes: usize) -> Result<u32, Error> {
        let (context, threads, mut each) = (self.gpu().context(), threads as i32, 0);
        let cuda = context.enter()?;
        // SAFETY: the function is loaded.
        unsafe {
            cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each,
                self.raw,
                threads,
                local_bytes,
            )
        }
        .doing("ask about the kernel")?;
        Ok((each * context.attribute(MultiprocessorCount)?) as u32)
    }

    fn gpu(&self) -> &Gpu {
        &self.module.gpu
    }

    fn check(&self, args: &Args, params: &Params) -> Result<(), Error> {
        for (index, buffer, _) in args.buffers() {
            let home = buffer.owner::<DeviceMemory>().map(|memory| memory.gpu().ordinal());
            if home != Some(self.gpu().ordinal()) {
                return Err(ArgError::ForeignBuffer { index }.into());
            }
        }
        let Some(parameters) = &self.parameters else { return Ok(()) };
        if args.len() > parameters.len() {
            return Err(Error::ExtraArg(parameters.len()));
        }
        for (index, (bytes, &expected)) in params.iter().zip(parameters).enumerate() {
            let size = bytes.len();
            if index == args.len() && (size != expected || params.iter().len() < parameters.len()) {
                return Err(ArgError::Missing { index }.into());
            } else if size != expected {
                return Err(ArgError::WrongSize { index, expected, size }.into());
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).finish_non_exhaustive()
    }
}
