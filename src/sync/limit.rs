//! How long a call may wait.

use super::backend::now;
use crate::Refusal;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitLimit {
    /// A `try_` call.
    Try,
    For(Duration),
    Forever,
    /// For ever, even if the thread is cancelled: the call has no way to fail.
    Uncancellable,
}

/// How long a timed call may always go on with steps that need not wait, so that a timeout of zero
/// does what a `try_` call would.
const LEAST_BUDGET: Duration = Duration::from_millis(1);

/// One limit, spread over the steps of a call that may wait more than once.
pub(crate) struct Budget {
    limit: WaitLimit,
    /// When a timed call began.
    start: Option<Instant>,
    is_begun: bool,
}

impl Budget {
    #[inline]
    pub(crate) fn new(limit: WaitLimit) -> Self {
        Self { limit, start: matches!(limit, WaitLimit::For(_)).then(now), is_begun: false }
    }

    /// The limit left for the next step. The first step is always allowed.
    #[inline]
    pub(crate) fn spend(&mut self) -> Result<WaitLimit, Refusal> {
        if std::mem::replace(&mut self.is_begun, true) && self.is_spent() {
            return Err(Refusal::TimedOut);
        }
        Ok(match (self.limit, self.start) {
            (WaitLimit::For(timeout), Some(start)) => {
                WaitLimit::For(timeout.saturating_sub(now() - start))
            }
            _ => self.limit,
        })
    }

    /// Whether a timed call should begin no further step.
    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        match (self.limit, self.start) {
            (WaitLimit::For(timeout), Some(start)) => now() - start >= timeout.max(LEAST_BUDGET),
            _ => false,
        }
    }
}
