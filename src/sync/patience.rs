//! How long a call may wait.

use super::backend::now;
use crate::Refusal;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// A `try_` call.
    None,
    For(Duration),
    Forever,
    /// For ever, even in a cancelled launch: the call has no way to fail.
    Unfailing,
}

/// One patience, spread over the steps of a call that may wait more than once.
pub(crate) struct Budget {
    patience: Patience,
    /// When a timed call began.
    start: Option<Instant>,
    is_begun: bool,
}

impl Budget {
    #[inline]
    pub(crate) fn new(patience: Patience) -> Self {
        Self { patience, start: matches!(patience, Patience::For(_)).then(now), is_begun: false }
    }

    /// The patience left for the next step. The first step is always allowed.
    #[inline]
    pub(crate) fn spend(&mut self) -> Result<Patience, Refusal> {
        let is_begun = std::mem::replace(&mut self.is_begun, true);
        match (self.patience, self.start) {
            (Patience::For(timeout), Some(start)) => match timeout.checked_sub(now() - start) {
                None if is_begun => Err(Refusal::TimedOut),
                left => Ok(Patience::For(left.unwrap_or_default())),
            },
            _ => Ok(self.patience),
        }
    }

    /// Whether a timed call has lasted for its timeout, and for `least`.
    #[inline]
    pub(crate) fn is_spent(&self, least: Duration) -> bool {
        match (self.patience, self.start) {
            (Patience::For(timeout), Some(start)) => now() - start >= timeout.max(least),
            _ => false,
        }
    }
}
