//! Compiles the wrappers around rte_ring's inline functions.

fn main() {
    #[cfg(feature = "dpdk")]
    {
        let dpdk = pkg_config::Config::new()
            .cargo_metadata(false)
            .probe("libdpdk")
            .expect("install libdpdk-dev");
        let mut build = cc::Build::new();
        build.file("src/rte_ring.c").includes(&dpdk.include_paths).flags([
            "-include",
            "rte_config.h",
            "-march=corei7",
        ]);
        build.compile("rte_ring_calls");
        println!("cargo::rustc-link-lib=rte_ring");
    }
    println!("cargo::rerun-if-changed=src/rte_ring.c");
}
