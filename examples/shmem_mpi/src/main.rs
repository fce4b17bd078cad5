//! The `shmem_runtime` example beyond one machine: each MPI rank is a processing element.
//! `docs/processes.md` says how to start it.

#[path = "../../shmem_runtime/histogram.rs"]
mod histogram;
#[path = "../../shmem_runtime/runtime.rs"]
mod runtime;
mod window;

use clap::Parser;
use mpi::Threading;
use mpi::traits::Communicator;

/// Counts a random-access histogram over MPI, and checks it against a serial one.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    histogram: histogram::Histogram,
}

fn main() {
    let Options { histogram } = Options::parse();
    // Only the proxy calls MPI, and it is the main thread.
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    assert!(threading >= Threading::Funneled, "this MPI does not allow threads");
    let world = universe.world();
    let mut window = window::Window::new(&world, histogram.words(world.size() as usize));
    if let Err(error) = runtime::run(&mut window, |runtime| histogram.run(runtime)) {
        eprintln!("shmem-mpi: {error}");
        world.abort(1);
    }
}
