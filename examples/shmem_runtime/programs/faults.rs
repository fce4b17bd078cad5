//! Ways to make the last PE fail. Each must end every PE, with an error that names that one.

use super::common::Device;
use crate::runtime::{self, Address, Batch, Error, Failure, Job, Runtime, Shmem, Transport, Word};
use wavequeue::{Mask, Refusal};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    /// In place of the program, one lane adds to the word after the heap
    Word,
    /// It puts a block that runs over the end of the heap
    Block,
    /// It puts to a PE that the job does not have
    Pe,
    /// It gets into the word before its own heap
    Local,
    /// Its proxy panics in the middle of the program
    Proxy,
}

impl Fault {
    pub fn run(
        self,
        transport: &mut dyn Transport<'_>,
        device: Device,
        program: impl FnOnce(&mut Runtime<'_, '_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Job { pe, pes, .. } = transport.job();
        if self == Self::Proxy {
            let commands_left = (pe == pes - 1).then_some(1000);
            return runtime::run(&mut Doomed { transport, commands_left }, program);
        }
        runtime::run(transport, |runtime| match device {
            Device::Cpu => runtime.wave(|shmem| self.stray(shmem)),
            #[cfg(feature = "cuda")]
            Device::Cuda => {
                let words = runtime.heap.len() as u64;
                let mut kernels = super::common::compile(runtime, include_str!("faults.cu"))?;
                let scratch = wavequeue::cuda::Buffer::<u64>::zeroed(&kernels.gpu, 2)?;
                kernels.runtime.barrier_all()?;
                // SAFETY: these are the kernel's parameters, and the runtime refuses its addresses.
                unsafe { kernels.launch("stray", 64, &[self as u64, words, scratch.address()]) }
                    .map(drop)
            }
        })
    }

    /// The last PE uses a bad address, and all wait for a signal that never comes.
    fn stray(self, shmem: &Shmem<'_>) -> Result<(), Refusal> {
        let Job { pe, pes, layout } = shmem.job;
        let (at, lane) = (|pe, word| Address { pe, word }, Mask::first(1));
        let (end, ones) = (layout.heap_words, [1; Mask::LANES]);
        match self {
            _ if pe != pes - 1 => {}
            Self::Word => _ = shmem.atomic_fetch_add(lane, &[at(0, end); Mask::LANES], &ones)?,
            Self::Block => shmem.put(at(0, end - 1), &[1, 2])?,
            Self::Pe => shmem.p(lane, &[at(pes, 0); Mask::LANES], &ones)?,
            Self::Local | Self::Proxy => shmem.get_nbi(usize::MAX, at(0, 0), 1)?,
        }
        shmem.signal_wait_until(0, |_| false).map(drop)
    }
}

/// A transport that panics once, after some commands.
struct Doomed<'t, 'a> {
    transport: &'t mut dyn Transport<'a>,
    commands_left: Option<usize>,
}

impl<'a> Transport<'a> for Doomed<'_, 'a> {
    fn job(&self) -> Job {
        self.transport.job()
    }

    fn memory(&self) -> &'a [Word] {
        self.transport.memory()
    }

    fn start(&mut self, batch: Batch<'_>) {
        if let Some(left) = self.commands_left.take() {
            assert!(batch.iter().len() < left, "--fault proxy");
            self.commands_left = Some(left - batch.iter().len());
        }
        self.transport.start(batch);
    }

    fn poll(&mut self) -> Result<usize, Failure> {
        self.transport.poll()
    }
}
