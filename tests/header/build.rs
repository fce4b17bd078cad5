//! Compiles the shipped header on the platform layer in cpp/loom_platform.hpp.

fn main() {
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .includes(["../../include", "cpp"])
        .define("WAVEQUEUE_PLATFORM", "\"loom_platform.hpp\"")
        .warnings_into_errors(true)
        .file("cpp/calls.cpp")
        .compile("calls");
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=../../include");
}
