//! Between the threads of one GPU. An item is one push and one pop of a `u64`.
//!
//! Within a shape all contenders have the same ring and items for each lane, and their best grid.

use crate::Result;
use crate::table::{Contender, Run, Shape, Unit, verify};
use wavequeue::cuda::{Buffer, Gpu, Kernel, Queue, TryQueue};
use wavequeue::launch::{Access, Args, Grid};

/// The slots for one item a lane. Four items a lane have twice as many.
const CAPACITY: usize = 1 << 20;
const THREADS: u32 = 256;

#[derive(Clone, Copy)]
enum Kind {
    Queue,
    TryQueue,
    Peer,
    /// A peer under locks, which moves about this many items in a run.
    Locked(u32),
}

/// A row's name, its kernel's name up to the items for each lane, and what that kernel takes.
type Entrant = (&'static str, &'static str, Kind);

const CAN_REFUSE: &[Entrant] = &[
    ("wavequeue", "try_by_wave", Kind::TryQueue),
    ("Broker Work Distributor", "broker_by_thread", Kind::Peer),
    ("the Broker, reserving by wave", "broker_by_wave", Kind::Peer),
];
const BY_WAVE: &[Entrant] = &[
    ("wavequeue", "queue_by_wave", Kind::Queue),
    ("wavequeue, system scope", "peer_queue_by_wave", Kind::Queue),
    ("the Broker's ring", "ring_by_thread", Kind::Peer),
    ("the Broker's ring, reserving by wave", "ring_by_wave", Kind::Peer),
    ("ticket locks, taken by each wave", "locked_by_wave", Kind::Locked(1 << 20)),
    ("ticket locks, taken by each thread", "locked_by_thread", Kind::Locked(1 << 14)),
];
const BY_WORKGROUP: &[Entrant] = &[
    ("wavequeue", "queue_by_workgroup", Kind::Queue),
    ("the Broker's ring, reserving by workgroup", "ring_by_workgroup", Kind::Peer),
];

fn run(gpu: &Gpu, kernel: &Kernel, kind: Kind, each: u32, workgroups: u32) -> Result<Run> {
    let (mut args, totals) = (Args::new(), Buffer::<u64>::zeroed(gpu, 2)?);
    let capacity = if each == 1 { CAPACITY } else { 2 * CAPACITY };
    let (queue, try_queue);
    match kind {
        Kind::Queue => {
            queue = Queue::<u64>::new(gpu, capacity)?;
            args.set(0, &queue.handle())?;
        }
        Kind::TryQueue => {
            try_queue = TryQueue::<u64>::new(gpu, capacity)?;
            args.set(0, &try_queue.handle())?;
        }
        Kind::Peer | Kind::Locked(_) => {
            args.set_buffer(0, &Buffer::<u64>::zeroed(gpu, 2 * capacity)?, Access::ReadWrite)?;
        }
    }
    let in_a_round = workgroups * THREADS * each;
    let rounds =
        if let Kind::Locked(items) = kind { items } else { 1u32 << 28 }.div_ceil(in_a_round);
    args.set(1, &rounds)?;
    args.set_buffer(2, &totals, Access::ReadWrite)?;
    // SAFETY: each kernel takes a queue of its kind, the rounds and two totals.
    let time = unsafe { kernel.launch(Grid::new([workgroups], [THREADS])?, &args) }?.wait()?;
    let (items, totals) = (u64::from(in_a_round) * u64::from(rounds), totals.to_vec()?);
    verify(items, totals[0], totals[1])?;
    Ok(Run::Rate { items, time })
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let constants = format!("constexpr unsigned CAPACITY = {CAPACITY};\n");
    let module = gpu.compile(&(constants + include_str!("on_device.cu")))?;
    let shape = |name, entrants: &[Entrant], each| -> Result<Shape> {
        let contender = |&(name, kernel, kind): &Entrant| {
            let (gpu, kernel) = (gpu.clone(), module.kernel(&format!("{kernel}_{each}"))?);
            let full = kernel.resident_workgroups(THREADS, 0)?;
            let grids = match kind {
                Kind::Locked(_) => [1, 4, 16, 64],
                _ => [full / 8, full / 4, full / 2, full],
            };
            let run = move |workgroups| run(&gpu, &kernel, kind, each, workgroups);
            Ok(Contender::at_best_of(name, &grids, "workgroups", run))
        };
        let contenders = entrants.iter().map(contender).collect::<Result<_>>()?;
        Ok(Shape::new(format!("on the device, {name}"), Unit::BillionsPerSecond, contenders))
    };
    Ok(vec![
        shape("calls that can refuse", CAN_REFUSE, 1)?,
        shape("calls that can refuse, 4 items a lane", CAN_REFUSE, 4)?,
        shape("calls that wait", BY_WAVE, 1)?,
        shape("calls that wait, by workgroup", BY_WORKGROUP, 1)?,
        shape("calls that wait, by workgroup, 4 items a lane", BY_WORKGROUP, 4)?,
    ])
}
