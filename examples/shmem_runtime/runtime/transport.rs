//! What carries a PE's commands to the memory of all PEs. Only the proxy thread uses it.
//!
//! Invariant: a command may touch its local words at any time from its start until it is complete.

use super::command::Batch;
use super::job::{Failure, Job, Word};

pub trait Transport<'a> {
    fn job(&self) -> Job;

    /// This PE's own memory.
    fn memory(&self) -> &'a [Word];

    fn start(&mut self, batch: Batch<'_>);

    /// How many more batches are complete, here and at their targets, from the oldest on. The proxy
    /// asks even while it is idle, so this is also where a transport notices that a PE has died.
    fn poll(&mut self) -> Result<usize, Failure>;
}
