//! A small shmem-style runtime whose processing elements (PEs) are processes on this machine.
//!
//!     cargo run --release --features shm --example shmem_runtime -- --pes 4
//!
//! Read `runtime` first. `examples/shmem_mpi` runs it and `histogram` over MPI instead of `node`.

mod histogram;
mod node;
mod runtime;

use clap::Parser;
use histogram::Histogram;
use node::Heaps;
use std::error::Error;
use std::os::fd::AsFd;
use std::process::{Child, Command, ExitCode};
use std::time::Duration;
use std::{env, io, thread};

/// Counts a random-access histogram on several processes, and checks it against a serial one.
#[derive(Parser)]
struct Options {
    /// The number of processing elements.
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    pes: u8,
    #[command(flatten)]
    histogram: Histogram,
    /// Given to each PE by the launcher, with the heaps as its standard input.
    #[arg(long, hide = true)]
    pe: Option<usize>,
}

/// The PEs that still run. Dropping it ends them, since they would wait for one that has failed.
struct Running(Vec<Child>);

impl Drop for Running {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn launch(pes: usize, words: usize) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (heaps, mut running) = (Heaps::create(pes, words)?, Running(Vec::new()));
    for pe in 0..pes {
        let mut command = Command::new(env::current_exe()?);
        command.arg(format!("--pe={pe}")).args(env::args_os().skip(1)).stdin(heaps.try_clone()?);
        running.0.push(command.spawn()?);
    }
    loop {
        let mut finished = 0;
        for (pe, child) in running.0.iter_mut().enumerate() {
            match child.try_wait()? {
                Some(status) if status.success() => finished += 1,
                Some(status) => return Err(format!("PE {pe} failed ({status})").into()),
                None => {}
            }
        }
        if finished == pes {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn run(Options { pes, histogram, pe }: Options) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (pes, words) = (pes.into(), histogram.words(pes.into()));
    let Some(pe) = pe else { return launch(pes, words) };
    let heaps = Heaps::map(io::stdin().as_fd().try_clone_to_owned()?.into(), pes, words)?;
    runtime::run(&mut heaps.join(pe)?, |runtime| histogram.run(runtime))
}

fn main() -> ExitCode {
    run(Options::parse()).map_or_else(
        |error| {
            eprintln!("shmem_runtime: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
