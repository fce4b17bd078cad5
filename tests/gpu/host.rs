//! Errors, arguments and memory on the host's side.

use crate::status::{OK, WRONG_ITEM};
use crate::{Rig, assert_waiting, in_child, launch, role};
use wavequeue::cuda::{self, Buffer, Error, Gpu, Queue};
use wavequeue::launch::{Access, ArgError, Args, Grid};
use wavequeue::wave::Width;
use wavequeue::{CapacityError, Refusal};

#[test]
fn a_missing_driver_or_gpu_is_an_error() {
    assert!(matches!(Gpu::new(4096), Err(Error::NoDriver | Error::NoGpu(4096))));
}

#[test]
#[ignore = "needs a GPU"]
fn bad_sizes_and_names_are_refused() {
    let mut rig = Rig::new();
    for capacity in [1, 64, 1000, 1 << 31, usize::MAX] {
        let refusal = Error::Capacity(CapacityError::Unsupported(capacity));
        assert_eq!(Queue::<u64>::new(&rig.gpu, capacity).unwrap_err(), refusal);
        assert_eq!(cuda::stream_to_host::<u64>(&rig.gpu, capacity).unwrap_err(), refusal);
        assert_eq!(cuda::stream_to_device::<u64>(&rig.gpu, capacity).unwrap_err(), refusal);
    }
    assert_eq!(
        Buffer::<u8>::zeroed(&rig.gpu, 1 << 50).unwrap_err(),
        CapacityError::NoMemory(1 << 50).into()
    );
    assert_eq!(Buffer::<u8>::from_slice(&rig.gpu, &[]).unwrap().to_vec(), Ok(vec![]));
    assert_eq!(rig.streams(1).kernel("absent").unwrap_err(), Error::NoKernel("absent".into()));
    assert!(matches!(rig.gpu.compile("nonsense"), Err(Error::Compile(_))));
}

#[test]
#[ignore = "needs a GPU"]
fn arguments_are_checked_against_the_kernel() {
    let rig = Rig::new();
    let source = r#"extern "C" __global__ void keep(unsigned* out, unsigned add, uint3 offset) { *out = add + offset.y; }"#;
    let kernel = rig.gpu.compile(source).unwrap().kernel("keep").unwrap();
    let grid = Grid::new([1], [1]).unwrap().with_offset([0, 40]).unwrap();
    // SAFETY: the kernel writes one word of its buffer.
    let run = |args: &Args| unsafe { kernel.launch(grid, args) }?.wait().map(drop);
    let (out, mut args) = (rig.buffer::<u32>(1), Args::new());
    args.set_buffer(0, &out, Access::Write).unwrap();
    assert_eq!(run(&args), Err(ArgError::Missing { index: 1 }.into()));
    let mut wide = args.clone();
    wide.set(1, &2u64).unwrap();
    assert_eq!(run(&wide), Err(ArgError::WrongSize { index: 1, expected: 4, size: 8 }.into()));
    args.set(1, &2u32).unwrap();
    assert_eq!((run(&args), out.to_vec()), (Ok(()), Ok(vec![42])));
    args.set(2, &[0u32; 3]).unwrap();
    args.set(3, &0u32).unwrap();
    assert_eq!(run(&args), Err(Error::ExtraArg(3)));
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_with_items_of_another_size_is_refused() {
    let mut rig = Rig::new();
    for (words, expected) in [(1, WRONG_ITEM), (3, OK), (4, WRONG_ITEM)] {
        type Item = [u32; 3];
        let (module, gpu, statuses) = (rig.streams(words), &rig.gpu, rig.buffer::<u32>(7));
        let (queue, try_queue) =
            (Queue::<Item>::new(gpu, 128), cuda::TryQueue::<Item>::new(gpu, 128));
        let (out, mut rx) = cuda::stream_to_host::<Item>(gpu, 128).unwrap();
        let (mut tx, input) = cuda::stream_to_device::<Item>(gpu, 128).unwrap();
        let mut pool = cuda::Pool::<Item>::new(gpu, 1, Width::WAVE32).unwrap();
        pool.fill(&[[0; 3]; 32]).unwrap();
        tx.push([1, 2, 3]).unwrap();
        let (queue, try_queue) = (queue.unwrap(), try_queue.unwrap());
        let kernel = launch!(
            module,
            "call_each",
            [1, 1],
            queue.handle(),
            try_queue.handle(),
            input.handle(),
            out.handle(),
            pool.handle(),
            statuses.address()
        );
        kernel.wait().unwrap();
        assert_eq!(statuses.to_vec().unwrap(), [expected; 7]);
        assert_eq!(rx.try_pop().ok(), (expected == OK).then_some([1, 2, 3]));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn owners_can_be_dropped_under_a_running_kernel() {
    let mut rig = Rig::new();
    let (module, sum) = (rig.streams(1), rig.buffer::<u64>(1));
    let (mut tx, items) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let kernel = launch!(module, "add_up", [1, 1], items.handle(), sum.address());
    drop((items, sum));
    tx.push(1).unwrap();
    assert_eq!(tx.quiet(), Ok(()));
    assert_waiting(&kernel);
    drop(tx);
    kernel.wait().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn more_work_starts_beside_a_waiting_kernel() {
    let mut rig = Rig::new();
    let (module, sum) = (rig.streams(1), rig.buffer::<u64>(1));
    drop(Queue::<u32>::new(&rig.gpu, 128).unwrap());
    let (tx, items) = cuda::stream_to_device::<u32>(&rig.gpu, 128).unwrap();
    let waiting = launch!(module, "add_up", [1, 1], items.handle(), sum.address());
    for _ in 0..20 {
        cuda::TryQueue::<u32>::new(&rig.gpu, 128).unwrap().close().unwrap();
        let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
        let pixels = Buffer::from_slice(&rig.gpu, &[0u8, 1]).unwrap();
        rx.close_after(&launch!(
            module,
            "find_targets",
            [1, 2],
            out.handle(),
            pixels.address(),
            0u64
        ));
        assert_eq!(rx.iter().collect::<Vec<_>>(), [1]);
    }
    assert_waiting(&waiting);
    drop(tx);
    waiting.wait().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn a_fault_ends_the_stream() {
    let mut rig = Rig::new();
    if role().is_none() {
        // A fault leaves CUDA unusable in its process.
        return assert!(in_child("faulty").status().unwrap().success());
    }
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    let kernel = launch!(rig.streams(1), "push_then_trap", [1, 1], out.handle());
    rx.close_after(&kernel);
    assert_eq!((rx.iter().collect(), rx.ending()), (vec![7], Some(Refusal::Deserted)));
    assert!(matches!(kernel.wait(), Err(Error::Driver { .. })));
}
