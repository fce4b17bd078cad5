//! The shape that runtimes have: 132 workgroups push 16-byte commands into four small rings, each
//! with a proxy thread. They either push all the time, or wait for each command to be handled.

use crate::proxy::{Kind, Rings, Totals};
use crate::table::{Contender, Run, Shape, Unit};
use crate::{Result, fifo};
use std::rc::Rc;
use std::time::Duration;
use wavequeue::cuda::{Buffer, Gpu, Kernel};
use wavequeue::launch::{Access, Args, Grid};

const WORKGROUPS: u32 = 132;
const WAVE: u32 = 32;
/// How long kernels go on pushing. The contenders' rates are too far apart for one count of items.
const PERIOD: Duration = Duration::from_millis(30);
const CAPACITIES: [usize; 4] = [128, 512, 4096, 65_536];
const ROUND_TRIP_CAPACITY: usize = 512;

#[derive(Clone, Copy)]
struct Entrant {
    name: &'static str,
    /// The first part of its kernels' names.
    kernels: &'static str,
    kind: Kind,
}

const FIFO: Entrant =
    Entrant { name: fifo::NAME, kernels: "fifo", kind: Kind::Fifo(Duration::ZERO) };
const EVERYWHERE: [Entrant; 3] = [
    Entrant { name: "wavequeue", kernels: "ordered", kind: Kind::Ordered },
    Entrant { name: "wavequeue, relaxed", kernels: "relaxed", kind: Kind::Relaxed },
    FIFO,
];
/// This only pushes commands, on 4,096 slots.
const TRIED: Entrant =
    Entrant { name: "wavequeue, try_push", kernels: "tried", kind: Kind::Ordered };
/// The rests that the paced FIFO's proxy may take, in microseconds. Ours are 1.5 to 10.
const RESTS: &[u32] = &[2, 10, 50];

/// Who pushes in each workgroup.
#[derive(Clone, Copy)]
struct Pushers {
    name: &'static str,
    waves: u32,
    is_whole_wave: bool,
}

const PUSHERS: [Pushers; 4] = [
    Pushers { name: "one lane of each workgroup", waves: 1, is_whole_wave: false },
    Pushers { name: "one lane of each of 8 waves", waves: 8, is_whole_wave: false },
    Pushers { name: "one full wave", waves: 1, is_whole_wave: true },
    Pushers { name: "8 full waves", waves: 8, is_whole_wave: true },
];

/// One contender's kernel, on rings of one size.
#[derive(Clone)]
struct Setup {
    gpu: Gpu,
    kernel: Kernel,
    rings: Rings,
    grid: Grid,
}

type Runner = Rc<dyn Fn(&Setup) -> Result<Run>>;

impl Setup {
    /// Runs the kernel with the arguments 1 and 2 that `set` gives. Returns the number of commands,
    /// once they are checked, and the kernel's time.
    fn run(&self, set: impl FnOnce(&mut Args) -> Result<()>) -> Result<(u64, Duration)> {
        let pushed = Buffer::<u64>::zeroed(&self.gpu, 2)?;
        let drained = self.rings.drain(&self.gpu, |mut args| {
            set(&mut args)?;
            args.set_buffer(3, &pushed, Access::ReadWrite)?;
            // SAFETY: each kernel takes rings of its kind, the caller's two arguments and two totals.
            Ok(unsafe { self.kernel.launch(self.grid, &args) }?)
        })?;
        let pushed = pushed.to_vec()?;
        let pushed = Totals { count: pushed[0], sums: [pushed[1]; 2] };
        if drained.totals != pushed {
            return Err(format!("{:?} came, not {pushed:?}", drained.totals).into());
        }
        Ok((pushed.count, drained.launch.wait()?))
    }

    fn commands(&self, is_whole_wave: bool) -> Result<Run> {
        let (items, time) = self.run(|args| {
            args.set(1, &u32::from(is_whole_wave))?;
            Ok(args.set(2, &(PERIOD.as_nanos() as u64))?)
        })?;
        Ok(Run::Rate { items, time })
    }

    fn round_trips(&self, waiters: u32, trips: u32) -> Result<Run> {
        let times = Buffer::<u32>::zeroed(&self.gpu, (waiters * trips) as usize)?;
        self.run(|args| {
            args.set(1, &trips)?;
            Ok(args.set_buffer(2, &times, Access::Write)?)
        })?;
        Ok(Run::Trips(
            times.to_vec()?.into_iter().map(|ns| Duration::from_nanos(ns.into())).collect(),
        ))
    }
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(concat!(include_str!("fifo.cu"), include_str!("runtime.cu")))?;
    let setup = |entrant: Entrant, work, capacity, workgroups, waves| -> Result<Setup> {
        Ok(Setup {
            gpu: gpu.clone(),
            kernel: module.kernel(&format!("{}_{work}", entrant.kernels))?,
            rings: Rings { kind: entrant.kind, count: 4, capacity, items: None },
            grid: Grid::new([workgroups], [waves * WAVE])?,
        })
    };
    // The contenders that run everywhere, and then the paced FIFO at its best rest.
    let contenders =
        |work, capacity, [workgroups, waves]: [u32; 2], run: Runner| -> Result<Vec<_>> {
            let setup = |entrant| setup(entrant, work, capacity, workgroups, waves);
            let mut contenders = Vec::new();
            let tries = work == "commands" && capacity == 4096;
            for entrant in EVERYWHERE.into_iter().chain(tries.then_some(TRIED)) {
                let (setup, run) = (setup(entrant)?, Rc::clone(&run));
                contenders.push(Contender::new(entrant.name, move || run(&setup)));
            }
            let fifo = setup(FIFO)?;
            contenders.push(Contender::at_best_of(fifo::PACED_NAME, RESTS, "µs", move |rest| {
                let kind = Kind::Fifo(Duration::from_micros(rest.into()));
                run(&Setup { rings: Rings { kind, ..fifo.rings }, ..fifo.clone() })
            }));
            Ok(contenders)
        };
    let mut shapes = Vec::new();
    for Pushers { name, waves, is_whole_wave } in PUSHERS {
        for capacity in CAPACITIES {
            let run = Rc::new(move |setup: &Setup| setup.commands(is_whole_wave));
            let contenders = contenders("commands", capacity, [WORKGROUPS, waves], run)?;
            let name = format!("commands, {name}, {capacity} slots");
            shapes.push(Shape::new(name, Unit::MillionsPerSecond, contenders));
        }
    }
    for (workgroups, waves, trips) in [(1, 1, 10_000), (WORKGROUPS, 1, 1000), (WORKGROUPS, 8, 200)]
    {
        let waiters = workgroups * waves;
        let run = Rc::new(move |setup: &Setup| setup.round_trips(waiters, trips));
        let contenders = contenders("round_trips", ROUND_TRIP_CAPACITY, [workgroups, waves], run)?;
        let name = format!("push and wait, {waiters} waiting");
        shapes.push(Shape::new(name, Unit::Microseconds, contenders));
    }
    Ok(shapes)
}
