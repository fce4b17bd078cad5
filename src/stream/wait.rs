//! How a stream's end waits for a GPU.

use crate::Refusal;
use crate::sync::{Wait, WaitLimit};
pub(super) use crate::wait::Look;
use std::time::Duration;

/// How long an end spins unless it is told otherwise. A GPU wakes nobody, so sleeping costs more
/// than it does on a queue.
pub(super) const SPIN: Duration = Duration::from_micros(50);

/// Repeats `look` while it finds the stream full or empty.
#[inline]
pub(super) fn until<R>(
    limit: WaitLimit,
    spin: Duration,
    mut look: impl FnMut(Look) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    match look(Look::Quick) {
        Err(Refusal::Full | Refusal::Empty) => keep_looking(limit, spin, &mut look),
        settled => settled,
    }
}

fn keep_looking<R>(
    limit: WaitLimit,
    spin: Duration,
    look: &mut dyn FnMut(Look) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    if limit == WaitLimit::Try {
        return look(Look::Thorough);
    }
    let mut wait = Wait::new(limit, spin);
    loop {
        let has_spun = wait.spin();
        if !has_spun && wait.verdict().is_ok() {
            wait.nap();
        }
        // The last look is thorough, or a caller with short timeouts would never learn of the end.
        let verdict = wait.verdict();
        let is_quick = has_spun && !wait.is_round_due() && verdict.is_ok();
        match look(if is_quick { Look::Quick } else { Look::Thorough }) {
            Err(Refusal::Full | Refusal::Empty) => verdict?,
            settled => return settled,
        }
    }
}
