//! Copies the C++ headers to where maturin can pack them. It takes no file from outside this folder.

use std::path::Path;
use std::{env, fs, io};

const HEADERS: &str = "../include/wavequeue";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HEADERS}");
    let copies =
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("include/wavequeue");
    if copies.exists() {
        fs::remove_dir_all(&copies)?;
    }
    fs::create_dir_all(&copies)?;
    for header in fs::read_dir(HEADERS)? {
        let header = header?;
        fs::copy(header.path(), copies.join(header.file_name()))?;
    }
    Ok(())
}
