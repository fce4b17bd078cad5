//! Prints the byte offset of every occurrence of a pattern in a file, in any order.
//!
//! Each lane compares at one offset. A wave ballots its hits and pushes them with one reservation,
//! while consumers print them.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod print;

use clap::{Parser, ValueEnum};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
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
    /// A file or a pipe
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
    let text = load(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let text = (*text).as_ref();
    let (hits, start) = match device {
        Device::Cpu => timed(|| Ok(cpu::scan(pattern, text)?))?,
        #[cfg(feature = "cuda")]
        Device::Cuda => {
            let scanner = cuda::Scanner::new()?;
            timed(|| scanner.scan(pattern, text))?
        }
        #[cfg(not(feature = "cuda"))]
        Device::Cuda => return Err("--device cuda needs a build with `--features cuda`".into()),
    };
    let (bytes, seconds) = (text.len(), start.elapsed().as_secs_f64());
    let rate = bytes as f64 / seconds / 1e6;
    Ok(writeln!(io::stderr(), "{hits} matches in {bytes} bytes, {seconds:.3} s, {rate:.0} MB/s")?)
}

fn timed(work: impl FnOnce() -> Result<u64, Error>) -> Result<(u64, Instant), Error> {
    let start = Instant::now();
    Ok((work()?, start))
}

/// Maps a file, or reads whatever cannot be mapped, such as a pipe, to its end.
fn load(path: &Path) -> io::Result<Box<dyn AsRef<[u8]>>> {
    let mut file = File::open(path)?;
    // SAFETY: like other search tools, this trusts that nobody shortens the file meanwhile.
    match unsafe { memmap2::Mmap::map(&file) } {
        Ok(mapping) if !mapping.is_empty() => Ok(Box::new(mapping)),
        _ => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Ok(Box::new(bytes))
        }
    }
}
