//! The proxy's end of the stream from a GPU.
//!
//! A lane that waits for its position and then reads its cell crosses the bus twice. So the proxy
//! repeats the latest reply in a pair of words, each with half of it under a stamp, where a lane that
//! is alone finds it with one read.
//!
//! Invariant: the pair is rewritten at every completion, so a stamp is zero or a recent position's.

use super::command::Packed;
use super::job::{Layout, Word};
use super::proxy::{BATCH, Source};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use wavequeue::stream::Consumer;
use wavequeue::{Position, Refusal};

pub struct Stream<'a> {
    pub commands: Consumer<Packed>,
    /// The first word of the pair.
    pub latest: usize,
    memory: &'a [Word],
    layout: Layout,
    /// The position and the reply cell of the last command that was read.
    last: (Position, usize),
}

impl<'a> Stream<'a> {
    pub fn new(mut commands: Consumer<Packed>, memory: &'a [Word], layout: Layout) -> Self {
        commands.set_spin(Duration::MAX);
        let latest = layout.latest() + memory[layout.latest()..].as_ptr().align_offset(16);
        let stream = Self { commands, latest, memory, layout, last: Default::default() };
        stream.repeat(0, 0);
        stream
    }

    fn repeat(&self, stamp: u32, reply: u64) {
        for (word, half) in self.memory[self.latest..].iter().zip([reply, reply >> 32]) {
            word.store(u64::from(stamp) << 32 | u64::from(half as u32), Relaxed);
        }
    }
}

impl Source for Stream<'_> {
    fn read(&mut self, out: &mut Vec<Packed>, timeout: Duration) -> Result<Position, Refusal> {
        let batch = self.commands.read_pending_timeout(BATCH, timeout)?;
        let (first, second) = batch.as_slices();
        out.extend_from_slice(first);
        out.extend_from_slice(second);
        self.last = (batch.position(), out[out.len() - 1].cell());
        Ok(batch.position())
    }

    fn complete(&mut self, position: Position) {
        let (last, cell) = self.last;
        let stamp = if position == last { position.get() as u32 | 1 << 31 } else { 0 };
        // If that command has no reply, nobody looks for one.
        self.repeat(stamp, self.memory[self.layout.reply(cell)].load(Relaxed));
        self.commands.complete(position).expect("batches are completed in order");
    }
}
