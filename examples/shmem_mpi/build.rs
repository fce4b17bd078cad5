//! Compiles the constants that the `mpi` crate lacks, against the same MPI as that crate finds.

fn main() {
    let mpi = build_probe_mpi::probe().expect("an MPI is installed");
    cc::Build::new()
        .file("src/constants.c")
        .includes(&mpi.include_paths)
        .warnings_into_errors(true)
        .compile("constants");
    println!("cargo::rerun-if-changed=src/constants.c");
}
