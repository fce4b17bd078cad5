//! Calls that may give up, beside those that wait: single lanes on one stream or one pool.

use crate::proxy::{Kind, Rings};
use crate::table::{Contender, Run, Shape, Unit, verify};
use crate::{Result, fifo};
use std::time::Duration;
use wavequeue::cuda::{self, Buffer, Event, Gpu, Kernel, Pool};
use wavequeue::launch::{Args, Grid};
use wavequeue::wave::Width;

const LANES: [u32; 5] = [1, 8, 33, 264, 1056];
/// A row's name, and the last part of its kernels' names.
const ENTRANTS: [(&str, &str); 4] = [
    ("wavequeue, waiting", "waits"),
    ("wavequeue, trying", "tries"),
    ("wavequeue, with a deadline", "deadline"),
    ("wavequeue, half with a deadline", "mixed"),
];

#[derive(Clone)]
struct Setup {
    gpu: Gpu,
    kernel: Kernel,
    lanes: u32,
    capacity: usize,
}

type Work = fn(&Setup) -> Result<Run>;

impl Setup {
    /// The calls of each lane.
    fn each(&self) -> u32 {
        (500_000 / self.lanes).min(4000)
    }

    fn items(&self) -> u64 {
        u64::from(self.each() * self.lanes)
    }

    fn launch(&self, mut args: Args) -> Result<Event> {
        let waves = self.lanes.div_ceil(132);
        args.set(1, &self.each())?;
        // SAFETY: each kernel takes its handle, the calls of each lane, and what its caller has set.
        Ok(unsafe { self.kernel.launch(Grid::new([self.lanes / waves], [32 * waves])?, &args) }?)
    }

    fn push(&self, kind: Kind) -> Result<Run> {
        let rings = Rings { kind, count: 1, capacity: self.capacity, items: Some(self.items()) };
        let drained = rings.drain(&self.gpu, |args| self.launch(args))?;
        verify(self.items(), drained.totals.count, drained.totals.sums[0])?;
        Ok(Run::Rate { items: self.items(), time: drained.time })
    }

    fn pop(&self) -> Result<Run> {
        let (mut tx, input) = cuda::stream_to_device::<u64>(&self.gpu, self.capacity)?;
        let (total, mut args) = (Buffer::<u64>::zeroed(&self.gpu, 1)?, Args::new());
        let items = Vec::from_iter(0..self.items());
        args.set(0, &input.handle())?;
        args.set(2, &total.address())?;
        let launch = self.launch(args)?;
        tx.set_spin(Duration::MAX);
        tx.push_slice(&items).map_err(|error| error.refusal())?;
        let time = launch.wait()?;
        verify(self.items(), self.items(), total.to_vec()?[0])?;
        Ok(Run::Rate { items: self.items(), time })
    }

    fn take(&self) -> Result<Run> {
        let (cells, mut args) =
            (Buffer::<u32>::zeroed(&self.gpu, 32 * self.capacity)?, Args::new());
        // SAFETY: the buffer holds that many cells, and outlives the pool.
        let pool =
            unsafe { Pool::<u32>::over(&self.gpu, cells.address(), self.capacity, Width::WAVE32) }?;
        args.set(0, &pool.handle())?;
        let time = self.launch(args)?.wait()?;
        if cells.to_vec()?.into_iter().map(u64::from).sum::<u64>() != self.items() {
            return Err("a lease was refused or shared".into());
        }
        Ok(Run::Rate { items: self.items(), time })
    }
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(concat!(include_str!("fifo.cu"), include_str!("bounded.cu")))?;
    let push: Work = |setup| setup.push(Kind::Ordered);
    let works: [(&str, usize, Work); 5] = [
        ("push", 512, push),
        ("push", 4096, push),
        ("pop", 4096, Setup::pop),
        ("take", 256, Setup::take),
        ("take", 4096, Setup::take),
    ];
    let mut shapes = Vec::new();
    for (call, capacity, work) in works {
        for lanes in LANES {
            let contender = |(name, how), work: Work| -> Result<Contender> {
                let kernel = module.kernel(&format!("{call}_{how}"))?;
                let setup = Setup { gpu: gpu.clone(), kernel, lanes, capacity };
                Ok(Contender::new(name, move || work(&setup)))
            };
            let mut contenders: Vec<_> =
                ENTRANTS.iter().map(|&entrant| contender(entrant, work)).collect::<Result<_>>()?;
            if call == "push" && lanes <= 8 {
                contenders.push(contender((fifo::NAME, "fifo"), |setup| {
                    setup.push(Kind::Fifo(Duration::ZERO))
                })?);
            }
            let name = format!("giving up, {call}, {capacity} slots, {lanes} lanes");
            shapes.push(Shape::new(name, Unit::MillionsPerSecond, contenders));
        }
    }
    Ok(shapes)
}
