//! The crate's owners leave the program's kernels, captures, context and memory alone.

use crate::{Program, grid};
use cudarc::driver::{CudaContext, PushKernelArg, result, sys};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use wavequeue::Refusal;
use wavequeue::cuda::{self, Buffer, Gpu, Heap, Module, Pool, Queue};
use wavequeue::launch::{Args, Grid};
use wavequeue::shm::StreamSegment;
use wavequeue::wave::Width;

/// Loads all the code that [`use_every_owner`] needs, since a load waits for running kernels.
fn load() -> (Gpu, Module) {
    let gpu = Gpu::new(0).unwrap();
    let source = concat!("#include <wavequeue/wavequeue.hpp>\n", include_str!("kernels.cu"));
    drop(Queue::<u32>::new(&gpu, 128).unwrap());
    (gpu.clone(), gpu.compile(source).unwrap())
}

/// Makes, uses and drops one of each.
fn use_every_owner((gpu, module): (Gpu, Module)) {
    let segment = StreamSegment::<u32>::anonymous(128).unwrap();
    let shared = (cuda::stream_to_process(&gpu, &segment).unwrap(), segment.consumer().unwrap());
    for (out, mut rx) in [cuda::stream_to_host(&gpu, 128).unwrap(), shared] {
        let (kernel, mut args) = (module.kernel("count_up").unwrap(), Args::new());
        args.set(0, &out.handle()).unwrap();
        // SAFETY: this is the kernel's parameter.
        let launch = unsafe { kernel.launch(Grid::new([1], [64]).unwrap(), &args) }.unwrap();
        launch.wait().unwrap();
        out.close().unwrap();
        assert_eq!((rx.iter().count(), rx.ending()), (64, Some(Refusal::Closed)));
    }
    cuda::stream_to_device::<u32>(&gpu, 128).unwrap().0.push(1).unwrap();
    Queue::<u32>::new(&gpu, 128).unwrap().close().unwrap();
    Pool::new(&gpu, 1, Width::WAVE32).unwrap().fill(&[0u32; 32]).unwrap();
    assert_eq!(Heap::new(&gpu, 64).unwrap().alloc(64), Ok(0));
    assert_eq!(Buffer::from_slice(&gpu, &[7u8; 1 << 16]).unwrap().to_vec().unwrap()[9], 7);
    drop(Buffer::<u8>::zeroed(&gpu, 64 << 20).unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn no_owner_waits_beside_a_strangers_kernel() {
    let (program, loaded) = (Program::get(), load());
    let (flag, address) = program.pinned(4);
    // SAFETY: the block is aligned, and never freed.
    let release = unsafe { AtomicU32::from_ptr(flag.cast()) };
    release.store(0, Relaxed);
    let kernel = program.module.load_function("hold").unwrap();
    // SAFETY: this is the kernel's parameter.
    unsafe { program.stream.launch_builder(&kernel).arg(&address).launch(grid(1, 1)) }.unwrap();
    let end = program.stream.record_event(None).unwrap();
    for _ in 0..3 {
        use_every_owner(loaded.clone());
    }
    drop(loaded);
    assert!(!end.is_complete());
    release.store(1, Relaxed);
    end.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn a_capture_survives_owners_in_its_own_thread_and_in_another() {
    let (program, loaded) = (Program::get(), load());
    let (out, mut rx) = cuda::stream_to_host::<u32>(&loaded.0, 128).unwrap();
    let (kernel, handle) = (program.module.load_function("count_up").unwrap(), out.handle());
    let stream = &program.stream;
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    // SAFETY: this is the kernel's parameter, and its owner outlives the graph's launches.
    unsafe { stream.launch_builder(&kernel).arg(handle.as_words()).launch(grid(1, 32)) }.unwrap();
    use_every_owner(loaded.clone());
    loaded.0.trim().unwrap();
    thread::spawn(|| use_every_owner(loaded)).join().unwrap();
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags).unwrap().unwrap();
    for _ in 0..10 {
        graph.launch().unwrap();
        assert!(rx.iter().take(32).eq(0..32));
    }
    stream.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn the_threads_context_is_kept() {
    let _program = Program::get();
    let own = CudaContext::new_non_primary(0, 0).unwrap();
    own.bind_to_thread().unwrap();
    use_every_owner(load());
    assert_eq!(result::ctx::get_current(), Ok(Some(own.cu_ctx())));
    let with_none = thread::spawn(|| {
        (use_every_owner(load()), result::ctx::get_current()).1.map(|c| c.is_none())
    });
    assert_eq!(with_none.join().unwrap(), Ok(true));
}

#[test]
#[ignore = "needs a GPU"]
fn dropped_memory_goes_back_to_the_driver() {
    let (_program, gpu) = (Program::get(), Gpu::new(0).unwrap());
    let is_allocated = |address: u64| {
        let (mut base, mut bytes) = (0, 0);
        // SAFETY: the call only fills in its results.
        unsafe { sys::cuMemGetAddressRange_v2(&mut base, &mut bytes, address) }.result().is_ok()
    };
    let (out, rx) = cuda::stream_to_host::<u32>(&gpu, 128).unwrap();
    let buffer = Buffer::<u8>::zeroed(&gpu, 1 << 30).unwrap();
    // A handle's fourth word is the start of its pinned block.
    let addresses = [buffer.address(), out.handle().as_words()[3]];
    assert_eq!(addresses.map(is_allocated), [true, true]);
    drop((buffer, out, rx));
    assert_eq!(addresses.map(is_allocated), [false, true]);
    gpu.trim().unwrap();
    assert_eq!(addresses.map(is_allocated), [false, false]);
}
