//! Kernel arguments, grids, and launches in software.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;
use wavequeue::launch::{Access, ArgError, Args, Buffer, Cpu, Event, Grid, LaunchError, Wave};
use wavequeue::wave::{ShapeError, Width};
use wavequeue::{Heap, Mask, Pool, Producer, Refusal};

fn start(grid: Grid, args: &Args, kernel: impl AsyncFn(&Wave) + Send + Sync + 'static) -> Event {
    Cpu::with_workers(NonZero::new(3).unwrap()).launch(grid, args, kernel).unwrap()
}

fn line(workgroups: u32, threads: u32) -> Grid {
    Grid::new([workgroups], [threads]).unwrap()
}

fn panic_message(event: Event) -> String {
    let payload = event.wait().unwrap_err();
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.unwrap_or_else(|| *payload.downcast().unwrap())
}

fn locals(sizes: [usize; 4]) -> Args {
    let mut args = Args::new();
    for index in [2, 0, 3, 1] {
        args.set_local(index, sizes[index]).unwrap();
    }
    args
}

#[test]
fn storage_holds_4000_bytes_with_padding() {
    let mut args = Args::new();
    args.set(1, &[0u64; 499]).unwrap();
    args.set(0, &1u8).unwrap();
    let before = format!("{args:?}");
    assert_eq!(args.set(2, &1u8), Err(ArgError::TooLarge { index: 2 }));
    assert_eq!(args.set_local(2, 1), Err(ArgError::TooLarge { index: 2 }));
    assert_eq!((args.bytes(), args.len(), format!("{args:?}")), (4000, 2, before));
    assert_eq!(Args::new().set(0, &[0u8; 4001]), Err(ArgError::TooLarge { index: 0 }));
}

#[test]
fn values_are_aligned() {
    let mut args = Args::new();
    args.set(1, &2u64).unwrap();
    args.set(0, &1u8).unwrap();
    assert_eq!([0, 1, 2].map(|index| args.offset(index)), [Some(0), Some(8), None]);
}

#[test]
fn local_offsets_follow_their_sizes() {
    let layout =
        |args: &Args| ([0, 1, 2, 3].map(|i| args.local_offset(i).unwrap()), args.local_bytes());
    let mut args = locals([4, 16, 3, 200]);
    assert_eq!(layout(&args), ([0, 16, 33, 128], 328));
    args.set_local(0, 40).unwrap();
    assert_eq!(layout(&args), ([0, 48, 66, 128], 328));
}

#[test]
fn bad_edits_name_the_index_and_change_nothing() {
    let mut args = locals([4, 16, 3, 200]);
    args.set(4, &1u32).unwrap();
    let before = format!("{args:?}");
    assert_eq!(args.set_local(1, 0), Err(ArgError::Empty { index: 1 }));
    assert_eq!(args.set(5, &()), Err(ArgError::Empty { index: 5 }));
    assert_eq!(args.set(4, &1u64), Err(ArgError::WrongSize { index: 4, expected: 4, size: 8 }));
    assert_eq!(args.set(2, &1u32), Err(ArgError::WrongKind { index: 2 }));
    assert_eq!(args.set_local(4, 4), Err(ArgError::WrongKind { index: 4 }));
    assert_eq!(args.set(usize::MAX, &1u8).unwrap_err().index(), usize::MAX);
    assert!(args.set_local(1, usize::MAX).unwrap_err().to_string().contains("argument 1"));
    assert_eq!((format!("{args:?}"), args.local_offset(4)), (before, None));
}

#[test]
fn a_launch_refuses_a_gap_and_too_much_local_memory() {
    let refusal = |args: &Args| match Cpu::default().launch(line(1, 1), args, async |_| ()) {
        Err(LaunchError::Arg(error)) => error,
        other => panic!("{other:?}"),
    };
    let mut args = Args::new();
    args.set(0, &1u8).unwrap();
    args.set(2, &1u8).unwrap();
    assert_eq!(refusal(&args), ArgError::Missing { index: 1 });
    let limit = Cpu::LOCAL_BYTES;
    assert_eq!(refusal(&locals([1, 1, limit, 1])), ArgError::LocalMemory { index: 2, limit });
}

#[test]
fn buffers_are_listed_once_for_each_index() {
    let (small, large) = (Buffer::from_slice(&[0u32; 2]), Buffer::from_slice(&[0u32; 9]));
    let mut args = Args::new();
    args.set_buffer(2, &small, Access::Write).unwrap();
    args.set_buffer(0, &small, Access::Read).unwrap();
    args.set_buffer(2, &large, Access::ReadWrite).unwrap();
    let listed: Vec<_> =
        args.buffers().map(|(i, buffer, access)| (i, buffer.bytes(), access)).collect();
    assert_eq!(listed, [(0, 8, Access::Read), (2, 36, Access::ReadWrite)]);
}

#[test]
fn impossible_grids_are_refused() {
    assert_eq!(Grid::new([1, 1], [32, 33]), Err(ShapeError::Threads(1056)));
    assert_eq!(Grid::new([1], [0]), Err(ShapeError::Threads(0)));
    assert_eq!(Grid::new([1, 0], [1, 1]), Err(ShapeError::Grid));
    assert_eq!(Grid::new([u32::MAX], [2]), Err(ShapeError::Grid));
    assert_eq!(Grid::new([u32::MAX; 3], [1; 3]), Err(ShapeError::Grid));
    assert!(line(1, 2).with_offset([u32::MAX - 1]).is_ok());
    assert_eq!(line(1, 2).with_offset([u32::MAX]), Err(ShapeError::Grid));
}

#[test]
fn a_kernel_receives_its_arguments_and_then_the_offset() {
    let out = Buffer::from_slice(&[0u64; 8]);
    let mut args = Args::new();
    args.set_buffer(4, &out, Access::Write).unwrap();
    args.set_local(3, 16).unwrap();
    args.set(1, &u64::MAX).unwrap();
    args.set(0, &7u8).unwrap();
    for (first_local, moved) in [(4, 16), (40, 48)] {
        args.set_local(2, first_local).unwrap();
        let grid = line(1, 1).with_offset([5, 6, 7]).unwrap();
        let event = start(grid, &args, async |wave| {
            let [x, y, z] = wave.arg::<[u32; 3]>(5).map(u64::from);
            let [low, high] = [2, 3].map(|index| wave.arg::<u32>(index).into());
            let cells = wave.local::<u64>(3).len() as u64;
            let seen = [wave.arg::<u8>(0).into(), wave.arg(1), low, high, cells, x, y, z];
            (0..8).for_each(|at| wave.buffer(4).set(at, seen[at]));
        });
        event.wait().unwrap();
        assert_eq!(out.to_vec(), [7, u64::MAX, 0, moved, 2, 5, 6, 7]);
    }
}

#[test]
fn every_thread_of_a_three_dimensional_grid_runs_once() {
    for width in [Width::WAVE32, Width::WAVE64] {
        let grid = Grid::new([3, 2, 4], [7, 5, 3]).unwrap().with_offset([10, 20, 30]).unwrap();
        let (tx, rx) = wavequeue::bounded(64);
        let event = start(grid.with_width(width), &Args::new(), async move |wave| {
            let ids: Vec<_> = wave.mask().lanes().map(|lane| wave.global_id(lane)).collect();
            tx.push_wave(wave.mask(), &ids).unwrap();
        });
        let mut ids: Vec<_> = rx.iter().collect();
        event.wait().unwrap();
        ids.sort_unstable();
        let all =
            (10..31).flat_map(|x| (20..30).flat_map(move |y| (30..42).map(move |z| [x, y, z])));
        assert!(ids.into_iter().eq(all));
    }
}

#[test]
fn a_barrier_orders_local_memory_in_partial_waves() {
    for threads in [4, 10, 16, 17, 64, 97, 183, 256, 1024] {
        for width in [Width::WAVE32, Width::WAVE64] {
            let out = Buffer::from_slice(&vec![u32::MAX; 5 * threads as usize]);
            let mut args = Args::new();
            args.set_local(0, 4 * threads as usize).unwrap();
            args.set_buffer(1, &out, Access::Write).unwrap();
            let reverse = async move |wave: &Wave| {
                let cells = wave.local::<u32>(0);
                for lane in wave.mask().lanes() {
                    assert_eq!(wave.mask().rank(lane), wave.thread(lane) % width.get());
                    assert_eq!(cells[wave.thread(lane)].replace(wave.global_id(lane)[0]), 0);
                }
                wave.barrier().await;
                for lane in wave.mask().lanes() {
                    let mirror = cells[cells.len() - 1 - wave.thread(lane)].get();
                    wave.buffer(1).set(wave.global_id(lane)[0] as usize, mirror);
                }
            };
            start(line(5, threads).with_width(width), &args, reverse).wait().unwrap();
            let reversed = (0..5).flat_map(|group| (group * threads..(group + 1) * threads).rev());
            assert!(out.to_vec().into_iter().eq(reversed));
        }
    }
}

#[test]
fn a_barrier_waits_for_a_wave_that_yields_but_not_for_one_that_has_ended() {
    let (tx, rx) = wavequeue::bounded(16);
    let event = start(line(1, 96), &Args::new(), async move |wave| {
        for _ in 0..wave.index() {
            for _ in 0..wave.index() {
                wave.yield_now().await;
            }
            tx.push(wave.index()).unwrap();
            wave.barrier().await;
        }
        tx.push(10 + wave.index()).unwrap();
    });
    assert_eq!(rx.iter().collect::<Vec<_>>(), [10, 1, 2, 11, 2, 12]);
    event.wait().unwrap();
}

#[test]
fn an_event_can_be_polled() {
    let (tx, rx) = wavequeue::bounded(1);
    let event = start(line(1, 1), &Args::new(), async move |_| rx.pop().unwrap());
    assert!(!event.is_finished() && !event.wait_timeout(Duration::from_millis(5)));
    tx.push(()).unwrap();
    assert!(event.wait_timeout(Duration::MAX) && event.is_finished());
    event.wait().unwrap();
}

#[test]
fn a_panic_reaches_the_caller_and_ends_every_wait() {
    let (reports, host) = wavequeue::bounded(8);
    let (_silent, never) = wavequeue::bounded::<()>(1);
    let (arrive, arrivals) = wavequeue::bounded(2);
    let event = start(line(1000, 64), &Args::new(), async move |wave| {
        match (wave.workgroup_id()[0], wave.index()) {
            (0, 0) => {
                arrive.push(()).unwrap();
                reports.push(never.pop()).unwrap();
                panic!("a later panic");
            }
            (1, 0) => {
                arrive.push(()).unwrap();
                loop {
                    wave.yield_now().await;
                }
            }
            (2, 1) => {
                arrivals.iter().take(2).for_each(drop);
                panic!("the first panic");
            }
            _ => wave.barrier().await,
        }
        reports.push(Ok(())).unwrap();
    });
    assert_eq!(host.iter().collect::<Vec<_>>(), [Err(Refusal::Cancelled)]);
    assert_eq!(panic_message(event), "the first panic");
}

#[test]
fn a_cancelled_waves_batch_stays_in_its_queue() {
    let (tx, rx) = wavequeue::bounded(4);
    let position = tx.push_slice(&[1, 2, 3]).unwrap();
    let (held, (arrive, arrival)) = (rx.clone(), wavequeue::bounded(1));
    let event = start(line(2, 1), &Args::new(), async move |wave| {
        if wave.workgroup_id()[0] == 1 {
            arrival.pop().unwrap();
            panic!("fault");
        }
        let _batch = held.read(4).unwrap();
        arrive.push(()).unwrap();
        loop {
            wave.yield_now().await;
        }
    });
    assert_eq!((panic_message(event).as_str(), tx.is_handled(position)), ("fault", false));
    assert_eq!(rx.try_iter().collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn a_panic_ends_a_wait_in_a_sibling_waves_destructor() {
    struct PushOnDrop<'a>(&'a Producer<()>, &'a Producer<Refusal>);
    impl Drop for PushOnDrop<'_> {
        fn drop(&mut self) {
            _ = self.0.push(()).map_err(|error| self.1.push(error.refusal()));
        }
    }
    let ((full, _unread), (reports, host)) = (wavequeue::bounded(1), wavequeue::bounded(1));
    full.push(()).unwrap();
    let event = start(line(1, 64), &Args::new(), async move |wave| {
        assert!(wave.index() == 0, "fault");
        let _guard = PushOnDrop(&full, &reports);
        wave.barrier().await;
    });
    assert_eq!(host.pop_timeout(Duration::from_secs(60)), Ok(Refusal::Cancelled));
    assert_eq!(panic_message(event), "fault");
}

#[test]
fn no_wave_resumes_once_a_sibling_has_been_cancelled() {
    let ((reports, host), (arrive, arrival)) = (wavequeue::bounded(8), wavequeue::bounded(1));
    let (_silent, never) = wavequeue::bounded::<()>(1);
    let event = start(line(2, 128), &Args::new(), async move |wave| {
        if wave.workgroup_id()[0] == 1 {
            arrival.pop().unwrap();
            panic!("fault");
        }
        wave.barrier().await;
        if wave.index() == 0 {
            arrive.push(()).unwrap();
            never.pop().unwrap_err();
        }
        reports.push(wave.index()).unwrap();
    });
    assert_eq!((host.iter().collect(), panic_message(event).as_str()), (vec![0], "fault"));
}

#[test]
fn a_misused_argument_panics_with_its_index() {
    let mut args = Args::new();
    args.set_local(0, 6).unwrap();
    args.set_buffer(1, &Buffer::from_slice(&[0u8]), Access::Read).unwrap();
    args.set_buffer(2, &Buffer::from_slice(&[0u8]), Access::Write).unwrap();
    let check = |misuse: fn(&Wave), expected: &str| {
        let message = panic_message(start(line(1, 1), &args, async move |wave| misuse(wave)));
        assert!(message.starts_with(expected), "{message}");
    };
    check(|wave| _ = wave.local::<u32>(0), "argument 0 does not hold");
    check(|wave| _ = wave.local::<u8>(1), "argument 1 is not local");
    check(|wave| _ = wave.arg::<u8>(0), "argument 0 has 4 bytes");
    check(|wave| _ = wave.arg::<u8>(4), "argument 4 was never set");
    check(|wave| _ = wave.buffer::<i8>(1), "argument 1 is not a buffer of i8");
    check(|wave| wave.buffer(1).set(0, 1u8), "argument 1 is read-only");
    check(|wave| _ = wave.buffer::<u8>(2).get(0), "argument 2 is write-only");
}

#[test]
fn waves_share_a_small_pool() {
    for (workgroups, threads, buffers) in [(16, 32, 4), (16, 320, 8), (4, 8, 16), (64, 576, 1)] {
        let mut pool = Pool::new(buffers, Width::WAVE32).unwrap();
        (0..buffers).for_each(|_| _ = pool.fill(vec![0; 32]).unwrap());
        let pool = Arc::new(pool);
        let shared = Arc::clone(&pool);
        let event = start(line(workgroups, threads), &Args::new(), async move |wave| {
            let mut lease = loop {
                match shared.try_take(wave.mask()) {
                    Ok(lease) => break lease,
                    Err(_) => wave.yield_now().await,
                }
            };
            let ids: Vec<_> = wave.mask().lanes().map(|lane| wave.global_id(lane)[0]).collect();
            lease.copy_from_slice(&ids);
            wave.yield_now().await;
            assert_eq!(*lease, *ids);
        });
        event.wait().unwrap();
        assert_eq!(pool.available(), buffers);
    }
}

#[test]
fn any_thread_can_use_any_page() {
    for grid in [line(512, 512), Grid::new([16, 8], [9, 11]).unwrap()] {
        let threads = grid.workgroups().iter().chain(&grid.threads()).product::<u32>() as usize;
        let heap = Arc::new(Heap::new(threads * Heap::PAGE).unwrap());
        let shared = Arc::clone(&heap);
        let event = start(grid, &Args::new(), async move |wave| {
            shared.alloc_wave(wave.mask(), &[1; Mask::LANES]).unwrap().for_each(std::mem::forget);
        });
        event.wait().unwrap();
        assert_eq!(heap.available(), 0);
    }
}
