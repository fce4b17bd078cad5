//! The calls of `shmem.hpp`, for a wave that one thread drives. They mean what they do there.
//!
//! A call is refused once the job has failed.

use super::command::{Op, Packed, Signal};
use super::job::{Address, Job, Layout, Word};
use super::proxy::{BATCH, Source};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;
use std::{array, thread};
use wavequeue::wave::Width;
use wavequeue::{Consumer, Lease, Mask, Pool, Position, Producer, Refusal};

/// A value for each lane of a wave. Those of inactive lanes mean nothing.
pub type Lanes<T> = [T; Mask::LANES];

pub struct Pools {
    /// A lane's cell holds the number of its reply cell.
    replies: Pool<usize>,
    /// A staging buffer's one cell holds the position of the last command that used it.
    buffers: Pool<Position>,
}

impl Pools {
    pub fn new(layout: Layout) -> Self {
        let lanes = layout.reply_cells.min(Mask::LANES);
        let width = |lanes| Width::new(lanes).expect("a wave's width");
        let mut replies =
            Pool::new(layout.reply_cells / lanes, width(lanes)).expect("a small pool");
        for base in (0..replies.capacity()).map(|nth| nth * lanes) {
            replies.fill((base..base + lanes).collect()).expect("room for each buffer");
        }
        let mut buffers = Pool::new(layout.buffers, width(1)).expect("a small pool");
        while buffers.fill(vec![Position::default()]).is_ok() {}
        Self { replies, buffers }
    }
}

/// One wave's handle. The proxy ends when all have been dropped.
pub struct Shmem<'a> {
    pub job: Job,
    pub memory: &'a [Word],
    pub pools: &'a Pools,
    pub commands: Producer<Packed>,
}

impl Shmem<'_> {
    pub fn has_failed(&self) -> bool {
        self.commands.is_closed()
    }

    pub fn p(&self, mask: Mask, to: &Lanes<Address>, values: &Lanes<u64>) -> Result<(), Refusal> {
        let command = |lane| Packed::new(self.job, Op::PUT_WORD, to[lane], 1, values[lane]);
        self.commands.push_wave(mask, &array::from_fn::<_, { Mask::LANES }, _>(command)).map(drop)
    }

    pub fn g(&self, mask: Mask, from: &Lanes<Address>) -> Result<Lanes<u64>, Refusal> {
        let reply = |cell| Packed::block(self.job.layout.reply(cell), 1);
        self.ask(mask, |lane, cell| Packed::new(self.job, Op::GET, from[lane], 1, reply(cell)))
    }

    pub fn atomic_fetch_add(
        &self,
        mask: Mask,
        to: &Lanes<Address>,
        values: &Lanes<u64>,
    ) -> Result<Lanes<u64>, Refusal> {
        self.ask(mask, |lane, cell| {
            Packed::new(self.job, Op::FETCH_ADD, to[lane], 1, values[lane]).with_reply(cell)
        })
    }

    pub fn put(&self, mut to: Address, source: &[u64]) -> Result<(), Refusal> {
        self.check(to, source.len())?;
        for part in source.chunks(self.job.layout.buffer_words) {
            let (mut buffer, first) = self.take_buffer()?;
            self.memory[first..].iter().zip(part).for_each(|(to, &from)| to.store(from, Relaxed));
            buffer[0] = self.issue_block(Op::PUT, to, first, part.len())?;
            to.word += part.len();
        }
        Ok(())
    }

    pub fn get(&self, out: &mut [u64], mut from: Address) -> Result<(), Refusal> {
        self.check(from, out.len())?;
        for part in out.chunks_mut(self.job.layout.buffer_words) {
            let (_buffer, first) = self.take_buffer()?;
            self.commands.wait_handled(self.issue_block(Op::GET, from, first, part.len())?)?;
            part.iter_mut()
                .zip(&self.memory[first..])
                .for_each(|(to, from)| *to = from.load(Relaxed));
            from.word += part.len();
        }
        Ok(())
    }

    /// `from` is a word of this PE's heap.
    pub fn put_nbi(&self, to: Address, from: usize, len: usize) -> Result<(), Refusal> {
        self.check(Address { pe: self.job.pe, word: from }, len)?;
        self.issue_block(Op::PUT, to, from, len).map(drop)
    }

    /// `to` is a word of this PE's heap.
    pub fn get_nbi(&self, to: usize, from: Address, len: usize) -> Result<(), Refusal> {
        self.check(Address { pe: self.job.pe, word: to }, len)?;
        self.issue_block(Op::GET, from, to, len).map(drop)
    }

    /// `signal` is a word on the same PE as `to`.
    pub fn put_signal(
        &self,
        to: Address,
        source: &[u64],
        signal: usize,
        value: u64,
        op: Signal,
    ) -> Result<(), Refusal> {
        self.put(to, source)?;
        let op = match op {
            Signal::Set => Op::SIGNAL_SET,
            Signal::Add => Op::SIGNAL_ADD,
        };
        self.issue(Packed::new(self.job, op, Address { word: signal, ..to }, 1, value)).map(drop)
    }

    pub fn signal_wait_until(
        &self,
        signal: usize,
        is_met: impl Fn(u64) -> bool,
    ) -> Result<u64, Refusal> {
        loop {
            // Acquire: pairs with the transport's update for a `Command::Signal`.
            match self.memory[signal].load(Acquire) {
                value if is_met(value) => return Ok(value),
                _ if self.has_failed() => return Err(Refusal::Closed),
                #[cfg(loom)]
                _ => loom::thread::yield_now(),
                #[cfg(not(loom))]
                _ => thread::sleep(Duration::from_micros(50)),
            }
        }
    }

    pub fn fence(&self) -> Result<(), Refusal> {
        self.issue(Packed::for_pe(Op::FENCE, 0, 0)).map(drop)
    }

    pub fn quiet(&self) -> Result<(), Refusal> {
        self.commands.quiet()
    }

    pub fn barrier_all(&self) -> Result<(), Refusal> {
        let Job { pes, layout, .. } = self.job;
        self.quiet()?;
        (0..pes).try_for_each(|pe| self.issue(Packed::for_pe(Op::ARRIVE, pe, 1)).map(drop))?;
        let all = (self.memory[layout.barriers()].fetch_add(1, Relaxed) + 1) * pes as u64;
        self.signal_wait_until(layout.arrivals(), |arrivals| arrivals >= all).map(drop)
    }

    /// Issues a command for each active lane and its reply cell, and returns what lands there.
    fn ask(
        &self,
        mask: Mask,
        command: impl Fn(usize, usize) -> Packed,
    ) -> Result<Lanes<u64>, Refusal> {
        let lease = self.pools.replies.take(mask)?;
        let cells = || mask.lanes().zip(lease.iter().copied());
        let (mut commands, mut replies) =
            ([Packed::for_pe(Op::FENCE, 0, 0); Mask::LANES], [0; Mask::LANES]);
        cells().for_each(|(lane, cell)| commands[lane] = command(lane, cell));
        self.commands.wait_handled(self.commands.push_wave(mask, &commands)?)?;
        for (lane, cell) in cells() {
            replies[lane] = self.memory[self.job.layout.reply(cell)].load(Relaxed);
        }
        Ok(replies)
    }

    /// The staging buffer that has been back longest, once its last command is complete, and its first word.
    fn take_buffer(&self) -> Result<(Lease<'_, Position>, usize), Refusal> {
        let buffer = self.pools.buffers.take(Mask::first(1))?;
        self.commands.wait_handled(buffer[0])?;
        let first = self.job.layout.buffer(buffer.base());
        Ok((buffer, first))
    }

    fn issue_block(
        &self,
        op: Op,
        far: Address,
        local: usize,
        len: usize,
    ) -> Result<Position, Refusal> {
        self.issue(Packed::new(self.job, op, far, len, Packed::block(local, len)))
    }

    fn issue(&self, command: Packed) -> Result<Position, Refusal> {
        self.commands.push(command).map_err(|error| error.refusal())
    }

    /// Has the proxy refuse a block as a whole, unless it lies in a symmetric heap.
    fn check(&self, first: Address, len: usize) -> Result<(), Refusal> {
        let Err(refused) = self.job.check(first, len) else { return Ok(()) };
        self.issue(Packed::refuse(refused)).and(Err(Refusal::Closed))
    }
}

impl Drop for Shmem<'_> {
    fn drop(&mut self) {
        // The other waves may be waiting for this one.
        if thread::panicking() {
            self.commands.close();
        }
    }
}

/// The proxy's end of the waves' queue. Commands stay in the queue until they are complete.
pub struct Queue {
    commands: Consumer<Packed>,
    handled: Position,
    /// How many commands have been read, and are not complete.
    pending: usize,
}

impl Queue {
    pub fn new(commands: Consumer<Packed>) -> Self {
        Self { commands, handled: Position::default(), pending: 0 }
    }
}

impl Source for Queue {
    fn read(&mut self, out: &mut Vec<Packed>, timeout: Duration) -> Result<Position, Refusal> {
        let mut batch = self.commands.read_timeout(self.pending + BATCH, timeout)?;
        let (position, len) = (batch.position(), batch.len());
        out.extend(batch.iter().skip(self.pending));
        batch.truncate(0);
        if std::mem::replace(&mut self.pending, len) < len {
            Ok(position)
        } else {
            Err(Refusal::TimedOut)
        }
    }

    fn complete(&mut self, position: Position) {
        let count = (position.get() - self.handled.get()) as usize;
        drop(self.commands.read(count).expect("pending commands are in the queue"));
        (self.handled, self.pending) = (position, self.pending - count);
    }
}
