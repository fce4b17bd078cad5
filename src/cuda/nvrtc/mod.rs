//! CUDA C++ to machine code, through NVRTC, with the device header in reach.
//!
//! Each release of NVRTC knows a range of GPUs, and its code needs a driver of its own major version
//! or a later one. The newest release that suits both is used.

use super::error::Error;
use super::library::{self, Code, Version, functions};
use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;

/// The newest first. The last two are there so that an error can name their version.
const NAMES: [&str; 4] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll", "nvrtc.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]
};

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Program(usize);

functions! {
    /// What every NVRTC has.
    Identity {
        fn nvrtcVersion(major: &mut i32, minor: &mut i32);
    }
}

functions! {
    /// What NVRTC has from CUDA 12.0 on, as `nvrtc.h` declares it.
    Api {
        fn nvrtcGetNumSupportedArchs(count: &mut i32);
        fn nvrtcGetSupportedArchs(archs: *mut i32);
        fn nvrtcCreateProgram(
            program: &mut Program, source: *const c_char, name: *const c_char, header_count: i32,
            headers: &*const c_char, header_names: &*const c_char);
        fn nvrtcDestroyProgram(program: &mut Program);
        fn nvrtcCompileProgram(program: Program, count: i32, options: *const *const c_char);
        fn nvrtcGetProgramLogSize(program: Program, len: &mut usize);
        fn nvrtcGetProgramLog(program: Program, log: *mut u8);
        fn nvrtcGetCUBINSize(program: Program, len: &mut usize);
        fn nvrtcGetCUBIN(program: Program, cubin: *mut u8);
    }
}

/// Compiles `source` for compute capability `sm`, such as 90, and for a driver. It needs no GPU.
pub(super) fn cubin(source: &str, sm: i32, driver: Version) -> Result<Vec<u8>, Error> {
    static OPEN: [OnceLock<Result<Nvrtc, Error>>; 4] = [const { OnceLock::new() }; 4];
    let mut error = Error::NoNvrtc;
    for (name, nvrtc) in NAMES.into_iter().zip(&OPEN) {
        let nvrtc = nvrtc.get_or_init(|| Nvrtc::open(name)).as_ref().map_err(Error::clone);
        match nvrtc.and_then(|nvrtc| nvrtc.check(sm, driver).map(|()| nvrtc)) {
            Ok(nvrtc) => return nvrtc.cubin(source, sm),
            Err(first) if error == Error::NoNvrtc => error = first,
            Err(_) => {}
        }
    }
    Err(error)
}

struct Nvrtc {
    version: Version,
    /// The compute capabilities that it compiles for.
    targets: Vec<i32>,
    api: Api,
}

impl Nvrtc {
    fn open(name: &str) -> Result<Self, Error> {
        let library = library::open(name).ok_or(Error::NoNvrtc)?;
        let (mut version, mut count) = (Version::OLDEST, 0);
        // SAFETY: the tables follow `nvrtc.h`, and the list has room for as many as were announced.
        unsafe {
            let identity = Identity::of(library).ok_or(Error::NoNvrtc)?;
            identity.nvrtcVersion(&mut version.major, &mut version.minor).map_err(failed)?;
            if version < Version::OLDEST {
                let oldest = Version::OLDEST;
                return Err(Error::Version(format!(
                    "NVRTC is version {version}, and {oldest} or later is needed"
                )));
            }
            let api = Api::of(library).ok_or(Error::NoNvrtc)?;
            api.nvrtcGetNumSupportedArchs(&mut count).map_err(failed)?;
            let mut targets = vec![0; count as usize];
            api.nvrtcGetSupportedArchs(targets.as_mut_ptr()).map_err(failed)?;
            Ok(Self { version, targets, api })
        }
    }

    fn check(&self, sm: i32, driver: Version) -> Result<(), Error> {
        let problem = if sm < 70 {
            format!("this GPU is sm_{sm}, and sm_70 or later is needed")
        } else if !self.targets.contains(&sm) {
            let remedy = if sm < 75 { "CUDA 12's" } else { "a later one" };
            format!("NVRTC {} cannot compile for this GPU, sm_{sm}: use {remedy}", self.version)
        } else if self.version.major > driver.major {
            format!("NVRTC {} is too new for a driver for CUDA {driver}", self.version)
        } else {
            return Ok(());
        };
        Err(Error::Version(problem))
    }

    fn cubin(&self, source: &str, sm: i32) -> Result<Vec<u8>, Error> {
        self.compile(source, &format!("sm_{sm}"), |program| {
            let mut len = 0;
            // SAFETY: the program is compiled, and NVRTC writes as many bytes as it announces.
            unsafe {
                self.api.nvrtcGetCUBINSize(program, &mut len)?;
                let mut cubin = vec![0; len];
                self.api.nvrtcGetCUBIN(program, cubin.as_mut_ptr()).map(|()| cubin)
            }
        })
    }

    /// Gives what `output` gets from the compiled program.
    fn compile(
        &self,
        source: &str,
        target: &str,
        output: impl FnOnce(Program) -> Result<Vec<u8>, Code>,
    ) -> Result<Vec<u8>, Error> {
        let text = |text: &str| CString::new(text).map_err(|nul| Error::Compile(nul.to_string()));
        let (source, header) = (text(source)?, text(&crate::device_header())?);
        let target = text(&format!("--gpu-architecture={target}"))?;
        // Without the last, NVRTC takes a kernel's generic lambdas for host code.
        let options = [&*target, c"--std=c++17", c"-default-device"].map(CStr::as_ptr);
        let (name, include) = (c"kernel.cu".as_ptr(), c"wavequeue/wavequeue.hpp".as_ptr());
        let (api, mut program) = (&self.api, Program::default());
        // SAFETY: every string ends in a nul, there is one header with one name, and the program is
        // destroyed last.
        unsafe {
            api.nvrtcCreateProgram(
                &mut program,
                source.as_ptr(),
                name,
                1,
                &header.as_ptr(),
                &include,
            )
            .map_err(failed)?;
            let code =
                match api.nvrtcCompileProgram(program, options.len() as i32, options.as_ptr()) {
                    Ok(()) => output(program).map_err(failed),
                    Err(_) => Err(self.log(program).map_or_else(failed, Error::Compile)),
                };
            _ = api.nvrtcDestroyProgram(&mut program);
            code
        }
    }

    /// # Safety
    /// The program is alive.
    unsafe fn log(&self, program: Program) -> Result<String, Code> {
        let mut len = 0;
        // SAFETY: NVRTC writes as many bytes as it announces.
        unsafe {
            self.api.nvrtcGetProgramLogSize(program, &mut len)?;
            let mut log = vec![0; len];
            self.api.nvrtcGetProgramLog(program, log.as_mut_ptr())?;
            Ok(String::from_utf8_lossy(&log).trim_end_matches('\0').into())
        }
    }
}

fn failed(Code(code): Code) -> Error {
    Error::Compile(format!("NVRTC failed with error {code}"))
}

#[cfg(test)]
mod tests;
