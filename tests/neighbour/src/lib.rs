//! The crate inside somebody else's GPU program:
//! `cargo test -p neighbour -- --include-ignored`.
#![cfg(test)]

mod own_memory;
mod owners;

use cudarc::driver::{CudaContext, CudaModule, CudaStream, LaunchConfig, result, sys};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

/// What the program has before it meets the crate.
struct Program {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    module: Arc<CudaModule>,
}

impl Program {
    /// One test has it at a time.
    fn get() -> MutexGuard<'static, Self> {
        static PROGRAM: LazyLock<Mutex<Program>> = LazyLock::new(|| {
            let context = CudaContext::new(0).unwrap();
            let options = ["--gpu-architecture=compute_75", "--std=c++17", "-default-device"];
            let options =
                CompileOptions { options: options.map(Into::into).into(), ..<_>::default() };
            let source = wavequeue::device_header() + include_str!("kernels.cu");
            let module =
                context.load_module(compile_ptx_with_opts(source, options).unwrap()).unwrap();
            Mutex::new(Program { stream: context.new_stream().unwrap(), context, module })
        });
        let program = PROGRAM.lock().unwrap_or_else(PoisonError::into_inner);
        program.context.bind_to_thread().unwrap();
        program
    }

    /// Where the host and the device find a block of pinned memory, which is never freed.
    fn pinned(&self, bytes: usize) -> (*mut u8, u64) {
        let mut address = 0;
        // SAFETY: the block is new, and nothing reads it before it is written.
        unsafe {
            let base = result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP).unwrap();
            sys::cuMemHostGetDevicePointer_v2(&mut address, base, 0).result().unwrap();
            (base.cast(), address)
        }
    }

    /// The address of a block of device memory, which is zeroed on the stream and never freed.
    fn zeroes(&self, bytes: usize) -> u64 {
        self.stream.alloc_zeros::<u8>(bytes).unwrap().leak()
    }
}

fn grid(workgroups: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (workgroups, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}
