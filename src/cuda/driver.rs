//! The part of the CUDA driver's API that the crate uses, as `cuda.h` declares it.
//!
//! Invariant: the driver's version is checked before any function is looked up that might be missing.

use super::error::Error;
use super::library::{self, Code, Version, functions};
use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

macro_rules! opaque {
    ($($name:ident)*) => {$(
        /// One of the driver's handles. They belong to no thread.
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub(super) struct $name(usize);
    )*};
}
opaque!(CUcontext CUstream CUevent CUmodule CUfunction);

pub(super) const OUT_OF_MEMORY: Code = Code(2);
pub(super) const NO_DEVICE: Code = Code(100);
pub(super) const NOT_FOUND: Code = Code(500);
pub(super) const NOT_READY: Code = Code(600);

pub(super) const STREAM_NON_BLOCKING: u32 = 1;
pub(super) const EVENT_DISABLE_TIMING: u32 = 2;
pub(super) const LIMIT_STACK_SIZE: u32 = 0;
pub(super) const CAPTURE_MODE_RELAXED: u32 = 2;
/// The flag that maps host memory for the device, both to allocate it and to register it.
pub(super) const DEVICE_MAP: u32 = 2;

#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum DeviceAttribute {
    MultiprocessorCount = 16,
    ComputeCapabilityMajor = 75,
    ComputeCapabilityMinor = 76,
    MaxSharedMemoryPerBlockOptIn = 97,
}

#[derive(Clone, Copy)]
#[repr(u32)]
#[allow(clippy::enum_variant_names, reason = "the driver's names")]
pub(super) enum FunctionAttribute {
    SharedSizeBytes = 1,
    LocalSizeBytes = 3,
    MaxDynamicSharedSizeBytes = 8,
}

functions! {
    /// What every driver has.
    Identity {
        fn cuDriverGetVersion(version: &mut i32);
    }
}

functions! {
    /// What a driver has from CUDA 12.0 on.
    Api {
        fn cuInit(flags: u32);
        fn cuGetErrorString(code: u32, text: &mut *const c_char);
        fn cuDeviceGetCount(count: &mut i32);
        fn cuDeviceGet(device: &mut i32, ordinal: i32);
        fn cuDeviceGetName(name: *mut u8, len: i32, device: i32);
        fn cuDeviceGetAttribute(value: &mut i32, attribute: DeviceAttribute, device: i32);
        fn cuDevicePrimaryCtxRetain(context: &mut CUcontext, device: i32);
        fn cuCtxPushCurrent_v2(context: CUcontext);
        fn cuCtxPopCurrent_v2(context: &mut CUcontext);
        fn cuCtxGetLimit(value: &mut usize, limit: u32);
        fn cuCtxSetLimit(limit: u32, value: usize);
        fn cuThreadExchangeStreamCaptureMode(mode: &mut u32);
        fn cuStreamCreate(stream: &mut CUstream, flags: u32);
        fn cuStreamSynchronize(stream: CUstream);
        fn cuEventCreate(event: &mut CUevent, flags: u32);
        fn cuEventRecord(event: CUevent, stream: CUstream);
        fn cuEventQuery(event: CUevent);
        fn cuEventSynchronize(event: CUevent);
        fn cuEventDestroy_v2(event: CUevent);
        fn cuMemAlloc_v2(address: &mut u64, bytes: usize);
        fn cuMemFree_v2(address: u64);
        fn cuMemFreeAsync(address: u64, stream: CUstream);
        fn cuMemHostAlloc(base: &mut *mut u8, bytes: usize, flags: u32);
        fn cuMemFreeHost(base: *mut u8);
        fn cuMemHostRegister_v2(base: *mut u8, bytes: usize, flags: u32);
        fn cuMemHostUnregister(base: *mut u8);
        fn cuMemHostGetDevicePointer_v2(address: &mut u64, base: *mut u8, flags: u32);
        fn cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: CUstream);
        fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: CUstream);
        fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: CUstream);
        fn cuModuleLoadData(module: &mut CUmodule, image: *const c_void);
        fn cuModuleUnload(module: CUmodule);
        fn cuModuleGetFunction(function: &mut CUfunction, module: CUmodule, name: *const c_char);
        fn cuFuncGetAttribute(value: &mut i32, attribute: FunctionAttribute, function: CUfunction);
        fn cuFuncSetAttribute(function: CUfunction, attribute: FunctionAttribute, value: i32);
        fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
            count: &mut i32, function: CUfunction, threads: i32, shared_bytes: usize);
        fn cuLaunchKernel(
            function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32,
            block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32, stream: CUstream,
            parameters: *const *const u8, extra: *const *const c_void);
    }
}

functions! {
    /// What CUDA 12.4 added, to look into a module.
    Reflection {
        fn cuModuleGetFunctionCount(count: &mut u32, module: CUmodule);
        fn cuModuleEnumerateFunctions(functions: *mut CUfunction, count: u32, module: CUmodule);
        fn cuFuncLoad(function: CUfunction);
        fn cuFuncGetParamInfo(
            function: CUfunction, index: usize, offset: &mut usize, size: &mut usize);
    }
}

pub(super) struct Driver {
    pub(super) version: Version,
    pub(super) api: Api,
    pub(super) reflection: Option<Reflection>,
}

impl Driver {
    pub(super) fn get() -> Result<&'static Self, Error> {
        static DRIVER: LazyLock<Result<Driver, Error>> = LazyLock::new(Driver::open);
        DRIVER.as_ref().map_err(Error::clone)
    }

    fn open() -> Result<Self, Error> {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let (library, mut number) = (library::open(name).ok_or(Error::NoDriver)?, 0);
        // SAFETY: the tables follow `cuda.h`, and a driver gives its version before it is started.
        unsafe {
            let identity = Identity::of(library).ok_or(Error::NoDriver)?;
            identity.cuDriverGetVersion(&mut number).map_err(|_| Error::NoDriver)?;
            let version = Version { major: number / 1000, minor: number % 1000 / 10 };
            if version < Version::OLDEST {
                let oldest = Version::OLDEST;
                return Err(Error::Version(format!(
                    "the NVIDIA driver is for CUDA {version}, and {oldest} or later is needed"
                )));
            }
            let api = Api::of(library).ok_or(Error::NoDriver)?;
            Ok(Self { version, api, reflection: Reflection::of(library) })
        }
    }
}

/// Adds to a driver's error what was being done.
pub(super) trait Doing<T> {
    fn doing(self, action: &'static str) -> Result<T, Error>;
}

impl<T> Doing<T> for Result<T, Code> {
    fn doing(self, action: &'static str) -> Result<T, Error> {
        self.or_else(|Code(code)| {
            let mut text = std::ptr::null();
            // SAFETY: on success the text is a static string of the driver's.
            let message = unsafe {
                let found = Driver::get()?.api.cuGetErrorString(code, &mut text);
                found.map_or(c"unknown", |()| CStr::from_ptr(text))
            };
            Err(Error::Driver { action, code, message: message.to_string_lossy().into_owned() })
        })
    }
}
