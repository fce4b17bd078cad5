//! Tokens of up to 7 KiB that waves move in place, beside one plain copy. An item is a byte.

use crate::table::{Contender, Run, Shape, Unit, verify};
use crate::{Result, to_host};
use std::rc::Rc;
use std::time::Duration;
use wavequeue::cuda::{self, Buffer, Event, Gpu, Module, Queue, TryQueue};
use wavequeue::launch::{Args, Grid};

type Token = [u32; 7168 / 4];

const TOKENS: u32 = 1 << 18;
const TOKENS_TO_HOST: u32 = 1 << 16;
const CAPACITY: usize = 2048;
const THREADS: u32 = 256;
/// Every contender gets the best of these numbers of workgroups. Each grid is resident.
const GRIDS: &[u32] = &[132, 264, 396];
const GRIDS_TO_HOST: &[u32] = &[4, 16, 64];

struct Tokens {
    gpu: Gpu,
    module: Module,
    from: Buffer<Token>,
    to: Buffer<Token>,
}

/// The kernels' `Job`, less its addresses.
#[derive(Clone, Copy)]
struct Job {
    count: u32,
    is_mixed: bool,
}

impl Job {
    fn bytes(self) -> u64 {
        let halvings = |token| if self.is_mixed { token % 10 } else { 0 };
        (0..self.count).map(|token| (7168u64 >> halvings(token)).max(16) / 16 * 16).sum()
    }
}

impl Tokens {
    fn start(&self, name: &str, job: Job, workgroups: u32, mut args: Args) -> Result<Event> {
        let sizes = bytemuck::cast([job.count, job.is_mixed.into()]);
        args.set(0, &[self.from.address(), self.to.address(), sizes])?;
        // SAFETY: each kernel takes a job, and what its caller has set.
        Ok(unsafe { self.module.kernel(name)?.launch(Grid::new([workgroups], [THREADS])?, &args) }?)
    }

    fn on_device(&self, name: &str, job: Job, workgroups: u32) -> Result<Run> {
        self.start("make", job, job.count, Args::new())?.wait()?;
        let (queue, try_queue) = (
            Queue::<Token>::new(&self.gpu, CAPACITY)?,
            TryQueue::<Token>::new(&self.gpu, CAPACITY)?,
        );
        let mut args = Args::new();
        match name {
            "direct" => {}
            "try_queue" => args.set(1, &try_queue.handle())?,
            _ => args.set(1, &queue.handle())?,
        }
        let time = self.start(name, job, workgroups, args)?.wait()?;
        let (wrong, mut args) = (Buffer::<u32>::zeroed(&self.gpu, 1)?, Args::new());
        args.set(1, &wrong.address())?;
        self.start("check", job, job.count, args)?.wait()?;
        if wrong.to_vec()? != [0] {
            return Err("a token is wrong".into());
        }
        Ok(Run::Rate { items: job.bytes(), time })
    }

    /// The host checks each token's first and last words, as a proxy would that hands it on to a network card.
    fn to_host(&self, job: Job, workgroups: u32) -> Result<Run> {
        self.start("make", job, job.count, Args::new())?.wait()?;
        let ((out, mut rx), mut args) =
            (cuda::stream_to_host::<Token>(&self.gpu, CAPACITY)?, Args::new());
        args.set(1, &out.handle())?;
        let (launch, mut count, mut sum) = (self.start("to_host", job, workgroups, args)?, 0, 0);
        rx.set_spin(Duration::MAX);
        rx.close_after(&launch);
        while let Ok(batch) = rx.read(64) {
            for token in &batch {
                let last = token[1] / 4 - 1;
                count += u64::from(token[last as usize] == token[0] * 77 + last);
                sum += u64::from(token[0]);
            }
        }
        verify(job.count.into(), count, sum)?;
        Ok(Run::Rate { items: job.bytes(), time: launch.wait()? })
    }
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let buffer = || Buffer::zeroed(gpu, TOKENS as usize);
    let module = gpu.compile(include_str!("tokens.cu"))?;
    let tokens = Rc::new(Tokens { gpu: gpu.clone(), module, from: buffer()?, to: buffer()? });
    let mut shapes = Vec::new();
    for (sizes, is_mixed) in [("7 KiB", false), ("16 B to 7 KiB", true)] {
        let job = Job { count: TOKENS, is_mixed };
        let entrants = [
            ("wavequeue", "queue"),
            ("wavequeue, TryQueue", "try_queue"),
            ("wavequeue, system scope", "peer_queue"),
            ("one plain copy", "direct"),
        ];
        let contenders = entrants.map(|(name, kernel)| {
            let tokens = Rc::clone(&tokens);
            Contender::at_best_of(name, GRIDS, "workgroups", move |grid| {
                tokens.on_device(kernel, job, grid)
            })
        });
        shapes.push(Shape::new(
            format!("tokens of {sizes}, wave to wave"),
            Unit::GigabytesPerSecond,
            contenders.into(),
        ));

        let (job, tokens, gpu) =
            (Job { count: TOKENS_TO_HOST, is_mixed }, Rc::clone(&tokens), gpu.clone());
        let contenders = vec![
            Contender::at_best_of("wavequeue", GRIDS_TO_HOST, "workgroups", move |grid| {
                tokens.to_host(job, grid)
            }),
            Contender::new("device-to-host copy", move || to_host::copy(&gpu, 1)),
        ];
        shapes.push(Shape::new(
            format!("tokens of {sizes}, to the host"),
            Unit::GigabytesPerSecond,
            contenders,
        ));
    }
    Ok(shapes)
}
