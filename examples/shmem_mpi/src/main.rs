//! The `shmem_runtime` example beyond one machine: each MPI rank is a processing element.
//! `docs/runtime.md` says how to start it.

#[path = "../../shmem_runtime/programs/mod.rs"]
mod programs;
#[path = "../../shmem_runtime/runtime/mod.rs"]
mod runtime;
mod window;

use clap::Parser;
use mpi::Threading;
use mpi::traits::Communicator;
use std::process::ExitCode;
use window::Window;

/// Runs a shmem program over MPI, and checks it against a serial run.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    program: programs::Program,
}

fn main() -> ExitCode {
    let Options { program } = Options::parse();
    // Only the proxy calls MPI, and it is the main thread.
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    assert!(threading >= Threading::Funneled, "this MPI does not allow threads");
    let world = universe.world();
    let ran = program.layout(world.size() as usize).and_then(|layout| {
        let window = Window::new(&world, layout)?;
        program.run(&mut window.transport())
    });
    let Err(error) = ran else { return ExitCode::SUCCESS };
    // No rank ends before all have come to finalize MPI, so each gets to say this.
    let line = format!("shmem-mpi: PE {}: {error}\n", world.rank());
    eprint!("{line}");
    ExitCode::FAILURE
}
