//! A shmem-style runtime for one processing element (PE). Waves push commands, and a proxy thread
//! carries them out through a [`Transport`].
//!
//! Invariant: the proxy releases a batch only when its commands are complete. So a command that is
//! handled has taken effect, and its reply is in its cell.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{array, panic, thread};
use wavequeue::wave::Width;
use wavequeue::{Mask, Pool, Producer, Refusal};

const COMMANDS: usize = 1024;
const REPLY_BUFFERS: usize = 8;

/// A value for each lane of a wave. Those of inactive lanes mean nothing.
pub type Lanes<T> = [T; Mask::LANES];

/// A word of the symmetric heap: every PE has one at each index.
#[derive(Clone, Copy)]
pub struct Address {
    pub pe: usize,
    pub word: usize,
}

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Put { to: Address, value: u64 },
    Get { from: Address, reply: &'a AtomicU64 },
    FetchAdd { to: Address, value: u64, reply: &'a AtomicU64 },
    Barrier,
}

/// A PE's place in its job.
#[derive(Clone, Copy)]
pub struct Job {
    pub pe: usize,
    pub pes: usize,
    /// The length of each PE's heap, which starts as zeroes.
    pub words: usize,
}

/// Reaches the heaps of all PEs. Only the proxy thread uses it.
pub trait Transport {
    fn job(&self) -> Job;

    /// Returns when all of `commands` are complete. Only a barrier keeps them in order.
    fn carry_out(&mut self, commands: &[Command<'_>]);
}

pub struct Runtime<'a> {
    pub job: Job,
    commands: Producer<Command<'a>>,
    replies: Pool<&'a AtomicU64>,
}

/// Runs `program` on a thread of its own, while this thread is its proxy.
pub fn run<R: Send>(
    transport: &mut impl Transport,
    program: impl FnOnce(&Runtime<'_>) -> R + Send,
) -> R {
    let cells: Vec<_> = (0..REPLY_BUFFERS * Mask::LANES).map(|_| AtomicU64::new(0)).collect();
    let mut replies = Pool::new(REPLY_BUFFERS, Width::WAVE64).expect("a small pool");
    for buffer in cells.chunks(Mask::LANES) {
        replies.fill(buffer.iter().collect()).expect("room for each buffer");
    }
    let (commands, proxy) = wavequeue::bounded(COMMANDS);
    let runtime = Runtime { job: transport.job(), commands, replies };
    thread::scope(|s| {
        // Each thread owns its end, so that if either ends, the queue closes and the other follows.
        let proxy = proxy;
        let program = s.spawn(move || program(&runtime));
        while let Ok(batch) = proxy.read(COMMANDS) {
            let (first, second) = batch.as_slices();
            transport.carry_out(first);
            transport.carry_out(second);
        }
        program.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

impl<'a> Runtime<'a> {
    /// Writes each active lane's value to its address. It is sure to be there only after `quiet`.
    pub fn put(&self, mask: Mask, to: &Lanes<Address>, values: &Lanes<u64>) -> Result<(), Refusal> {
        self.check(mask, to);
        let commands: Lanes<_> =
            array::from_fn(|lane| Command::Put { to: to[lane], value: values[lane] });
        self.commands.push_wave(mask, &commands).map(drop)
    }

    /// Reads the word at each active lane's address.
    pub fn get(&self, mask: Mask, from: &Lanes<Address>) -> Result<Lanes<u64>, Refusal> {
        self.check(mask, from);
        self.ask(mask, |lane, reply| Command::Get { from: from[lane], reply })
    }

    /// Adds each active lane's value to its address atomically, and returns what was there.
    pub fn fetch_add(
        &self,
        mask: Mask,
        to: &Lanes<Address>,
        values: &Lanes<u64>,
    ) -> Result<Lanes<u64>, Refusal> {
        self.check(mask, to);
        self.ask(mask, |lane, reply| Command::FetchAdd { to: to[lane], value: values[lane], reply })
    }

    /// Waits until all that this PE has issued is complete.
    pub fn quiet(&self) -> Result<(), Refusal> {
        self.commands.quiet()
    }

    /// Waits until every PE has called it, and all that they issued before is complete.
    pub fn barrier(&self) -> Result<(), Refusal> {
        let position = self.commands.push(Command::Barrier).map_err(|error| error.refusal())?;
        self.commands.wait_handled(position)
    }

    /// Issues a command for each active lane, whose reply lands in the lease's cell for its rank.
    fn ask(
        &self,
        mask: Mask,
        command: impl Fn(usize, &'a AtomicU64) -> Command<'a>,
    ) -> Result<Lanes<u64>, Refusal> {
        let lease = self.replies.take(mask)?;
        let mut commands = [Command::Barrier; Mask::LANES];
        for (lane, &reply) in mask.lanes().zip(lease.iter()) {
            commands[lane] = command(lane, reply);
        }
        self.commands.wait_handled(self.commands.push_wave(mask, &commands)?)?;
        let mut replies = [0; Mask::LANES];
        for (lane, reply) in mask.lanes().zip(lease.iter()) {
            replies[lane] = reply.load(Relaxed);
        }
        Ok(replies)
    }

    fn check(&self, mask: Mask, addresses: &Lanes<Address>) {
        for Address { pe, word } in mask.lanes().map(|lane| addresses[lane]) {
            assert!(pe < self.job.pes && word < self.job.words, "PE {pe} has no word {word}");
        }
    }
}
