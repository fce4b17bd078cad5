//! Waves on a GPU: what `shmem.hpp` needs from the host, and the launch.
//!
//! Invariant: a launch returns only once its kernel has ended, even if the job has failed.

use super::command::Packed;
use super::stream::Stream;
use super::{Error, Layout, Runtime};
use bytemuck::{Pod, Zeroable};
use std::ptr::NonNull;
use std::time::Duration;
use wavequeue::cuda::{self, Buffer, Gpu, Module, Pinned, Pool};
use wavequeue::device;
use wavequeue::launch::{Args, Grid};
use wavequeue::wave::Width;

const WAVE: Width = Width::WAVE32;
/// The slots of the stream.
const COMMANDS: usize = 1 << 16;

/// The header's `Runtime`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Handle {
    commands: device::StreamProducer,
    replies: device::Pool,
    buffers: device::Pool,
    /// Where the heap, the arrivals, the barriers, the latest reply, the reply cells and the
    /// staging buffers lie.
    addresses: [u64; 6],
    heap_words: u32,
    buffer_words: u32,
    pe: u32,
    pes: u32,
}

/// Kernels that call `shmem.hpp`.
pub struct Kernels<'r, 't, 'a> {
    pub runtime: &'r mut Runtime<'t, 'a>,
    pub gpu: Gpu,
    pub module: Module,
    handle: Handle,
    stream: Stream<'a>,
    _owners: (cuda::StreamProducer<Packed>, [Pool<u64>; 2], Buffer<u64>, Pinned),
}

impl<'r, 't, 'a> Kernels<'r, 't, 'a> {
    /// Compiles `source` behind the header, and lets the first GPU reach this PE's memory.
    pub fn new(runtime: &'r mut Runtime<'t, 'a>, source: &str) -> Result<Self, Error> {
        let (gpu, job) = (Gpu::new(0)?, runtime.job);
        let module = gpu.compile(&[include_str!("shmem.hpp"), source].concat())?;
        let Layout { heap_words, reply_cells, buffers, buffer_words } = job.layout;
        let (producer, commands) = cuda::stream_to_host(&gpu, COMMANDS)?;
        let stream = Stream::new(commands, runtime.transport.memory(), job.layout);

        // SAFETY: the memory outlives this value, and `launch` waits for its kernel.
        let memory = unsafe { Pinned::new(&gpu, NonNull::from(runtime.transport.memory())) }?;
        let layout = job.layout;
        let addresses = [
            0,
            layout.arrivals(),
            layout.barriers(),
            stream.latest,
            layout.reply(0),
            layout.buffer(0),
        ]
        .map(|word| memory.address() + (word * size_of::<u64>()) as u64);
        let [.., cells, _] = addresses;
        let positions = Buffer::zeroed(&gpu, buffers * WAVE.get())?;
        // SAFETY: each pool has that many cells there, and is dropped before them.
        let pools = unsafe {
            [
                Pool::over(&gpu, cells, reply_cells / WAVE.get(), WAVE)?,
                Pool::over(&gpu, positions.address(), buffers, WAVE)?,
            ]
        };
        let handle = Handle {
            commands: producer.handle(),
            replies: pools[0].handle(),
            buffers: pools[1].handle(),
            addresses,
            heap_words: heap_words as u32,
            buffer_words: buffer_words as u32,
            pe: job.pe as u32,
            pes: job.pes as u32,
        };
        let _owners = (producer, pools, positions, memory);
        Ok(Self { runtime, gpu, module, handle, stream, _owners })
    }

    /// Runs `waves` waves of a kernel, a workgroup each, until their commands are complete. Returns
    /// how long the kernel ran.
    ///
    /// # Safety
    /// The kernel is sound with a `Runtime` and then `values`, of 64 bits each, as its arguments.
    pub unsafe fn launch(
        &mut self,
        name: &str,
        waves: usize,
        values: &[u64],
    ) -> Result<Duration, Error> {
        let (kernel, mut args, lanes) = (self.module.kernel(name)?, Args::new(), WAVE.get() as u32);
        // Waves may wait for each other through other PEs, and each holds reply cells until it ends.
        let resident = kernel.resident_workgroups(lanes, 0)? as usize;
        let most = resident.min(self.runtime.job.layout.reply_cells / WAVE.get());
        if waves > most {
            return Err(format!("this GPU runs {most} waves of {name} at once, not {waves}").into());
        }
        args.set(0, &self.handle)?;
        values.iter().try_for_each(|value| args.set(args.len(), value))?;
        // SAFETY: promised by the caller.
        let launch = unsafe { kernel.launch(Grid::new([waves as u32], [lanes])?, &args) }?;
        self.stream.commands.close_after(&launch);
        let served =
            self.runtime.serve(&mut self.stream).inspect_err(|_| self.stream.commands.abort());
        // A kernel's fault says more than what the proxy saw of it.
        let time = launch.wait()?;
        served.map(|()| time)
    }
}
