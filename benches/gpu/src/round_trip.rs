//! From the host to a persistent kernel and back, one `u64` at a time.

use crate::Result;
use crate::pinned::Pinned;
use crate::table::{Contender, Run, Shape, Unit};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;
use wavequeue::cuda::{self, Gpu, Kernel};
use wavequeue::launch::{Args, Grid};

const TRIPS: u64 = 20_000;

/// The first trip waits for the kernel to start, and is not timed.
fn time(mut trip: impl FnMut(u64) -> Result<u64>) -> Result<Run> {
    trip(1)?;
    let start = Instant::now();
    for number in 2..=TRIPS {
        if trip(number)? != number + 1 {
            return Err("a reply is wrong".into());
        }
    }
    Ok(Run::Rate { items: TRIPS - 1, time: start.elapsed() })
}

fn ours(gpu: &Gpu, kernel: &Kernel, grid: Grid) -> Result<Run> {
    let (mut tx, requests) = cuda::stream_to_device::<u64>(gpu, 1024)?;
    let (replies, mut rx) = cuda::stream_to_host::<u64>(gpu, 1024)?;
    let mut args = Args::new();
    args.set(0, &requests.handle())?;
    args.set(1, &replies.handle())?;
    // SAFETY: these are the kernel's parameters.
    let launch = unsafe { kernel.launch(grid, &args) }?;
    let run = time(|number| {
        tx.push(number)?;
        Ok(rx.pop()?)
    });
    tx.close();
    launch.wait()?;
    run
}

fn flag(kernel: &Kernel) -> Result<Run> {
    let flags = Pinned::new(32)?;
    let (request, reply) = (&flags.words()[0], &flags.words()[16]);
    let mut args = Args::new();
    args.set(0, &flags.address(0))?;
    args.set(1, &flags.address(16))?;
    args.set(2, &TRIPS)?;
    // SAFETY: these are the kernel's parameters, and the flags outlive it.
    let launch = unsafe { kernel.launch(Grid::new([1], [1])?, &args) }?;
    let run = time(|number| {
        // Release: pairs with the kernel's load.
        request.store(number, Release);
        loop {
            // Acquire: pairs with the kernel's store.
            match reply.load(Acquire) {
                answer if answer > number => return Ok(answer),
                _ => std::hint::spin_loop(),
            }
        }
    });
    launch.wait()?;
    run
}

pub fn shape(gpu: &Gpu) -> Result<Shape> {
    let module = gpu.compile(include_str!("round_trip.cu"))?;
    let ours = |name, grid| -> Result<Contender> {
        let (gpu, kernel) = (gpu.clone(), module.kernel("ours")?);
        Ok(Contender::new(name, move || ours(&gpu, &kernel, grid)))
    };
    let flag_kernel = module.kernel("flag")?;
    let contenders = vec![
        ours("wavequeue", Grid::new([1], [1])?)?,
        ours("wavequeue, 1056 waiting", Grid::new([132], [256])?)?,
        Contender::new("bare flag", move || flag(&flag_kernel)),
    ];
    Ok(Shape::new("host to device and back", Unit::Microseconds, contenders))
}
