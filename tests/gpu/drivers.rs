//! Old drivers, and a program with no NVRTC. A child process finds a stand-in for the driver first
//! on its library path.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use crate::{in_child, launch, role};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use wavequeue::cuda::{self, Buffer, Error, Gpu, Heap, Queue};

#[track_caller]
fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// A folder with a driver that has `version`, and the C functions in `rest`.
fn driver(version: u32, rest: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let source = format!("int cuDriverGetVersion(int* v) {{ *v = {version}; return 0; }}\n{rest}");
    fs::write(folder.path().join("driver.c"), source).unwrap();
    let arguments = ["-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"];
    run(Command::new("cc").current_dir(&folder).args(arguments));
    folder
}

fn run_in_child(folder: &Path) {
    let paths =
        format!("{}:{}", folder.display(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    run(in_child(folder.to_str().unwrap()).env("LD_LIBRARY_PATH", paths));
}

/// The path of a library that this process has loaded.
fn loaded(name: &str) -> Option<String> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.split_whitespace().find(|word| word.contains(name)).map(str::to_owned)
}

#[test]
fn a_driver_from_before_cuda_12_is_named() {
    if role().is_none() {
        return run_in_child(driver(11080, "").path());
    }
    let message = "the NVIDIA driver is for CUDA 11.8, and 12.0 or later is needed";
    assert_eq!(Gpu::new(0).unwrap_err(), Error::Version(message.into()));
}

/// C that passes the crate's calls on to the real driver, except those that CUDA 12.4 added.
fn calls_of_cuda_12_0() -> String {
    let table = include_str!("../../src/cuda/driver.rs").split_once("Api {").unwrap().1;
    let functions = table.split_once('}').unwrap().0.split("fn ").skip(1);
    let names = functions.map(|function| function.split_once('(').unwrap().0);
    let parameters = ('a'..='k').map(|name| format!("long {name}")).collect::<Vec<_>>().join(",");
    let path = loaded("/libcuda.so").unwrap();
    let define = |name| {
        format!(
            "int {name}({parameters}) {{\n\
               int (*real)({parameters}) = dlsym(dlopen(\"{path}\", RTLD_NOW), \"{name}\");\n\
               return real(a, b, c, d, e, f, g, h, i, j, k);\n}}\n"
        )
    };
    String::from("#include <dlfcn.h>\n") + &names.map(define).collect::<String>()
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn compiled_code_runs_on_a_driver_for_cuda_12_2_without_nvrtc() {
    const SOURCE: &str = r#"
        extern "C" __global__ void send(wavequeue::StreamProducer<unsigned> out, unsigned* item) {
          out.push(wavequeue::Lane(), *item);
        }"#;
    let gpu = Gpu::new(0).unwrap();
    let Some(folder) = role() else {
        let folder = driver(12020, &calls_of_cuda_12_0());
        fs::write(folder.path().join("send.cu"), wavequeue::device_header() + SOURCE).unwrap();
        for form in ["-ptx", "-cubin"] {
            let arguments = ["-std=c++17", "-arch=native", form, "send.cu"];
            run(Command::new("nvcc").current_dir(&folder).args(arguments));
        }
        return run_in_child(folder.path());
    };
    assert!(loaded(&format!("{folder}/libcuda.so.1")).is_some());
    for file in ["send.ptx", "send.cubin"] {
        // SAFETY: nvcc has written the image.
        let module =
            unsafe { gpu.load(&fs::read(Path::new(&folder).join(file)).unwrap()) }.unwrap();
        let (out, mut rx) = cuda::stream_to_host::<u32>(&gpu, 128).unwrap();
        let item = Buffer::from_slice(&gpu, &[7u32]).unwrap();
        rx.close_after(&launch!(module, "send", [1, 2], out.handle(), item.address()));
        assert_eq!(rx.iter().collect::<Vec<_>>(), [7, 7]);
    }
    // SAFETY: it is neither a cubin nor a fatbin.
    assert!(matches!(unsafe { gpu.load(b"nonsense") }, Err(Error::Driver { .. })));
    Queue::<u32>::new(&gpu, 128).unwrap().close().unwrap();
    assert_eq!(Heap::new(&gpu, 64).unwrap().alloc(64), Ok(0));
    assert_eq!(loaded("libnvrtc"), None);
}
