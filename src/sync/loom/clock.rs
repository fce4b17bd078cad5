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

/// Sets how long a first sleep lasts if it does not run out. By default that is enough to make a call overdue.
pub fn set_tick(tick: Duration) {
    TICK.set(tick);
}

pub(crate) fn now() -> Instant {
    if std::thread::panicking() {
        return *EPOCH;
    }
    let me = me();
    me.knowledge.observe(&me.clock.get());
    *EPOCH + me.clock.get()
}

/// Ends a sleep, at `alarm` if that ran out. Otherwise only the first sleep takes time, so that a loop
/// of them has few states.
pub(super) fn pass(alarm: Option<Instant>) {
    let me = me();
    me.clock.update(|now| alarm.map_or(TICK.get(), |alarm| alarm - *EPOCH).max(now));
}
