//! A shmem-style runtime for one processing element (PE). Waves push commands, and a proxy thread
//! carries them out through a [`Transport`]. `docs/runtime.md` is the guide to it.
//!
//! Invariant: a PE that fails tells every other PE why, unless it is killed.

mod command;
#[cfg(feature = "cuda")]
mod gpu;
mod job;
mod proxy;
mod software;
#[cfg(feature = "cuda")]
mod stream;
mod transport;

pub use command::{Batch, Command, Signal};
#[cfg(feature = "cuda")]
pub use gpu::Kernels;
pub use job::{Address, Error, Failure, Job, Layout, Word};
pub use software::{Lanes, Shmem};
pub use transport::Transport;

use command::{Op, Packed};
use job::Refused;
use proxy::Source;
use software::{Pools, Queue};
use std::panic::{self, AssertUnwindSafe};
use std::thread;
use wavequeue::Refusal;

/// The slots of the software waves' queue.
const COMMANDS: usize = 1024;
/// With more, staged blocks leave the host's cache before the proxy copies them. With fewer, waves wait.
const GPU_BUFFERS: usize = 640;
/// 4 KiB and a line, so that the buffers' first lines do not all compete for one set of a cache.
const BUFFER_WORDS: usize = 512 + 16;

impl Layout {
    /// The memory of each of `pes` PEs, whose waves run on a GPU or in software.
    pub fn new(pes: usize, heap_words: usize, is_gpu: bool) -> Result<Self, Error> {
        let (reply_cells, buffers) =
            if is_gpu { (command::MOST_CELLS, GPU_BUFFERS) } else { (512, 16) };
        if pes > command::MOST_PES {
            Err(format!("a job has at most {} PEs", command::MOST_PES).into())
        } else if heap_words >= command::MOST_WORDS {
            Err(format!("a heap has fewer than {} words", command::MOST_WORDS).into())
        } else {
            Ok(Self { heap_words, reply_cells, buffers, buffer_words: BUFFER_WORDS })
        }
    }
}

/// A PE, whose own thread is the proxy of whatever waves it starts.
pub struct Runtime<'t, 'a> {
    pub job: Job,
    /// This PE's part of the symmetric heap.
    pub heap: &'a [Word],
    transport: &'t mut dyn Transport<'a>,
}

/// Runs this PE's part of a job. If that fails, so do all the others.
pub fn run(
    transport: &mut dyn Transport<'_>,
    program: impl FnOnce(&mut Runtime<'_, '_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let job = transport.job();
    let heap = &transport.memory()[..job.layout.heap_words];
    program(&mut Runtime { job, heap, transport }).inspect_err(|error| {
        let failure = match error.downcast_ref() {
            Some(&failure) => failure,
            None if error.is::<Refused>() => Failure::Address(job.pe),
            None => Failure::Program(job.pe),
        };
        let notice = |pe| Packed::for_pe(Op::FAIL, pe, failure.to_word());
        let notices: Vec<_> = (0..job.pes).map(notice).collect();
        transport.start(Batch::check(job, &notices).expect("they name PEs of the job"));
    })
}

impl Runtime<'_, '_> {
    /// Runs `count` software waves, a thread each, until their commands are complete.
    pub fn waves<R: Send>(
        &mut self,
        count: usize,
        wave: impl Fn(&Shmem<'_>, usize) -> Result<R, Refusal> + Sync,
    ) -> Result<Vec<R>, Error> {
        let (job, memory) = (self.job, self.transport.memory());
        let (pools, wave) = (&Pools::new(job.layout), &wave);
        let (commands, queue) = wavequeue::bounded(COMMANDS);
        thread::scope(|s| {
            let start = |(index, commands)| {
                s.spawn(move || wave(&Shmem { job, memory, pools, commands }, index))
            };
            let threads: Vec<_> =
                vec![commands; count].into_iter().enumerate().map(start).collect();
            // However the proxy ends, the queue is dropped, and that ends every wave's wait.
            let served = self.serve(&mut Queue::new(queue));
            let ends: Result<Vec<_>, _> = threads.into_iter().map(|thread| thread.join()).collect();
            served?;
            let ends = ends.unwrap_or_else(|payload| panic::resume_unwind(payload));
            Ok(ends.into_iter().collect::<Result<_, _>>()?)
        })
    }

    /// Runs one software wave.
    pub fn wave<R: Send>(
        &mut self,
        wave: impl Fn(&Shmem<'_>) -> Result<R, Refusal> + Sync,
    ) -> Result<R, Error> {
        Ok(self.waves(1, |shmem, _| wave(shmem))?.remove(0))
    }

    pub fn barrier_all(&mut self) -> Result<(), Error> {
        self.wave(|shmem| shmem.barrier_all())
    }

    fn serve(&mut self, source: &mut impl Source) -> Result<(), Error> {
        panic::catch_unwind(AssertUnwindSafe(|| proxy::serve(source, self.transport)))
            .unwrap_or_else(|_| Err(Failure::Proxy(self.job.pe).into()))
    }
}
