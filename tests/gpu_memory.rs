//! Kernel arguments, the pool and the heap on a real GPU: the cases of `launch.rs` and `heap.rs`.
//!
//! `cargo test --features cuda --test gpu_memory -- --ignored`

use bytemuck::Pod;
use parking_lot::ReentrantMutex;
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::time::Duration;
use wavequeue::cuda::{Buffer, Error, Event, Gpu, Heap, Module, Pinned, Pool, Queue};
use wavequeue::launch::{self, Access, ArgError, Args, Grid};
use wavequeue::wave::Width;
use wavequeue::{HeapError, Refusal};

const PAGE: usize = wavequeue::Heap::PAGE;
const NO_BLOCK: u64 = u64::MAX;

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new(0).unwrap());
static MODULE: LazyLock<Module> =
    LazyLock::new(|| GPU.compile(include_str!("gpu/kernels/memory.cu")).unwrap());

/// Loading code waits for running kernels, and holds up the driver's other calls meanwhile. So a
/// test whose kernel waits for the host keeps the others from loading.
static LOADING: ReentrantMutex<()> = ReentrantMutex::new(());

/// Arguments in order: `[buffer]` for a buffer, and `(value)` for a value.
macro_rules! args {
    (@set $args:ident [$buffer:expr]) => { $args.set_buffer($args.len(), &$buffer, Access::ReadWrite) };
    (@set $args:ident ($value:expr)) => { $args.set($args.len(), &$value) };
    ($($arg:tt),*) => {{
        let mut args = Args::new();
        $(args!(@set args $arg).unwrap();)*
        args
    }};
}

fn start(name: &str, grid: Grid, args: &Args) -> Result<Event, Error> {
    let _loading = LOADING.lock();
    // SAFETY: each test passes what its kernel takes, with buffers that are long enough.
    unsafe { MODULE.kernel(name)?.launch(grid, args) }
}

fn run(name: &str, grid: Grid, args: &Args) {
    start(name, grid, args).unwrap().wait().unwrap();
}

fn line(workgroups: u32, threads: u32) -> Grid {
    Grid::new([workgroups], [threads]).unwrap()
}

fn buffer<T: Pod>(items: &[T]) -> Buffer<T> {
    Buffer::from_slice(&GPU, items).unwrap()
}

mod arguments {
    use super::*;

    fn all(out: &Buffer<u64>) -> Args {
        let mut args = Args::new();
        args.set_buffer(4, out, Access::Write).unwrap();
        args.set_local(3, 16).unwrap();
        args.set_local(2, 4).unwrap();
        args.set(1, &u64::MAX).unwrap();
        args.set(0, &7u8).unwrap();
        args
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_kernel_receives_its_arguments_and_then_the_offset() {
        let out = buffer(&[0u64; 8]);
        let mut args = all(&out);
        for (first_local, moved) in [(4, 16), (40, 48), (100_000, 100_000)] {
            args.set_local(2, first_local).unwrap();
            run("arguments", line(1, 1).with_offset([5, 6, 7]).unwrap(), &args);
            assert_eq!(out.to_vec().unwrap(), [7, u64::MAX, 0, moved, moved + 16, 5, 6, 7]);
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_refused_launch_names_the_index() {
        let refusal = |args: &Args| match start("arguments", line(1, 1), args) {
            Err(Error::Arg(error)) => error,
            other => panic!("{other:?}"),
        };
        let out = buffer(&[0u64; 8]);
        let mut args = all(&out);
        args.set_local(3, 1 << 20).unwrap();
        assert!(matches!(refusal(&args), ArgError::LocalMemory { index: 3, .. }));
        let mut args = all(&out);
        args.set_buffer(4, &launch::Buffer::from_slice(&[0u64; 8]), Access::Write).unwrap();
        assert_eq!(refusal(&args), ArgError::ForeignBuffer { index: 4 });
        assert_eq!(refusal(&args![(7u8)]), ArgError::Missing { index: 1 });

        let in_software = launch::Cpu::default().launch(line(1, 1), &all(&out), async |_| ());
        assert!(in_software.unwrap_err().to_string().contains("buffer of argument 4"));
    }
}

mod pool {
    use super::*;

    /// A cell is its owner and its number of uses.
    fn filled(buffers: usize) -> Pool<[u32; 2]> {
        let mut pool = Pool::new(&GPU, buffers, Width::WAVE32).unwrap();
        (0..buffers).for_each(|nth| assert_eq!(pool.fill(&[[0; 2]; 32]), Ok(nth * 32)));
        pool
    }

    fn check(kernel: &str, (workgroups, threads, buffers): (u32, u32, usize)) {
        let (pool, faults) = (filled(buffers), buffer(&[0u32]));
        run(kernel, line(workgroups, threads), &args![(pool.handle()), [faults]]);
        let case = format!("{kernel}: {workgroups} x {threads}, {buffers} buffers");
        let uses: u32 = pool.cells().unwrap().iter().map(|[_, uses]| uses).sum();
        assert_eq!((faults.to_vec().unwrap()[0], uses), (0, workgroups * threads), "{case}");
        let mut bases = pool.bases().unwrap();
        bases.sort_unstable();
        assert!(bases.into_iter().eq((0..buffers).map(|nth| nth * 32)), "{case}");
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn every_base_comes_back_and_no_cell_is_shared() {
        #[rustfmt::skip]
        let cases = [
            (16, 32, 4), (16, 96, 8), (16, 320, 8), (32, 192, 16), (64, 256, 64), (64, 576, 64),
            (4, 8, 16), (4, 96, 16), (32, 192, 128), (32, 320, 256), (64, 16, 128), (64, 96, 256),
            (64, 320, 512), (64, 576, 1024),
        ];
        cases.into_iter().for_each(|case| check("pool_whole", case));
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_pool_lends_cells_that_lie_in_the_callers_own_memory() {
        // It is leaked, because other tests' launches may put off its unpinning.
        let cells = NonNull::from(vec![[0u32, 7]; 3 * 32].leak());
        // SAFETY: the memory is never freed, and the pool is dropped before it is unpinned.
        let (_pinned, mut pool) = unsafe {
            let pinned = Pinned::new(&GPU, cells).unwrap();
            assert!(Pinned::new(&GPU, cells).unwrap_err().to_string().contains("pin the memory"));
            let pool = Pool::<[u32; 2]>::over(&GPU, pinned.address(), 3, Width::WAVE32).unwrap();
            (pinned, pool)
        };
        assert_eq!(pool.bases().unwrap(), [0, 32, 64]);
        assert_eq!(pool.fill(&[[0; 2]; 32]), Err(Refusal::Full.into()));

        let faults = buffer(&[0u32]);
        run("pool_whole", line(8, 128), &args![(pool.handle()), [faults]]);
        // SAFETY: the kernel has finished.
        let cells = unsafe { cells.as_ref() };
        let uses: u32 = cells.iter().map(|[_, uses]| uses - 7).sum();
        assert_eq!((faults.to_vec().unwrap()[0], uses), (0, 8 * 128));
        assert_eq!(pool.cells().unwrap(), cells);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_lease_survives_divergence() {
        for kernel in ["pool_leader_leaves", "pool_split", "pool_tried"] {
            [(4, 97, 1), (8, 183, 3)].into_iter().for_each(|case| check(kernel, case));
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn bases_come_out_in_the_order_in_which_they_went_back() {
        let (pool, taken) = (filled(5), buffer(&[0u32; 3]));
        let mut expected: Vec<usize> = (0..5).map(|nth| nth * 32).collect();
        for _ in 0..10 {
            run("pool_shuffle", line(1, 1), &args![(pool.handle()), [taken]]);
            assert!(
                taken
                    .to_vec()
                    .unwrap()
                    .iter()
                    .map(|&base| base as usize)
                    .eq(expected[..3].iter().copied())
            );
            expected[..3].rotate_left(1);
            expected.rotate_left(3);
            assert_eq!(pool.bases().unwrap(), expected);
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn an_abort_frees_a_crowd_and_loses_no_base() {
        let (pool, faults) = (filled(3), buffer(&[0u32]));
        let _loading = LOADING.lock();
        let event =
            start("pool_until_aborted", line(16, 256), &args![(pool.handle()), [faults]]).unwrap();
        std::thread::sleep(Duration::from_millis(20));
        pool.abort().unwrap();
        event.wait().unwrap();
        let mut bases = pool.bases().unwrap();
        bases.sort_unstable();
        assert_eq!((faults.to_vec().unwrap(), bases), (vec![0], vec![0, 32, 64]));
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_kernel_makes_a_pool_in_zeroed_memory() {
        let len = wavequeue::device::Pool::bytes::<[u32; 2]>(3, Width::WAVE32).unwrap() / 8;
        let (memory, faults) = (buffer(&vec![[0u32; 2]; len]), buffer(&[0u32]));
        run("pool_in_memory", line(1, 1000), &args![[memory], (len as u64 * 8), [faults]]);
        let uses: u32 = memory.to_vec().unwrap()[len - 96..].iter().map(|[_, uses]| uses).sum();
        assert_eq!((faults.to_vec().unwrap()[0], uses), (0, 1000));
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn refusals_say_why_and_abort_ends_a_wait() {
        let (mut pool, out) = (filled(1), buffer(&[0u32; 3]));
        assert_eq!(pool.fill(&[[0; 2]; 32]), Err(Refusal::Full.into()));
        assert_eq!(pool.fill(&[[0; 2]; 31]), Err(Refusal::WrongWidth { width: 32 }.into()));
        let _loading = LOADING.lock();
        let event = start("pool_refusals", line(1, 33), &args![(pool.handle()), [out]]).unwrap();
        std::thread::sleep(Duration::from_millis(20));
        assert!(!event.is_finished());
        pool.abort().unwrap();
        event.wait().unwrap();
        let [too_wide, empty, aborted] = [6, 2, 5];
        assert_eq!(out.to_vec().unwrap(), [too_wide, empty, aborted]);
        assert_eq!(pool.bases().unwrap(), [0]);
    }
}

mod heap {
    use super::*;

    fn heap(bytes: usize) -> Heap {
        let _loading = LOADING.lock();
        Heap::new(&GPU, bytes).unwrap()
    }

    /// Checks that blocks of these offsets and sizes are disjoint, and returns the longest hole.
    fn longest_hole(heap: &Heap, blocks: impl IntoIterator<Item = (u64, u64)>) -> u64 {
        let mut blocks: Vec<_> = blocks.into_iter().filter(|block| block.0 != NO_BLOCK).collect();
        blocks.sort_unstable();
        blocks.push((heap.capacity() as u64, 0));
        let (mut end, mut longest) = (0, 0);
        for (offset, size) in blocks {
            assert!(offset >= end && offset % 64 == 0, "a block at {offset} overlaps");
            (longest, end) = (longest.max(offset - end), offset + whole_pages(size));
        }
        longest
    }

    fn whole_pages(size: u64) -> u64 {
        size.max(1).next_multiple_of(PAGE as u64)
    }

    /// Every thread allocates, and then another frees. Returns the offsets.
    fn take_and_give(heap: &Heap, grid: Grid, sizes: &[u64], by_wave: bool) -> Vec<u64> {
        let (asked, offsets) = (buffer(sizes), buffer(&vec![1u64; sizes.len()]));
        let args = args![(heap.handle()), [asked], (u32::from(by_wave)), [offsets]];
        run("heap_take", grid, &args);
        let got = offsets.to_vec().unwrap();
        let blocks = || got.iter().copied().zip(sizes.iter().copied());
        let hole = longest_hole(heap, blocks());
        assert!(
            blocks().all(|(offset, size)| offset != NO_BLOCK || size > hole),
            "a run would fit"
        );
        let taken: u64 = blocks().filter(|b| b.0 != NO_BLOCK).map(|b| whole_pages(b.1)).sum();
        assert_eq!(heap.available().unwrap(), heap.capacity() - taken as usize);

        let faults = buffer(&[0u32]);
        let args = args![(heap.handle()), [asked], (sizes.len() as u32), [offsets], [faults]];
        run("heap_give", grid, &args);
        assert_eq!((faults.to_vec().unwrap()[0], heap.available().unwrap()), (0, heap.capacity()));
        got
    }

    fn successes(offsets: &[u64]) -> usize {
        offsets.iter().filter(|&&offset| offset != NO_BLOCK).count()
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn sizes_round_up_and_too_large_is_null() {
        let heap = heap(4 << 20);
        let sizes = [0, 1, 63, (4 << 20) + 1, 65, 100, 40 * 64, u64::MAX];
        for by_wave in [false, true] {
            assert_eq!(successes(&take_and_give(&heap, line(1, 8), &sizes, by_wave)), 6);
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_wave_gets_one_run() {
        let heap = heap(1 << 20);
        let uniform = [64, 192, 33 * 64].map(|size| vec![size; 97]);
        for sizes in uniform.into_iter().chain([(0..97).map(|thread| thread * 37).collect()]) {
            let offsets = take_and_give(&heap, line(1, 97), &sizes, true);
            let follows = |i: usize| offsets[i] == offsets[i - 1] + whole_pages(sizes[i - 1]);
            assert!((0..97).all(|thread| thread % 32 == 0 || follows(thread)));
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_refusal_means_that_no_run_fits() {
        for (seed, pages) in [(0, 90), (1, 301), (2, 1500)] {
            // It starts with a run that would overlap if only its first page were checked.
            let (mut steps, mut live) = (vec![3 * 64, 6 * 64, -1, 10 * 64], vec![1, 3]);
            let mut rng = fastrand::Rng::with_seed(seed);
            while steps.len() < 1000 {
                if rng.usize(..pages / 8) < live.len() {
                    steps.push(-1 - live.swap_remove(rng.usize(..live.len())));
                } else {
                    live.push(steps.len() as i64);
                    steps.push((rng.i64(1..80) >> rng.u32(..4)) * 64);
                }
            }
            let (heap, out) = (heap(pages * PAGE), buffer(&[1u64; 1000]));
            run(
                "heap_script",
                line(1, 1),
                &args![(heap.handle()), [buffer(&steps)], (1000u32), [out]],
            );
            let mut blocks = std::collections::BTreeMap::new();
            for (nth, (step, reply)) in (0..).zip(steps.into_iter().zip(out.to_vec().unwrap())) {
                if step < 0 {
                    assert!(blocks.remove(&(-1 - step)).is_some() && reply == 0);
                } else {
                    blocks.insert(nth, (reply, step as u64));
                    let hole = longest_hole(&heap, blocks.values().copied());
                    assert!(reply != NO_BLOCK || whole_pages(step as u64) > hole, "step {nth}");
                }
            }
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn equal_chunks_fill_the_heap_again_and_again() {
        let heap = heap(16 << 20);
        for size in [1024 * 1024, 1025 * 1025].repeat(2) {
            let offsets = take_and_give(&heap, line(8, 4), &[size; 32], false);
            assert_eq!(successes(&offsets) as u64, (16 << 20) / whole_pages(size));
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn any_thread_can_use_any_page() {
        for grid in [line(512, 512), Grid::new([16, 8], [9, 11]).unwrap()] {
            let threads = grid.workgroups().iter().chain(&grid.threads()).product::<u32>() as usize;
            let heap = heap(threads * PAGE);
            for by_wave in [false, true] {
                let offsets = take_and_give(&heap, grid, &vec![64; threads], by_wave);
                assert_eq!(successes(&offsets), threads);
            }
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn double_and_wild_frees_change_nothing() {
        let heap = heap(64 * PAGE);
        assert_eq!([heap.alloc(1), heap.alloc(40 * PAGE)], [Ok(0), Ok(PAGE)]);
        let [ok, not_in_use, wild] = [0, 1, 2];
        let frees = [(-64, wild), (4096, wild), (65, wild), (128, wild), (2048, wild)];
        let frees = [&frees[..], &[(4032, not_in_use), (0, ok), (0, not_in_use)]].concat();
        let (offsets, mut expected): (Vec<i64>, Vec<u32>) = frees.into_iter().unzip();
        let out = buffer(&[9u32; 9]);
        run("heap_free_at", line(1, 1), &args![(heap.handle()), [buffer(&offsets)], (8u32), [out]]);
        expected.push(ok);
        assert_eq!((out.to_vec().unwrap(), heap.available()), (expected, Ok(24 * PAGE)));
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn blocks_travel_through_a_queue() {
        let (heap, received) = (heap(16 << 20), buffer(&[0u32; 16 * 183]));
        let _loading = LOADING.lock();
        let queue = Queue::<u64>::new(&GPU, 4096).unwrap();
        run("heap_mail", line(16, 183), &args![(heap.handle()), (queue.handle()), [received]]);
        assert_eq!(received.to_vec().unwrap(), [1; 16 * 183]);
        assert_eq!(heap.available(), Ok(heap.capacity()));
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn the_host_allocates_and_frees() {
        let heap = heap(1000);
        assert_eq!(
            heap.alloc(1025),
            Err(HeapError::TooLarge { size: 1025, capacity: 1024 }.into())
        );
        let offset = heap.alloc(1000).unwrap();
        assert_eq!(heap.alloc(1), Err(HeapError::Exhausted { size: 1 }.into()));
        let mut copy = [0u64; 2];
        heap.write(offset + 1008, &[7u64, 9]).unwrap();
        heap.read(offset + 1008, &mut copy).unwrap();
        assert_eq!((copy, heap.free(offset)), ([7, 9], Ok(())));
        for offset in [offset, usize::MAX] {
            assert_eq!(heap.free(offset), Err(HeapError::NoBlock { offset }.into()));
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn divergent_lanes_never_overlap_in_a_crowded_heap() {
        let (heap, counts) = (heap(5000 * PAGE), buffer(&[0u32; 2]));
        run("heap_churn", line(16, 183), &args![(heap.handle()), (50u32), [counts]]);
        let [faults, successes] = counts.to_vec().unwrap()[..] else { unreachable!() };
        assert!(faults == 0 && successes > 5000, "{faults} faults, {successes} successes");
        assert_eq!(heap.available(), Ok(heap.capacity()));
    }
}
