//! The queues and streams on a real GPU:
//! `cargo test --release --all-features --test gpu -- --include-ignored`.

mod branches;
mod drivers;
mod host;
mod launches;
mod owners;
#[cfg(feature = "shm")]
mod processes;
mod queue;
mod to_device;
mod to_host;
mod waits;

use bytemuck::Pod;
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use wavequeue::cuda::{self, Buffer, Event, Gpu, Module};
use wavequeue::launch::{Args, Grid};
use wavequeue::stream::Consumer;

/// The header's `Status`.
mod status {
    pub const OK: u32 = 0;
    pub const FULL: u32 = 1;
    pub const EMPTY: u32 = 2;
    pub const CLOSED: u32 = 4;
    pub const ABORTED: u32 = 5;
    pub const TOO_WIDE: u32 = 6;
    pub const WRONG_ITEM: u32 = 7;
    pub const TIMED_OUT: u32 = 8;
}

/// A round that never comes.
const NEVER: u32 = u32::MAX;

/// How long a test waits for a kernel that may be stuck.
const PATIENCE: Duration = Duration::from_secs(20);

/// A kind of stream to the host.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Ordered,
    Relaxed,
}

impl Kind {
    const ALL: [Self; 2] = [Self::Ordered, Self::Relaxed];

    fn stream<T: Pod>(self, gpu: &Gpu, capacity: usize) -> (cuda::StreamProducer<T>, Consumer<T>) {
        match self {
            Self::Ordered => cuda::stream_to_host(gpu, capacity).unwrap(),
            Self::Relaxed => cuda::relaxed_stream_to_host(gpu, capacity).unwrap(),
        }
    }

    /// The name of a kernel's version for this kind.
    fn kernel(self, name: &str) -> String {
        match self {
            Self::Ordered => name.to_owned(),
            Self::Relaxed => format!("{name}_relaxed"),
        }
    }
}

/// Who shares a reservation.
#[derive(Clone, Copy, Debug, PartialEq)]
enum By {
    Lane,
    Wave,
    DivergentLanes,
    Workgroup,
    WaveOfTwoEach,
    WorkgroupOfThreeEach,
}

impl By {
    const ALL: [Self; 6] = [
        Self::Lane,
        Self::Wave,
        Self::DivergentLanes,
        Self::Workgroup,
        Self::WaveOfTwoEach,
        Self::WorkgroupOfThreeEach,
    ];

    fn each(self) -> u32 {
        match self {
            Self::WaveOfTwoEach => 2,
            Self::WorkgroupOfThreeEach => 3,
            _ => 1,
        }
    }
}

/// The kernels' `Item::of`.
fn item<const WORDS: usize>(id: u32) -> [u32; WORDS] {
    std::array::from_fn(|word| {
        id.wrapping_add((word as u32).wrapping_mul(0x9e37_79b9).wrapping_mul(id | 1))
    })
}

/// Checks that the items which came are exactly those that were accepted, each at its position.
#[track_caller]
fn check_delivery<const WORDS: usize>(position_of: &[u64], came: &[[u32; WORDS]]) {
    let accepted = position_of.iter().zip(0..).filter(|(position, _)| **position > 0);
    assert_eq!(accepted.clone().count(), came.len());
    for (&position, id) in accepted {
        assert_eq!(came[position as usize - 1], item(id), "at position {position}");
    }
}

type Modules = BTreeMap<(&'static str, usize), Module>;

/// The GPU, for one test at a time: some need all of it.
struct Rig {
    gpu: Gpu,
    modules: MutexGuard<'static, Modules>,
}

impl Rig {
    fn new() -> Self {
        static MODULES: Mutex<Modules> = Mutex::new(BTreeMap::new());
        let modules = MODULES.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        Self { gpu: Gpu::new(0).unwrap_or_else(|error| panic!("{error}")), modules }
    }

    fn module(&mut self, source: &'static str, words: usize) -> Module {
        let whole = format!("#define WORDS {words}\n{}{source}", include_str!("kernels/item.cu"));
        let compile = || self.gpu.compile(&whole).unwrap_or_else(|error| panic!("{error}"));
        self.modules.entry((source, words)).or_insert_with(compile).clone()
    }

    fn streams(&mut self, words: usize) -> Module {
        self.module(include_str!("kernels/stream.cu"), words)
    }

    fn buffer<T: Pod>(&self, len: u32) -> Buffer<T> {
        Buffer::zeroed(&self.gpu, len as usize).unwrap()
    }
}

/// Launches a test kernel on `[workgroups, threads]`, with values for its arguments.
macro_rules! launch {
    ($module:expr, $name:expr, $grid:expr, $($value:expr),*) => {{
        let mut args = wavequeue::launch::Args::new();
        $(args.set(args.len(), &$value).unwrap();)*
        $crate::start(&$module, $name, $grid, &args)
    }};
}
use launch;

fn start(module: &Module, name: &str, [workgroups, threads]: [u32; 2], args: &Args) -> Event {
    let grid = Grid::new([workgroups], [threads]).unwrap();
    // SAFETY: each test passes its kernel's parameters, with buffers that are long enough.
    unsafe { module.kernel(name).unwrap().launch(grid, args) }.unwrap()
}

#[track_caller]
fn assert_waiting(launch: &Event) {
    std::thread::sleep(Duration::from_millis(100));
    assert!(!launch.is_finished());
}

/// The current test again, in a process where [`role`] gives `part`.
fn in_child(part: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "--include-ignored",
        "--test-threads=2",
        std::thread::current().name().unwrap(),
    ]);
    command.env("WAVEQUEUE_TEST_ROLE", part);
    command
}

fn role() -> Option<String> {
    std::env::var("WAVEQUEUE_TEST_ROLE").ok()
}
