//! The proxy thread: it reads commands, starts them, and completes them when the transport has.
//!
//! Invariant: a command counts as handled only once it and all before it are complete. So a wave
//! that has waited for its position finds its reply in its cell, and may reuse its staging buffer.

use super::command::{Batch, Packed};
use super::job::{Error, Failure};
use super::transport::Transport;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use wavequeue::{Position, Refusal};

#[cfg(loom)]
use loom::thread::yield_now;
#[cfg(not(loom))]
use std::thread::yield_now;

/// The most commands in a batch. Their waves wait for its last, so it is short.
pub const BATCH: usize = 256;
/// How long an idle proxy waits for commands before it polls the transport again.
const IDLE: Duration = Duration::from_micros(200);

/// Where a proxy gets its commands: a stream from a GPU, or a queue from software waves.
pub trait Source {
    /// Copies up to [`BATCH`] commands that it has not given before, and returns the last one's position.
    fn read(&mut self, out: &mut Vec<Packed>, timeout: Duration) -> Result<Position, Refusal>;

    /// Makes the commands up to `position` count as handled.
    fn complete(&mut self, position: Position);
}

/// Serves `source` until it is closed and all its commands are complete, or the job fails.
pub fn serve(source: &mut impl Source, transport: &mut dyn Transport<'_>) -> Result<(), Error> {
    let job = transport.job();
    let failure = &transport.memory()[job.layout.failure()];
    let (mut packed, mut in_flight) = (Vec::new(), VecDeque::new());
    loop {
        match source.read(&mut packed, if in_flight.is_empty() { IDLE } else { Duration::ZERO }) {
            Ok(position) => {
                transport.start(Batch::check(job, &packed)?);
                packed.clear();
                in_flight.push_back(position);
            }
            Err(Refusal::Closed) if in_flight.is_empty() => return Ok(()),
            Err(Refusal::Closed | Refusal::TimedOut) => yield_now(),
            Err(refusal) => return Err(refusal.into()),
        }
        let polled = transport.poll();
        // A PE that leaves because another has failed says so first, and is not to blame.
        if let Some(failure) = Failure::from_word(failure.load(Relaxed)) {
            return Err(failure.into());
        }
        if let Some(position) = in_flight.drain(..polled?).next_back() {
            source.complete(position);
        }
    }
}
