//! Launches beside kernels that wait, and the host's calls that such a kernel could spoil.

use crate::status::*;
use crate::{Rig, assert_waiting, launch};
use std::thread;
use std::time::{Duration, Instant};
use wavequeue::cuda::{self, Error, Event, Module, Pool, Queue, TryQueue};
use wavequeue::launch::{Args, Grid};
use wavequeue::wave::Width;
use wavequeue::{Refusal, device};

const SOURCE: &str = r#"
extern "C" __global__ void pop(Queue<u32> queue, u32* counts) {
  u32 item;
  atomicAdd(&counts[0], 1);
  atomicAdd(&counts[1 + u32(queue.pop(Lane(), item).status)], 1);
}
extern "C" __global__ void hold(Queue<u32> queue, StreamProducer<u32> out, Pool<u32>) {
  u32 item;
  out.push(Lane(), 1);
  queue.pop(Lane(), item);
  out.push(Lane(), 2);
}
extern "C" __global__ void add_up(TryQueue<u32> queue, Pool<u32> pool, u32* sum) {
  for (u32 item; queue.try_pop(Lane(), item);) *sum += item;
  *sum += *pool.take(Lane());
}
extern "C" __global__ void big_stack(u32* out) {
  volatile u32 frame[2048];
  for (u32 index = 0; index < 2048; ++index) frame[index] = index;
  *out = frame[*out + 7];
}
extern "C" __global__ void dawdle(u64 nanoseconds) {
  for (Deadline end = Deadline::after(nanoseconds); !end.has_passed();) {}
}"#;

fn module(rig: &mut Rig) -> Module {
    rig.module(SOURCE, 1)
}

#[track_caller]
fn await_that(is_true: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_true() {
        assert!(start.elapsed() < crate::PATIENCE);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn each_launch_runs_beside_the_rest_or_is_refused_and_a_close_arrives() {
    let mut rig = Rig::new();
    let (kernel, counts) = (module(&mut rig).kernel("pop").unwrap(), rig.buffer::<u32>(10));
    let [queue, other] = [(); 2].map(|()| Queue::<u32>::new(&rig.gpu, 128).unwrap());
    let mut args = Args::new();
    args.set(0, &queue.handle()).unwrap();
    args.set(1, &counts.address()).unwrap();
    // SAFETY: the kernel takes a queue, and a count for each status.
    let launch = || unsafe { kernel.launch(Grid::new([1], [1]).unwrap(), &args) };
    let launches: Vec<Event> = (0..120).map(|_| launch().unwrap()).collect();
    await_that(|| counts.to_vec().unwrap()[0] == 120);
    assert_eq!(launch().unwrap_err(), Error::TooManyLaunches(120));
    // No lane waits on this one, so its close needs a kernel.
    other.close().unwrap();
    queue.close().unwrap();
    launches.iter().for_each(|launch| _ = launch.wait().unwrap());
    assert_eq!(counts.to_vec().unwrap()[1 + CLOSED as usize], 120);
}

#[test]
#[ignore = "needs a GPU"]
fn a_close_arrives_beside_grids_that_do_not_fit() {
    let mut rig = Rig::new();
    let (module, counts) = (module(&mut rig), rig.buffer::<u32>(10));
    let queue = Queue::<u32>::new(&rig.gpu, 128).unwrap();
    let launches =
        [(); 10].map(|()| launch!(module, "pop", [2000, 256], queue.handle(), counts.address()));
    assert_waiting(&launches[0]);
    queue.close().unwrap();
    launches.iter().for_each(|launch| _ = launch.wait().unwrap());
    assert_eq!(counts.to_vec().unwrap()[1 + CLOSED as usize], 10 * 2000 * 256);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_with_a_large_stack_runs_beside_a_waiting_one() {
    let mut rig = Rig::new();
    let (module, counts, out) = (module(&mut rig), rig.buffer::<u32>(10), rig.buffer::<u32>(1));
    let queue = Queue::<u32>::new(&rig.gpu, 128).unwrap();
    let waiting = launch!(module, "pop", [1, 1], queue.handle(), counts.address());
    launch!(module, "big_stack", [1, 1], out.address()).wait().unwrap();
    assert_eq!((out.to_vec(), waiting.is_finished()), (Ok(vec![7]), false));
    queue.close().unwrap();
    waiting.wait().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_is_timed_to_its_end_and_not_to_the_wait() {
    let mut rig = Rig::new();
    let launch = launch!(module(&mut rig), "dawdle", [1, 1], 20_000_000u64);
    thread::sleep(Duration::from_secs(1));
    assert!((19..1000).contains(&launch.wait().unwrap().as_millis()));
}

#[test]
#[ignore = "needs a GPU"]
fn calls_that_would_lose_items_are_refused_beside_a_launch_that_has_the_handle() {
    let mut rig = Rig::new();
    let [mut queue, mut other] = [(); 2].map(|()| Queue::<u32>::new(&rig.gpu, 128).unwrap());
    let (out, mut rx) = cuda::stream_to_host::<u32>(&rig.gpu, 128).unwrap();
    let mut pool = Pool::<u32>::new(&rig.gpu, 1, Width::WAVE32).unwrap();
    let kernel =
        launch!(module(&mut rig), "hold", [1, 1], queue.handle(), out.handle(), pool.handle());
    assert_eq!(rx.pop(), Ok(1));
    let refusals = [out.close(), queue.seed(&[7]), queue.reset(), pool.fill(&[0; 32]).map(drop)];
    assert_eq!(refusals, [const { Err(Error::InUse) }; 4]);
    assert_eq!((other.seed(&[7]), other.reset()), (Ok(()), Ok(())));
    queue.close().unwrap();
    kernel.wait().unwrap();
    out.close().unwrap();
    assert_eq!((rx.iter().collect(), rx.ending()), (vec![2], Some(Refusal::Closed)));
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_controls_a_queue_and_a_pool_in_its_own_memory() {
    let mut rig = Rig::new();
    let (module, gpu, width) = (module(&mut rig), &rig.gpu, Width::WAVE32);
    let [queue_bytes, pool_bytes] =
        [device::TryQueue::bytes::<u32>(128), device::Pool::bytes::<u32>(2, width)];
    let memory = [queue_bytes, pool_bytes].map(|bytes| rig.buffer::<u8>(bytes.unwrap() as u32));
    let handle = device::TryQueue::at::<u32>(memory[0].address(), 128).unwrap();
    let cells = device::Pool::at::<u32>(memory[1].address(), 2, width).unwrap();
    // SAFETY: the memory is zeroed, and outlives them.
    let (wrong, queue, pool) = unsafe {
        (
            TryQueue::<u64>::from_handle(gpu, handle),
            TryQueue::<u32>::from_handle(gpu, handle),
            Pool::<u32>::from_handle(gpu, cells),
        )
    };
    assert_eq!(wrong.unwrap_err(), Error::WrongItem { expected: 4, size: 8 });
    let (mut queue, mut pool, sum) = (queue.unwrap(), pool.unwrap(), rig.buffer::<u32>(1));
    queue.seed(&[1, 2, 3]).unwrap();
    pool.fill(&[100; 32]).unwrap();
    queue.close().unwrap();
    assert_eq!(
        (queue.len(), pool.len(), queue.seed(&[4])),
        (Ok(3), Ok(1), Err(Refusal::Closed.into()))
    );
    drop((queue, pool));
    launch!(module, "add_up", [1, 1], handle, cells, sum.address()).wait().unwrap();
    assert_eq!(sum.to_vec(), Ok(vec![106]));
}
