//! Between the threads of one GPU. An item is one push and one pop of a `u64`.

use crate::Result;
use crate::table::{Contender, Run, Shape, Unit, verify};
use wavequeue::cuda::{Buffer, Gpu, Kernel, Queue, TryQueue};
use wavequeue::launch::{Access, Args, Grid};

const CAPACITY: usize = 1 << 20;
const THREADS: u32 = 256;
/// The items for each lane, where a lane moves several.
const SEVERAL: u32 = 4;

#[derive(Clone, Copy)]
enum Kind {
    Blocking,
    Several,
    Try,
    Peer,
    /// A peer that would take too long on a full grid.
    SlowPeer,
}

fn run(gpu: &Gpu, kernel: &Kernel, kind: Kind, rounds: u32) -> Result<Run> {
    let (mut args, totals) = (Args::new(), Buffer::<u64>::zeroed(gpu, 2)?);
    let (mut workgroups, mut each) = (kernel.resident_workgroups(THREADS, 0)?, 1);
    let (queue, try_queue);
    match kind {
        Kind::Blocking | Kind::Several => {
            let several = matches!(kind, Kind::Several);
            each = if several { SEVERAL } else { 1 };
            queue = Queue::<u64>::new(gpu, CAPACITY << u8::from(several))?;
            args.set(0, &queue.handle())?;
        }
        Kind::Try => {
            try_queue = TryQueue::<u64>::new(gpu, CAPACITY)?;
            args.set(0, &try_queue.handle())?;
        }
        Kind::Peer | Kind::SlowPeer => {
            workgroups /= if matches!(kind, Kind::SlowPeer) { 32 } else { 1 };
            args.set_buffer(0, &Buffer::<u64>::zeroed(gpu, 2 * CAPACITY)?, Access::ReadWrite)?;
        }
    }
    args.set(1, &rounds)?;
    args.set_buffer(2, &totals, Access::ReadWrite)?;
    // SAFETY: each kernel takes a queue of its kind, the rounds and two totals.
    let time = unsafe { kernel.launch(Grid::new([workgroups], [THREADS])?, &args) }?.wait()?;
    let (items, totals) =
        (u64::from(workgroups * THREADS * each) * u64::from(rounds), totals.to_vec()?);
    verify(items, totals[0], totals[1])?;
    Ok(Run::Rate { items, time })
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let constants = format!("constexpr unsigned CAPACITY = {CAPACITY}, SEVERAL = {SEVERAL};\n");
    let module = gpu.compile(&(constants + include_str!("on_device.cu")))?;
    let contender = |name, kernel, kind, rounds| -> Result<Contender> {
        let (gpu, kernel) = (gpu.clone(), module.kernel(kernel)?);
        Ok(Contender::new(name, move || run(&gpu, &kernel, kind, rounds)))
    };
    let against_broker = |name, kernel, kind| -> Result<Shape> {
        let contenders = vec![
            contender("wavequeue", kernel, kind, 1024)?,
            contender("Broker Work Distributor (reimplemented)", "broker", Kind::Peer, 256)?,
        ];
        Ok(Shape::new(name, Unit::BillionsPerSecond, contenders))
    };
    let mut by_wave = against_broker("on the device, by wave", "by_wave", Kind::Blocking)?;
    by_wave.contenders.extend([
        contender("ticket locks, taken by each wave", "locked_by_wave", Kind::Peer, 4)?,
        contender("ticket locks, taken by each thread", "locked_by_thread", Kind::SlowPeer, 2)?,
    ]);
    Ok(vec![
        by_wave,
        against_broker("on the device, try calls by wave", "try_by_wave", Kind::Try)?,
        against_broker("on the device, by workgroup", "by_workgroup", Kind::Blocking)?,
        against_broker("on the device, 4 items for each lane", "several_each", Kind::Several)?,
    ])
}
