//! Stresses the page heap from kernels, in software or on a GPU, and checks every result.
//!
//!     cargo run --release --example heap_stress
//!     cargo run --release --features cuda --example heap_stress -- --device cuda --full

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use clap::{Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use std::process::ExitCode;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HEAP_BYTES: usize = 64 << 20;
const WORKGROUPS: u32 = 512;
const THREADS: u32 = 512;
/// The threads that race to exhaust the heap.
const RACERS: u32 = 64;

#[derive(Parser)]
#[command(about = "Stresses the page heap from kernels, and checks every result")]
struct Options {
    /// Where the kernels run
    #[arg(long, value_enum, default_value_t = Place::Cpu)]
    device: Place,
    /// Rounds of the one-kernel loop. The three-kernel loop makes a fifth as many
    #[arg(long, default_value_t = 100)]
    rounds: u32,
    /// The same as --rounds 100000
    #[arg(long, conflicts_with = "rounds")]
    full: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Place {
    Cpu,
    Cuda,
}

/// How a round allocates, writes and frees.
#[derive(Clone, Copy)]
enum Kernels {
    One,
    Three,
}

/// A heap of `HEAP_BYTES`, and the kernels that use it.
trait Device {
    fn available(&self) -> Result<usize>;
    /// Allocates from the host, and returns the offset.
    fn alloc(&self, size: usize) -> Result<usize>;
    fn free(&self, offset: usize) -> Result<()>;
    /// Each of `RACERS` threads allocates `size` until it is refused. Returns all the offsets.
    fn exhaust(&self, size: usize) -> Result<Vec<usize>>;
    /// Poisons the outputs. Then in each workgroup the first thread allocates, all write their
    /// global ids plus `round`, and the last copies the block to the output and frees it.
    fn round(&self, kernels: Kernels, round: u32) -> Result<Vec<u32>>;
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("heap_stress: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let device: Box<dyn Device> = match options.device {
        Place::Cpu => Box::new(cpu::Software::new()?),
        #[cfg(feature = "cuda")]
        Place::Cuda => Box::new(cuda::Cuda::new()?),
        #[cfg(not(feature = "cuda"))]
        Place::Cuda => return Err("--device cuda needs a build with --features cuda".into()),
    };
    for host_bytes in [None, Some(HEAP_BYTES / 8 * 5 + 1)] {
        for size in [1024 * 1024, 1025 * 1025, HEAP_BYTES + 1] {
            exhaust(&*device, size, host_bytes)?;
        }
    }
    let rounds = if options.full { 100_000 } else { options.rounds };
    repeat(&*device, Kernels::One, rounds, "one kernel")?;
    repeat(&*device, Kernels::Three, rounds.div_ceil(5), "three kernels")
}

/// Checks that exactly as many chunks of `size` are given out as fit beside the host's block.
fn exhaust(device: &dyn Device, size: usize, host_bytes: Option<usize>) -> Result<()> {
    let rounded = |size: usize| size.next_multiple_of(wavequeue::Heap::PAGE);
    let mut blocks = Vec::new();
    if let Some(bytes) = host_bytes {
        blocks.push((device.alloc(bytes)?, rounded(bytes)));
    }
    let room = device.available()?;
    let chunks = device.exhaust(size)?;
    let total = chunks.len() * rounded(size);
    if chunks.len() != room / rounded(size) || device.available()? != room - total {
        return Err(format!("{} chunks of {size} bytes came from {room}", chunks.len()).into());
    }
    blocks.extend(chunks.iter().map(|&offset| (offset, rounded(size))));
    blocks.sort_unstable();
    if blocks.windows(2).any(|pair| pair[0].0 + pair[0].1 > pair[1].0) {
        return Err(format!("blocks overlap: {blocks:?}").into());
    }
    blocks.into_iter().try_for_each(|(offset, _)| device.free(offset))?;
    check_empty(device)?;
    println!("ok: {} chunks of {size} bytes, {total} of {room} free bytes", chunks.len());
    Ok(())
}

fn repeat(device: &dyn Device, kernels: Kernels, rounds: u32, name: &'static str) -> Result<()> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(rounds.into()).with_style(style).with_message(name);
    let start = Instant::now();
    for round in 0..rounds {
        let out = device.round(kernels, round)?;
        let is_right = |(id, value): (u32, &u32)| *value == id.wrapping_add(round);
        let right = (0..WORKGROUPS * THREADS).zip(&out).filter(|&pair| is_right(pair)).count();
        if right != (WORKGROUPS * THREADS) as usize {
            return Err(format!("{name}, round {round}: only {right} outputs are right").into());
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    check_empty(device)?;
    println!(
        "ok: {rounds} rounds of {WORKGROUPS} x {THREADS} threads as {name}, {:.1?}",
        start.elapsed()
    );
    Ok(())
}

fn check_empty(device: &dyn Device) -> Result<()> {
    match HEAP_BYTES - device.available()? {
        0 => Ok(()),
        leaked => Err(format!("{leaked} bytes were never freed").into()),
    }
}
