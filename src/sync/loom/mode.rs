//! Switches that this crate's own models set. Loom runs a whole model on one system thread.

use super::super::clock;
use std::cell::Cell;
use std::time::Duration;

/// How sleeping is modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sleep {
    /// Falling asleep is part of the step that announced it, and a wakeup part of the step that
    /// caused it. This leaves out only sleeps that end early, and is the default.
    Prompt,
    /// On a futex, falling asleep and waking another are steps of their own. Any timed sleep finds its
    /// time up even if it was woken.
    Stepwise,
    /// Every sleep ends for no reason, and nobody unparks anybody. For two threads at most.
    Spurious,
}

std::thread_local! {
    pub(super) static SLEEP: Cell<Sleep> = const { Cell::new(Sleep::Prompt) };
    static ALONE: Cell<bool> = const { Cell::new(false) };
}

pub fn set_sleep(sleep: Sleep) {
    SLEEP.set(sleep);
}

/// Sets how long a sleep lasts that does not run out. By default one is enough to make a call overdue.
pub fn set_tick(tick: Duration) {
    clock::TICK.set(tick);
}

/// Says that every other thread has finished, and happened before this one. Loom need not be told
/// of what follows, and would take it for a reason to try more schedules.
pub fn set_alone(alone: bool) {
    ALONE.set(alone);
}

/// Whether to keep loom out of an access. Once it has failed a model, it panics at any call.
pub(super) fn is_over() -> bool {
    ALONE.get() || std::thread::panicking()
}
