//! The clock. Each thread has its own, which moves only while that thread sleeps, so the code that
//! depends on time takes the same path whenever a schedule is replayed.

use super::thread::me;
use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

std::thread_local! {
    static TICK: Cell<Duration> = const { Cell::new(Duration::from_millis(1)) };
}

/// Sets how long a sleep lasts that does not run out. By default one is enough to make a call overdue.
pub fn set_tick(tick: Duration) {
    TICK.set(tick);
}

pub(crate) fn now() -> Instant {
    if std::thread::panicking() { *EPOCH } else { *EPOCH + me().clock.get() }
}

/// Ends a sleep: at `alarm` if that ran out, or else after a tick.
pub(super) fn pass(alarm: Option<Instant>) {
    let me = me();
    me.clock.update(|now| alarm.map_or(now + TICK.get(), |alarm| alarm - *EPOCH).max(now));
    me.knowledge.observe(&me.clock.get());
}
