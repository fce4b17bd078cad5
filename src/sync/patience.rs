//! How long a call may wait.

use super::TUNED;
use crate::Refusal;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// A `try_` call.
    None,
    For(Duration),
    Forever,
}

/// One patience, spread over the steps of a call that may wait more than once.
pub(crate) struct Budget {
    patience: Patience,
    started: Option<Instant>,
}

impl Budget {
    #[inline]
    pub(crate) fn new(patience: Patience) -> Self {
        Self { patience, started: None }
    }

    /// The patience left for the next step. The first step is always allowed.
    #[inline]
    pub(crate) fn spend(&mut self) -> Result<Patience, Refusal> {
        match (self.patience, self.started) {
            (Patience::For(timeout), Some(started)) if TUNED => {
                timeout.checked_sub(started.elapsed()).map(Patience::For).ok_or(Refusal::TimedOut)
            }
            (Patience::For(_), None) => {
                self.started = Some(Instant::now());
                Ok(self.patience)
            }
            _ => Ok(self.patience),
        }
    }
}
