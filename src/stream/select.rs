//! Several streams, read by one thread.
//!
//! Invariant: each read starts its search after the stream that was read last, so a stream with an
//! item waits for one batch of each other stream at most.

use super::consumer::{Completion, Consumer, Run};
use super::wait::{Look, until};
use crate::sync::WaitLimit;
use crate::{Batch, Refusal};
use bytemuck::Pod;
use std::time::Duration;

/// Reads several streams in turn. Collect it from their [`Consumer`]s. It spins as long as the
/// most patient of them would.
#[derive(Debug)]
pub struct Select<T> {
    streams: Vec<Consumer<T>>,
    next: usize,
}

impl<T> FromIterator<Consumer<T>> for Select<T> {
    fn from_iter<I: IntoIterator<Item = Consumer<T>>>(streams: I) -> Self {
        Self { streams: streams.into_iter().collect(), next: 0 }
    }
}

impl<T: Pod> Select<T> {
    /// Lends up to `most` items of the next stream that has any, with that stream's index. It is
    /// refused only when every stream has ended.
    ///
    /// # Panics
    /// If `most` is zero.
    pub fn read(&mut self, most: usize) -> Result<(usize, Batch<'_, T>), Refusal> {
        self.read_within(most, WaitLimit::Forever)
    }

    /// Like [`read`](Self::read), without waiting.
    pub fn try_read(&mut self, most: usize) -> Result<(usize, Batch<'_, T>), Refusal> {
        self.read_within(most, WaitLimit::Try)
    }

    /// Like [`read`](Self::read), waiting for `timeout` at most.
    pub fn read_timeout(
        &mut self,
        most: usize,
        timeout: Duration,
    ) -> Result<(usize, Batch<'_, T>), Refusal> {
        self.read_within(most, WaitLimit::For(timeout))
    }

    /// The streams, in their first order.
    pub fn streams_mut(&mut self) -> &mut [Consumer<T>] {
        &mut self.streams
    }

    fn read_within(
        &mut self,
        most: usize,
        limit: WaitLimit,
    ) -> Result<(usize, Batch<'_, T>), Refusal> {
        let spin = self.streams.iter().map(|stream| stream.spin).max().unwrap_or_default();
        let (index, run) = until(limit, spin, |look| self.look(most, look))?;
        self.next = index + 1;
        // SAFETY: the run is that stream's latest.
        Ok((index, unsafe { self.streams[index].batch(run, Completion::Now) }))
    }

    fn look(&mut self, most: usize, look: Look) -> Result<(usize, Run), Refusal> {
        let mut verdict = Refusal::Closed;
        for index in (self.next..self.streams.len()).chain(0..self.next) {
            match self.streams[index].look(most, Completion::Now, look) {
                Ok(run) => return Ok((index, run)),
                Err(Refusal::Closed) => {}
                Err(_) if verdict == Refusal::Empty => {}
                Err(refusal) => verdict = refusal,
            }
        }
        Err(verdict)
    }
}
