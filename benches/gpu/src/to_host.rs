//! From a running kernel to the host, in items of 16 bytes. The host reads every byte.

use crate::pinned::Pinned;
use crate::proxy::{Kind, Rings};
use crate::table::{Contender, Run, Shape, Unit, verify};
use crate::{Result, fifo};
use std::time::{Duration, Instant};
use wavequeue::cuda::{Buffer, Gpu, Kernel};
use wavequeue::launch::Grid;

const THREADS: u32 = 256;
const GRIDS: &[u32] = &[1024, 2048, 4096, 8192, 32768];

fn run(gpu: &Gpu, kernel: &Kernel, rings: &Rings, items: u64, threads: u32) -> Result<Run> {
    let drained = rings.drain(gpu, |mut args| {
        args.set(1, &items)?;
        // SAFETY: the kernel takes rings of this kind, and a count.
        Ok(unsafe { kernel.launch(Grid::new([threads / THREADS], [THREADS])?, &args) }?)
    })?;
    drained.totals.sums.iter().try_for_each(|&sum| verify(items, drained.totals.count, sum))?;
    Ok(Run::Rate { items, time: drained.time })
}

/// One copy of 256 MiB into pinned memory. Nobody reads it while the clock runs.
fn copy(gpu: &Gpu) -> Result<Run> {
    const WORDS: usize = 1 << 25;
    let (from, mut to) = (Buffer::<u64>::zeroed(gpu, WORDS)?, Pinned::new(WORDS)?);
    from.fill(0x5a)?;
    to.context.bind_to_thread()?;
    let start = Instant::now();
    // SAFETY: both blocks are this long.
    unsafe { cudarc::driver::result::memcpy_dtoh_sync(to.as_mut_slice(), from.address()) }?;
    let time = start.elapsed();
    if to.as_mut_slice().iter().any(|word| word.to_ne_bytes() != [0x5a; 8]) {
        return Err("the copy is wrong".into());
    }
    Ok(Run::Rate { items: WORDS as u64 / 2, time })
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(concat!(include_str!("fifo.cu"), include_str!("to_host.cu")))?;
    let (our_kernel, fifo_kernel) = (module.kernel("ours")?, module.kernel("fifo")?);
    let contender = |name, kernel: &Kernel, grids, rings: Rings, items| {
        let (gpu, kernel) = (gpu.clone(), kernel.clone());
        let run = move |threads| run(&gpu, &kernel, &rings, items, threads);
        Contender::at_best_of(name, grids, "threads", run)
    };
    let ours = |count, grids, capacity| {
        let rings = Rings { kind: Kind::Ordered, count, capacity, items: None };
        contender("wavequeue", &our_kernel, grids, rings, (count as u64) << 25)
    };
    let fifo = |grids, capacity| {
        // Many laps, so that the first, in which nobody waits, counts for little.
        let items = 32 * capacity as u64;
        let rings =
            Rings { kind: Kind::Fifo(Duration::ZERO), count: 1, capacity, items: Some(items) };
        contender(fifo::NAME, &fifo_kernel, grids, rings, items)
    };
    let gpu = gpu.clone();
    let copy = Contender::new("device-to-host copy", move || copy(&gpu));
    let shape = |name, contenders| Shape::new(name, Unit::MillionsPerSecond, contenders);
    Ok(vec![
        shape(
            "to the host, one ring of 2^20",
            vec![ours(1, GRIDS, 1 << 20), fifo(&GRIDS[..4], 1 << 20)],
        ),
        shape(
            "to the host, one ring of 2^16",
            vec![ours(1, &[32768], 1 << 16), fifo(&[32768], 1 << 16)],
        ),
        shape("to the host, four rings of 2^16", vec![ours(4, &GRIDS[2..], 1 << 16), copy]),
    ])
}
