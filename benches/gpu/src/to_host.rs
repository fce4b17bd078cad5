//! From a running kernel to the host, in items of 16 bytes. The host reads every byte.

use crate::Result;
use crate::pinned::Pinned;
use crate::table::{Contender, Run, Shape, Unit, verify};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Instant;
use std::{array, hint, thread};
use wavequeue::cuda::{self, Buffer, Gpu, Kernel};
use wavequeue::launch::{Access, Args, Grid};
use wavequeue::stream::Consumer;

type Item = [u64; 2];

const THREADS: u32 = 256;
const GRIDS: &[u32] = &[1024, 2048, 4096, 8192, 32768];
const FIFO: &str = "MSCCL++-style FIFO (reimplemented)";

/// The count, and the sums of each half.
fn drain(rx: &mut Consumer<Item>) -> [u64; 3] {
    let (mut count, mut sums) = (0, [0u64; 2]);
    while let Ok(batch) = rx.read(1024) {
        count += batch.len() as u64;
        sums = batch.iter().fold(sums, |sums, item| [sums[0] + item[0], sums[1] + item[1]]);
    }
    [count, sums[0], sums[1]]
}

fn ours(gpu: &Gpu, kernel: &Kernel, rings: usize, threads: u32, capacity: usize) -> Result<Run> {
    let items = (rings as u64) << 25;
    let streams = (0..rings).map(|_| cuda::stream_to_host::<Item>(gpu, capacity));
    let (producers, consumers): (Vec<_>, Vec<_>) =
        streams.collect::<std::result::Result<_, _>>()?;
    let mut args = Args::new();
    args.set(0, &array::from_fn::<_, 4, _>(|ring| producers[ring % rings].handle()))?;
    args.set(1, &(rings as u32))?;
    args.set(2, &items)?;
    let start = Instant::now();
    // SAFETY: the kernel takes four streams of `Item`, how many of them differ, and a count.
    let launch = unsafe { kernel.launch(Grid::new([threads / THREADS], [THREADS])?, &args) }?;
    let totals = thread::scope(|scope| {
        let spawn = |mut rx: Consumer<Item>| {
            rx.close_after(&launch);
            scope.spawn(move || drain(&mut rx))
        };
        let drains: Vec<_> = consumers.into_iter().map(spawn).collect();
        let parts = drains.into_iter().map(|drain| drain.join().expect("a drain panicked"));
        parts.fold([0; 3], |all, part| array::from_fn(|i| all[i] + part[i]))
    });
    let time = start.elapsed();
    launch.wait()?;
    verify(items, totals[0], totals[1]).and(verify(items, totals[0], totals[2]))?;
    Ok(Run { items, time })
}

fn fifo(gpu: &Gpu, kernel: &Kernel, threads: u32, capacity: usize) -> Result<Run> {
    // Many laps, so that the first, in which nobody waits, counts for little.
    let (items, shift) = (32 * capacity as u64, capacity.ilog2());
    let (cursor, slots) = (Pinned::new(1)?, Pinned::new(2 * capacity)?);
    let mut args = Args::new();
    args.set_buffer(0, &Buffer::<u64>::zeroed(gpu, 1024)?, Access::ReadWrite)?;
    args.set(1, &cursor.address(0))?;
    args.set(2, &slots.address(0))?;
    args.set(3, &shift)?;
    args.set(4, &items)?;
    let start = Instant::now();
    // SAFETY: these are the kernel's parameters, and the pinned blocks outlive it.
    let launch = unsafe { kernel.launch(Grid::new([threads / THREADS], [THREADS])?, &args) }?;
    let (cursor, slots, mut sums) = (&cursor.words()[0], slots.words().as_chunks().0, [0; 2]);
    for ticket in 0..items {
        let ([low, high], parity) =
            (&slots[ticket as usize & (capacity - 1)], !(ticket >> shift) << 63);
        let high = loop {
            // Acquire: pairs with the kernel's store.
            match high.load(Acquire) ^ parity {
                high if high >> 63 == 0 => break high,
                _ => hint::spin_loop(),
            }
        };
        sums = [sums[0] + low.load(Relaxed), sums[1] + high];
        // Release: pairs with the kernel's load of the cursor.
        cursor.store(ticket + 1, Release);
    }
    let time = start.elapsed();
    launch.wait()?;
    verify(items, items, sums[0]).and(verify(items, items, sums[1]))?;
    Ok(Run { items, time })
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
    Ok(Run { items: WORDS as u64 / 2, time })
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(include_str!("to_host.cu"))?;
    let (our_kernel, fifo_kernel) = (module.kernel("ours")?, module.kernel("fifo")?);
    let ours = |rings, grids, capacity| {
        let (gpu, kernel) = (gpu.clone(), our_kernel.clone());
        Contender::at_best_of("wavequeue", grids, move |threads| {
            ours(&gpu, &kernel, rings, threads, capacity)
        })
    };
    let fifo = |grids, capacity| {
        let (gpu, kernel) = (gpu.clone(), fifo_kernel.clone());
        Contender::at_best_of(FIFO, grids, move |threads| fifo(&gpu, &kernel, threads, capacity))
    };
    let gpu = gpu.clone();
    let copy = Contender::new("device-to-host copy", move || copy(&gpu));
    let shape = |name, contenders| Shape { name, unit: Unit::MillionsPerSecond, contenders };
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
