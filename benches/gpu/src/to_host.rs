//! From a running kernel to the host, in items of 16 bytes. The host reads every byte.

use crate::pinned::Pinned;
use crate::proxy::{Kind, Rings};
use crate::table::{Contender, Run, Shape, Unit, verify};
use crate::{Result, fifo};
use std::time::{Duration, Instant};
use wavequeue::cuda::{Buffer, Gpu, Kernel};
use wavequeue::launch::Grid;

const THREADS: u32 = 256;
/// Sixteen laps of the largest ring, so that the first, in which nobody waits, counts for little.
const ITEMS: u64 = 1 << 24;
/// Every contender gets the best of these thread counts.
const GRIDS: &[u32] = &[256, 512, 1024, 2048, 4096, 8192, 32768];

fn run(gpu: &Gpu, kernel: &Kernel, rings: &Rings, threads: u32) -> Result<Run> {
    let drained = rings.drain(gpu, |mut args| {
        args.set(1, &ITEMS)?;
        // SAFETY: the kernel takes rings of this kind, and a count.
        Ok(unsafe { kernel.launch(Grid::new([threads / THREADS], [THREADS])?, &args) }?)
    })?;
    drained.totals.sums.iter().try_for_each(|&sum| verify(ITEMS, drained.totals.count, sum))?;
    Ok(Run::Rate { items: ITEMS, time: drained.time })
}

/// One copy of 256 MiB into pinned memory. Nobody reads it while the clock runs.
pub fn copy(gpu: &Gpu, item_bytes: u64) -> Result<Run> {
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
    Ok(Run::Rate { items: 8 * WORDS as u64 / item_bytes, time })
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(concat!(include_str!("fifo.cu"), include_str!("to_host.cu")))?;
    let (our_kernel, fifo_kernel) = (module.kernel("ours")?, module.kernel("fifo")?);
    let contenders = |count, capacity| {
        // Each ring needs a workgroup.
        let grids = &GRIDS[GRIDS.partition_point(|&threads| threads < count as u32 * THREADS)..];
        let contender = |name, kernel: &Kernel, kind| {
            let (gpu, kernel) = (gpu.clone(), kernel.clone());
            let rings = Rings { kind, count, capacity, items: Some(ITEMS / count as u64) };
            Contender::at_best_of(name, grids, "threads", move |threads| {
                run(&gpu, &kernel, &rings, threads)
            })
        };
        vec![
            contender("wavequeue", &our_kernel, Kind::Ordered),
            contender(fifo::NAME, &fifo_kernel, Kind::Fifo(Duration::ZERO)),
            contender(fifo::PACED_NAME, &fifo_kernel, Kind::Fifo(Duration::from_micros(10))),
        ]
    };
    let (mut four_rings, gpu) = (contenders(4, 1 << 16), gpu.clone());
    four_rings.push(Contender::new("device-to-host copy", move || copy(&gpu, 16)));
    let shape = |name, contenders| Shape::new(name, Unit::MillionsPerSecond, contenders);
    Ok(vec![
        shape("to the host, one ring of 2^20", contenders(1, 1 << 20)),
        shape("to the host, one ring of 2^16", contenders(1, 1 << 16)),
        shape("to the host, four rings of 2^16", four_rings),
    ])
}
