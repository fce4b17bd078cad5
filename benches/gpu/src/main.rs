//! Prints a table of wavequeue beside its peers on GPU 0. Every run checks what it moved.

mod bounded;
mod fifo;
mod heap;
mod on_device;
mod pinned;
mod pool;
mod proxy;
mod round_trip;
mod runtime;
mod search;
mod table;
mod to_host;
mod tokens;

use clap::Parser;
use table::Shape;
use wavequeue::cuda::Gpu;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    /// Measure only the shapes whose name contains one of these.
    #[arg(default_value = "")]
    only: Vec<String>,
    /// Runs of each contender, after one to warm up.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

fn main() -> std::process::ExitCode {
    let Err(error) = compare(&Options::parse()) else { return std::process::ExitCode::SUCCESS };
    eprintln!("compare-gpu: {error}");
    std::process::ExitCode::FAILURE
}

fn compare(options: &Options) -> Result<()> {
    let gpu = Gpu::new(0)?;
    let mut shapes: Vec<Shape> = on_device::shapes(&gpu)?;
    shapes.extend(to_host::shapes(&gpu)?);
    shapes.push(round_trip::shape(&gpu)?);
    shapes.extend(runtime::shapes(&gpu)?);
    shapes.extend(bounded::shapes(&gpu)?);
    shapes.extend(tokens::shapes(&gpu)?);
    shapes.extend(search::shapes(&gpu)?);
    shapes.extend(pool::shapes(&gpu)?);
    shapes.extend(heap::shapes(&gpu)?);
    println!("{}, medians of {} interleaved runs\n", gpu.name(), options.rounds);
    println!("| shape | contender | median | our lead |\n|---|---|---|---|");
    (shapes.iter().filter(|shape| options.only.iter().any(|part| shape.name.contains(part))))
        .try_for_each(|shape| shape.measure(options.rounds.into()))
}
