//! Pairs of an allocation and a free, from the page heap and from CUDA's device `malloc`.

use crate::Result;
use crate::table::{Contender, Run, Shape, Unit};
use cudarc::driver::{CudaContext, sys};
use std::rc::Rc;
use wavequeue::cuda::{Buffer, Gpu, Heap, Kernel};
use wavequeue::launch::{Access, Args, Grid};

const WORKGROUPS: u32 = 512;
const THREADS: u32 = 512;
/// The size of our heap, and of CUDA's.
const BYTES: usize = 64 << 20;

/// Runs `rounds` of `blocks` each, and checks that every thread read back what it wrote.
fn run(gpu: &Gpu, kernel: &Kernel, heap: &Heap, rounds: u32, blocks: u32) -> Result<Run> {
    let sum = Buffer::<u64>::zeroed(gpu, 1)?;
    let mut args = Args::new();
    args.set(0, &heap.handle())?;
    args.set(1, &rounds)?;
    args.set_buffer(2, &sum, Access::ReadWrite)?;
    // SAFETY: these are the kernel's parameters.
    let time = unsafe { kernel.launch(Grid::new([WORKGROUPS], [THREADS])?, &args) }?.wait()?;
    let (threads, rounds) = (u64::from(WORKGROUPS * THREADS), u64::from(rounds));
    let expected = rounds * threads * (threads + rounds) / 2;
    if sum.to_vec()? != [expected] || heap.available()? != heap.capacity() {
        return Err("a block was refused, overwritten or not freed".into());
    }
    Ok(Run::Rate { items: rounds * u64::from(blocks), time })
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    CudaContext::new(0)?.set_limit(sys::CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, BYTES)?;
    let module = gpu.compile(include_str!("heap.cu"))?;
    let (heap, larger) = (Rc::new(Heap::new(gpu, BYTES)?), Rc::new(Heap::new(gpu, 10 * BYTES)?));
    let row = |name, kernel, heap: &Rc<Heap>, rounds, blocks| -> Result<Contender> {
        let (gpu, kernel, heap) = (gpu.clone(), module.kernel(kernel)?, Rc::clone(heap));
        Ok(Contender::new(name, move || run(&gpu, &kernel, &heap, rounds, blocks)))
    };
    let threads = WORKGROUPS * THREADS;
    let each_thread = vec![
        row("wavequeue, by wave", "thread_by_wave", &heap, 64, threads)?,
        row("wavequeue, by wave, a heap ten times larger", "thread_by_wave", &larger, 64, threads)?,
        row("wavequeue, by lane", "thread_by_lane", &heap, 64, threads)?,
        row("CUDA's malloc and free", "thread_malloc", &heap, 8, threads)?,
    ];
    let each_workgroup = vec![
        row("wavequeue", "workgroup_heap", &heap, 256, WORKGROUPS)?,
        row("wavequeue, a heap ten times larger", "workgroup_heap", &larger, 256, WORKGROUPS)?,
        row("CUDA's malloc and free", "workgroup_malloc", &heap, 256, WORKGROUPS)?,
    ];
    let shape = |name, contenders| Shape::new(name, Unit::MillionsPerSecond, contenders);
    Ok(vec![
        shape("heap, 64 B for each thread", each_thread),
        shape("heap, 2 KiB for each workgroup", each_workgroup),
    ])
}
