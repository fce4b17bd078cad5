//! A shmem-style runtime that kernels drive, whose processing elements (PEs) are processes on this
//! machine. `docs/runtime.md` is the guide to it.
//!
//!     cargo run --release --features shm --example shmem_runtime -- --pes 4
//!     cargo run --release --features shm,cuda --example shmem_runtime -- --device cuda
//!
//! `examples/shmem_mpi` has the same `runtime` and `programs`, with MPI in place of `node`.

mod copy;
mod node;
mod programs;
mod runtime;

use clap::Parser;
use node::Heaps;
use programs::Program;
use runtime::{Error, Layout};
use std::os::fd::AsFd;
use std::process::{Command, ExitCode};
use std::{env, io, thread};

/// Runs a shmem program on several processes, and checks it against a serial run.
#[derive(Parser)]
struct Options {
    /// The number of processing elements.
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    pes: u8,
    #[command(flatten)]
    program: Program,
    /// Given to each PE by the launcher, with the heaps as its standard input.
    #[arg(long, hide = true)]
    pe: Option<usize>,
}

/// Starts the PEs and waits for them. It ends none: they notice each other's failures.
fn launch(pes: usize, layout: Layout) -> Result<(), Error> {
    let heaps = Heaps::create(pes, layout)?;
    let run = |pe| -> Result<bool, Error> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(format!("--pe={pe}")).args(env::args_os().skip(1));
        Ok(command.stdin(heaps.file.try_clone()?).status()?.success())
    };
    let has_failed = |pe| {
        let is_done = run(pe).inspect_err(|error| eprintln!("cannot start PE {pe}: {error}"));
        // One that never joined would not be missed, so the launcher joins and leaves in its name.
        (!is_done.unwrap_or(false)).then(|| heaps.join(pe)).is_some()
    };
    let failures = thread::scope(|s| {
        let threads: Vec<_> = (0..pes).map(|pe| s.spawn(move || has_failed(pe))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join())
            .filter(|end| !matches!(end, Ok(false)))
            .count()
    });
    if failures == 0 { Ok(()) } else { Err(format!("{failures} of {pes} PEs failed").into()) }
}

fn run(Options { pes, program, pe }: Options) -> Result<(), Error> {
    let (pes, layout) = (pes.into(), program.layout(pes.into())?);
    let Some(pe) = pe else { return launch(pes, layout) };
    let heaps = Heaps::map(io::stdin().as_fd().try_clone_to_owned()?.into(), pes, layout)?;
    let mut node = heaps.join(pe)?;
    program.run(&mut node).map_err(|error| format!("PE {pe}: {error}"))?;
    node.finish();
    Ok(())
}

fn main() -> ExitCode {
    run(Options::parse()).map_or_else(
        |error| {
            // One write, so that the PEs' lines do not mix.
            let line = format!("shmem_runtime: {error}\n");
            eprint!("{line}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
