//! Compiles the shipped header on the platform layer in cpp/loom_*platform.hpp.

fn main() {
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .includes(["../../include", "cpp"])
        .define("WAVEQUEUE_PLATFORM", "\"loom_platform.hpp\"")
        .define("WAVEQUEUE_HOST_PLATFORM", "\"loom_host_platform.hpp\"")
        .warnings_into_errors(true)
        .files(["cpp/calls.cpp", "cpp/host_calls.cpp"])
        .compile("calls");
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=../../include");
}
