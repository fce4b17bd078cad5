//! Shuttle's clock. Each thread has its own, which moves only while that thread sleeps, so the
//! code that depends on time takes the same path whenever a schedule is replayed.

use super::backend;
use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

shuttle::thread_local! {
    #[allow(clippy::missing_const_for_thread_local, reason = "shuttle's macro takes no const")]
    static NOW: Cell<Instant> = Cell::new(*EPOCH);
}

/// How long a sleep lasts that does not run out.
const TICK: Duration = Duration::from_millis(1);

pub(crate) fn now() -> Instant {
    if backend::has_failed() { *EPOCH } else { NOW.with(Cell::get) }
}

/// Ends a sleep: at `alarm` if that ran out, or else after a tick.
pub(super) fn pass(alarm: Option<Instant>) {
    NOW.with(|now| now.set(alarm.unwrap_or(now.get() + TICK).max(now.get())));
}
