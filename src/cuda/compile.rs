//! CUDA C++ to machine code, through NVRTC, with the device header in reach.

use super::Error;
use cudarc::nvrtc::{result, sys};
use std::ffi::{CStr, CString};
use std::ptr;

struct Program(sys::nvrtcProgram);

/// Compiles `source` for compute capability `sm`, such as 90. It needs no GPU.
pub(super) fn cubin(source: &str, sm: i32) -> Result<Vec<u8>, Error> {
    // SAFETY: this only loads NVIDIA's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoNvrtc);
    }
    let text = |text: &str| CString::new(text).map_err(|nul| Error::Compile(nul.to_string()));
    let (source, header) = (text(source)?, text(&crate::device_header())?);
    let failed = |error: result::NvrtcError| Error::Compile(error.to_string());
    let mut program = Program(ptr::null_mut());
    // SAFETY: every string ends in a nul, there is one header with one name, and NVRTC writes as
    // many bytes of code as it has just announced.
    unsafe {
        let (name, include) = (c"kernel.cu".as_ptr(), c"wavequeue/wavequeue.hpp".as_ptr());
        sys::nvrtcCreateProgram(
            &mut program.0,
            source.as_ptr(),
            name,
            1,
            &header.as_ptr(),
            &include,
        )
        .result()
        .map_err(failed)?;
        // Without the last, NVRTC takes a kernel's generic lambdas for host code.
        let options = [&format!("--gpu-architecture=sm_{sm}"), "--std=c++17", "-default-device"];
        if result::compile_program(program.0, &options).is_err() {
            let log = result::get_program_log(program.0).map_err(failed)?;
            return Err(Error::Compile(CStr::from_ptr(log.as_ptr()).to_string_lossy().into()));
        }
        let mut len = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut len).result().map_err(failed)?;
        let mut cubin = vec![0u8; len];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(failed)?;
        Ok(cubin)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours. NVRTC refuses a null one.
        _ = unsafe { result::destroy_program(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::{Error, cubin};

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_template() {
        let source = include_str!("../../tests/gpu/kernels/every_template.cu");
        for sm in [75, 90] {
            let code = cubin(source, sm).unwrap_or_else(|error| panic!("{error}"));
            assert!(code.starts_with(b"\x7fELF"));
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_kernels_that_only_a_gpu_runs() {
        let source = concat!(
            "#define WORDS 3\n",
            include_str!("close.cu"),
            include_str!("../../examples/scan/scan.cu"),
            include_str!("../../tests/gpu/kernels/item.cu"),
            include_str!("../../tests/gpu/kernels/queue.cu"),
            include_str!("../../tests/gpu/kernels/stream.cu"),
            include_str!("../../tests/gpu/kernels/waits.cu"),
        );
        let code = cubin(source, 90).unwrap_or_else(|error| panic!("{error}"));
        assert!(code.starts_with(b"\x7fELF"));
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_reports_the_line_of_a_mistake() {
        let Err(Error::Compile(log)) = cubin("\nint x = nonsense;", 90) else {
            panic!("it compiled")
        };
        assert!(log.contains("kernel.cu(2)") && log.contains("nonsense"), "{log}");
    }
}
