//! Leases of a wave-sized buffer, from our pool and from one under ticket locks.

use crate::Result;
use crate::table::{Contender, Run, Shape, Unit};
use wavequeue::cuda::{Buffer, Gpu, Kernel, Pool};
use wavequeue::launch::{Args, Grid};
use wavequeue::wave::Width;

const WAVE: u32 = 32;
const WAVES_PER_WORKGROUP: u32 = 4;
/// The sleeps to try for each place in the locked pool's line, in nanoseconds.
const BACKOFFS: &[u32] = &[100, 250];

#[derive(Clone, Copy)]
struct Size {
    buffers: u32,
    waves: u32,
}

impl Size {
    /// Runs about `leases` leases on the pool in `args`, and checks them against its `cells`.
    fn run(
        self,
        kernel: &Kernel,
        mut args: Args,
        leases: u32,
        cells: impl FnOnce() -> Result<Vec<u32>>,
    ) -> Result<Run> {
        let rounds = leases.div_ceil(self.waves);
        let grid = Grid::new([self.waves / WAVES_PER_WORKGROUP], [WAVES_PER_WORKGROUP * WAVE])?;
        args.set(1, &rounds)?;
        // SAFETY: each kernel takes a pool of its kind, and the rounds.
        let time = unsafe { kernel.launch(grid, &args) }?.wait()?;
        let items = u64::from(rounds * self.waves);
        if cells()?.into_iter().map(u64::from).sum::<u64>() != items * u64::from(WAVE) {
            return Err("a lease was refused or shared".into());
        }
        Ok(Run::Rate { items, time })
    }

    fn ours(self, gpu: &Gpu, kernel: &Kernel) -> Result<Run> {
        let (mut pool, mut args) =
            (Pool::new(gpu, self.buffers as usize, Width::WAVE32)?, Args::new());
        (0..self.buffers).try_for_each(|_| pool.fill(&[0u32; WAVE as usize]).map(drop))?;
        args.set(0, &pool.handle())?;
        self.run(kernel, args, 4096 * self.buffers, || Ok(pool.cells()?))
    }

    fn locked(self, gpu: &Gpu, kernel: &Kernel, backoff_ns: u32) -> Result<Run> {
        let bases: Vec<u32> = (0..self.buffers).map(|buffer| buffer * WAVE).collect();
        let (counters, bases) =
            (Buffer::<u8>::zeroed(gpu, 4 * 4096)?, Buffer::from_slice(gpu, &bases)?);
        let (cells, mut args) = (Buffer::zeroed(gpu, (self.buffers * WAVE) as usize)?, Args::new());
        let sizes = bytemuck::cast([self.buffers, backoff_ns]);
        args.set(0, &[counters.address(), bases.address(), cells.address(), sizes])?;
        self.run(kernel, args, 30_000, || Ok(cells.to_vec()?))
    }
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(include_str!("pool.cu"))?;
    let shape = |(buffers, waves)| {
        let size = Size { buffers, waves };
        let [(our_gpu, ours), (gpu, locked)] =
            [module.kernel("ours")?, module.kernel("locked")?].map(|kernel| (gpu.clone(), kernel));
        let run_locked = move |backoff_ns| size.locked(&gpu, &locked, backoff_ns);
        let spin_locked = run_locked.clone();
        let contenders = vec![
            Contender::new("wavequeue", move || size.ours(&our_gpu, &ours)),
            Contender::new("ticket locks", move || spin_locked(0)),
            Contender::at_best_of("ticket locks with backoff", BACKOFFS, "ns", run_locked),
        ];
        let name = format!("pool, {buffers} buffers, {waves} waves");
        Ok(Shape::new(name, Unit::MillionsPerSecond, contenders))
    };
    [(16, 128), (256, 128), (256, 4224), (8192, 4224)].into_iter().map(shape).collect()
}
