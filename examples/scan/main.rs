//! Prints the byte offset of every occurrence of a pattern in a file or a pipe, in any order.
//!
//! Each lane compares at one offset. A wave ballots its hits and pushes them with one reservation,
//! while consumers print them.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod input;
mod print;

use clap::{Parser, ValueEnum};
use input::{Input, Totals};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

type Error = Box<dyn std::error::Error>;

/// Prints the byte offset of every occurrence of PATTERN in FILE, overlaps too, in any order.
#[derive(Parser)]
#[command(name = "scan")]
struct Options {
    /// Where the lanes run
    #[arg(long, value_enum, default_value_t = Device::Cpu)]
    device: Device,
    /// The bytes to look for
    pattern: OsString,
    /// A file or a pipe, or - for the standard input
    file: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Device {
    /// Waves in software, on all cores
    Cpu,
    /// The first NVIDIA GPU
    Cuda,
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match scan(&Options::parse()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            _ = writeln!(io::stderr(), "scan: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn scan(Options { device, pattern, file }: &Options) -> Result<(), Error> {
    let pattern = pattern.as_encoded_bytes();
    if pattern.is_empty() {
        return Err("the pattern is empty".into());
    }
    let input = Input::open(file)?;
    let (Totals { matches, bytes }, seconds) = match device {
        Device::Cpu => timed(|| input.search(pattern, |chunk| Ok(cpu::scan(pattern, chunk)?)))?,
        #[cfg(feature = "cuda")]
        Device::Cuda => {
            let scanner = cuda::Scanner::new()?;
            timed(|| scanner.scan(pattern, input))?
        }
        #[cfg(not(feature = "cuda"))]
        Device::Cuda => return Err("--device cuda needs a build with `--features cuda`".into()),
    };
    let rate = bytes as f64 / seconds / 1e6;
    writeln!(io::stderr(), "{matches} matches in {bytes} bytes, {seconds:.3} s, {rate:.0} MB/s")?;
    Ok(())
}

fn timed(work: impl FnOnce() -> Result<Totals, Error>) -> Result<(Totals, f64), Error> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}
