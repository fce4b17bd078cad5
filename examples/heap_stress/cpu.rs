//! The kernels in software. The waves of a workgroup share a block by adopting it in turn.

use crate::{Device, HEAP_BYTES, Kernels, RACERS, Result, THREADS, WORKGROUPS};
use std::sync::Arc;
use wavequeue::Heap;
use wavequeue::launch::{Access, Args, Buffer, Cpu, Grid, Wave};

// The arguments of each kernel.
const ROUND: usize = 0;
const OFFSETS: usize = 1;
const OUT: usize = 2;

pub struct Software {
    cpu: Cpu,
    heap: Arc<Heap>,
    offsets: Buffer<usize>,
    out: Buffer<u32>,
}

impl Software {
    pub fn new() -> Result<Self> {
        Ok(Self {
            cpu: Cpu::default(),
            heap: Arc::new(Heap::new(HEAP_BYTES)?),
            offsets: Buffer::from_slice(&[0; WORKGROUPS as usize]),
            out: Buffer::from_slice(&vec![0; (WORKGROUPS * THREADS) as usize]),
        })
    }

    /// Runs `steps` as one kernel, with a barrier after each.
    fn run(&self, args: &Args, steps: &'static [fn(&Wave, &Heap)]) -> Result<()> {
        let heap = Arc::clone(&self.heap);
        let event =
            self.cpu.launch(Grid::new([WORKGROUPS], [THREADS])?, args, async move |wave| {
                for step in steps {
                    step(wave, &heap);
                    wave.barrier().await;
                }
            })?;
        Ok(event.wait().map_err(|_| "a kernel panicked")?)
    }
}

fn workgroup(wave: &Wave) -> usize {
    wave.workgroup_id()[0] as usize
}

fn first_allocates(wave: &Wave, heap: &Heap) {
    if wave.index() == 0 {
        let block =
            heap.alloc(THREADS as usize * size_of::<u32>()).expect("room for each workgroup");
        wave.buffer(OFFSETS).set(workgroup(wave), block.into_offset());
    }
}

fn all_write(wave: &Wave, heap: &Heap) {
    let mut block = heap.adopt(wave.buffer(OFFSETS).get(workgroup(wave))).expect("a block");
    let (ids, round) = (bytemuck::cast_slice_mut(&mut block), wave.arg(ROUND));
    for lane in wave.mask().lanes() {
        ids[wave.thread(lane)] = wave.global_id(lane)[0].wrapping_add(round);
    }
    _ = block.into_offset();
}

fn last_frees(wave: &Wave, heap: &Heap) {
    if wave.thread(wave.mask().count() - 1) == THREADS as usize - 1 {
        let block = heap.adopt(wave.buffer(OFFSETS).get(workgroup(wave))).expect("a block");
        let (out, first) = (wave.buffer::<u32>(OUT), workgroup(wave) * THREADS as usize);
        (first..).zip(bytemuck::cast_slice(&block)).for_each(|(at, &id)| out.set(at, id));
    }
}

impl Device for Software {
    fn available(&self) -> Result<usize> {
        Ok(self.heap.available())
    }

    fn alloc(&self, size: usize) -> Result<usize> {
        Ok(self.heap.alloc(size)?.into_offset())
    }

    fn free(&self, offset: usize) -> Result<()> {
        Ok(self.heap.adopt(offset).map(drop)?)
    }

    fn exhaust(&self, size: usize) -> Result<Vec<usize>> {
        let (heap, (tx, rx)) = (Arc::clone(&self.heap), wavequeue::bounded(16));
        let event = self.cpu.launch(Grid::new([RACERS], [1])?, &Args::new(), async move |_| {
            while let Ok(block) = heap.alloc(size) {
                tx.push(block.into_offset()).expect("the host is listening");
            }
        })?;
        let offsets = rx.iter().collect();
        event.wait().map_err(|_| "a kernel panicked")?;
        Ok(offsets)
    }

    fn round(&self, kernels: Kernels, round: u32) -> Result<Vec<u32>> {
        self.offsets.fill(usize::MAX);
        self.out.fill(u32::MAX);
        let mut args = Args::new();
        args.set(ROUND, &round)?;
        args.set_buffer(OFFSETS, &self.offsets, Access::ReadWrite)?;
        args.set_buffer(OUT, &self.out, Access::Write)?;
        const STEPS: &[fn(&Wave, &Heap)] = &[first_allocates, all_write, last_frees];
        match kernels {
            Kernels::One => self.run(&args, STEPS)?,
            Kernels::Three => STEPS.chunks(1).try_for_each(|step| self.run(&args, step))?,
        }
        Ok(self.out.to_vec())
    }
}
