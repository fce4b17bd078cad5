//! The kernels of `kernels.cu`, on the first GPU.

use crate::{Device, HEAP_BYTES, Kernels, RACERS, Result, THREADS, WORKGROUPS};
use wavequeue::cuda::{Buffer, Gpu, Heap, Kernel};
use wavequeue::launch::{Access, Args, Grid};

pub struct Cuda {
    gpu: Gpu,
    heap: Heap,
    exhaust: Kernel,
    one: [Kernel; 1],
    three: [Kernel; 3],
    blocks: Buffer<u64>,
    out: Buffer<u32>,
}

impl Cuda {
    pub fn new() -> Result<Self> {
        let gpu = Gpu::new(0)?;
        let module = gpu.compile(include_str!("kernels.cu"))?;
        let kernel = |name| module.kernel(name);
        Ok(Self {
            heap: Heap::new(&gpu, HEAP_BYTES)?,
            exhaust: kernel("exhaust")?,
            one: [kernel("all_three")?],
            three: [kernel("only_allocate")?, kernel("only_write")?, kernel("only_free")?],
            blocks: Buffer::zeroed(&gpu, WORKGROUPS as usize)?,
            out: Buffer::zeroed(&gpu, (WORKGROUPS * THREADS) as usize)?,
            gpu,
        })
    }
}

impl Device for Cuda {
    fn available(&self) -> Result<usize> {
        Ok(self.heap.available()?)
    }

    fn alloc(&self, size: usize) -> Result<usize> {
        Ok(self.heap.alloc(size)?)
    }

    fn free(&self, offset: usize) -> Result<()> {
        Ok(self.heap.free(offset)?)
    }

    fn exhaust(&self, size: usize) -> Result<Vec<usize>> {
        // Room for the count, and for one chunk more than can be right.
        let found = Buffer::<u64>::zeroed(&self.gpu, HEAP_BYTES / size + 2)?;
        let mut args = Args::new();
        args.set(0, &self.heap.handle())?;
        args.set(1, &(size as u64))?;
        args.set_buffer(2, &found, Access::ReadWrite)?;
        args.set(3, &(found.len() as u64))?;
        // SAFETY: the kernel takes these arguments, and stays within `found`.
        unsafe { self.exhaust.launch(Grid::new([RACERS], [1])?, &args) }?.wait()?;
        let found = found.to_vec()?;
        Ok(found[1..].iter().take(found[0] as usize).map(|&offset| offset as usize).collect())
    }

    fn round(&self, kernels: Kernels, round: u32) -> Result<Vec<u32>> {
        self.blocks.fill(0)?;
        self.out.fill(0xff)?;
        let mut args = Args::new();
        args.set(0, &self.heap.handle())?;
        args.set(1, &round)?;
        args.set_buffer(2, &self.blocks, Access::ReadWrite)?;
        args.set_buffer(3, &self.out, Access::Write)?;
        let kernels = match kernels {
            Kernels::One => &self.one[..],
            Kernels::Three => &self.three[..],
        };
        for kernel in kernels {
            // SAFETY: each takes these arguments, and the buffers have the grid's size.
            unsafe { kernel.launch(Grid::new([WORKGROUPS], [THREADS])?, &args) }?.wait()?;
        }
        Ok(self.out.to_vec()?)
    }
}
