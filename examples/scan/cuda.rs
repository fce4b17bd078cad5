//! Waves on a GPU, which stream their hits to the host while the kernel runs.

use crate::input::{Chunk, Input, Totals};
use crate::{Error, print};
use std::{array, thread};
use wavequeue::cuda::{self, Buffer, Gpu, Kernel};
use wavequeue::launch::{Access, Args, Grid};

/// As many as `scan.cu` takes, each with a thread to print it.
const STREAMS: usize = 4;
const CAPACITY: usize = 1 << 16;
/// The offsets that one launch covers, so that a file of any size fits on the GPU.
const WINDOW: usize = 1 << 26;
const THREADS: u32 = 256;

pub struct Scanner {
    gpu: Gpu,
    kernel: Kernel,
}

impl Scanner {
    pub fn new() -> Result<Self, Error> {
        let gpu = Gpu::new(0)?;
        let kernel = gpu.compile(include_str!("scan.cu"))?.kernel("scan")?;
        Ok(Self { gpu, kernel })
    }

    pub fn scan(&self, pattern: &[u8], input: Input) -> Result<Totals, Error> {
        let streams = (0..STREAMS).map(|_| cuda::stream_to_host::<u64>(&self.gpu, CAPACITY));
        let (producers, mut consumers): (Vec<_>, Vec<_>) = streams.collect::<Result<_, _>>()?;
        let max_window = input.max_chunk(pattern).min(WINDOW + pattern.len() - 1);
        let window = Buffer::<u8>::zeroed(&self.gpu, max_window)?;
        let mut args = Args::new();
        args.set(0, &array::from_fn::<_, STREAMS, _>(|index| producers[index].handle()))?;
        args.set_buffer(1, &Buffer::from_slice(&self.gpu, pattern)?, Access::Read)?;
        args.set(2, &(pattern.len() as u64))?;
        args.set_buffer(3, &window, Access::Read)?;

        input.search(pattern, |Chunk { offset, bytes: text }| {
            let (all_starts, mut hits) = ((text.len() + 1).saturating_sub(pattern.len()), 0);
            for first in (0..all_starts).step_by(WINDOW) {
                let starts = WINDOW.min(all_starts - first);
                window.write(&text[first..][..starts + pattern.len() - 1])?;
                args.set(4, &(starts as u64))?;
                args.set(5, &(offset + first as u64))?;
                let grid = Grid::new([(starts as u32).div_ceil(THREADS)], [THREADS])?;
                // SAFETY: these are the kernel's parameters, and it reads only what was just written.
                let launch = unsafe { self.kernel.launch(grid, &args) }?;
                hits += thread::scope(|scope| {
                    let printers = consumers.iter_mut().map(|rx| {
                        rx.close_after(&launch);
                        scope.spawn(|| {
                            print::offsets(|out| rx.pop_slice(out)).inspect_err(|_| rx.abort())
                        })
                    });
                    print::total(printers.collect())
                })?;
                launch.wait()?;
            }
            Ok(hits)
        })
    }
}
