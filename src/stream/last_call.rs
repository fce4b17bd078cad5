//! How a consumer that never finds its stream empty learns that its `close_when` has come true.
//!
//! Invariant: the end comes a whole ring after the check that found it, so every item pushed before is read first.

use super::wait::Look;
use super::watch::Watch;
use crate::Refusal;
use std::time::{Duration, Instant};

/// The check is too slow to ask once in every lap of a small ring.
const BETWEEN_CHECKS: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct LastCall {
    /// The ticket at which the next lap starts.
    next: u64,
    asked: Option<Instant>,
    due: Option<Refusal>,
}

impl LastCall {
    /// Fails, once, if the stream ends before the item with this `ticket`.
    #[inline]
    pub(super) fn pass(
        &mut self,
        ticket: u64,
        capacity: usize,
        watch: &Watch,
    ) -> Result<(), Refusal> {
        if ticket < self.next { Ok(()) } else { self.start_lap(ticket + capacity as u64, watch) }
    }

    #[cold]
    fn start_lap(&mut self, next: u64, watch: &Watch) -> Result<(), Refusal> {
        self.next = next;
        if let Some(ending) = self.due.take() {
            return Err(ending);
        }
        if self.asked.is_none_or(|asked| asked.elapsed() >= BETWEEN_CHECKS) {
            (self.due, self.asked) = (watch.ask(Look::Thorough).err(), Some(Instant::now()));
        }
        Ok(())
    }

    /// Notes that the stream has been found empty, where the check is asked anyway.
    pub(super) fn cancel(&mut self) {
        self.due = None;
    }
}
