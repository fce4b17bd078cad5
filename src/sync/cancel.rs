//! A flag that ends the waits of the threads that have installed it.

#![cfg_attr(any(loom, wavequeue_shuttle), allow(dead_code, reason = "the checkers launch nothing"))]

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static INSTALLED: OnceCell<Cancel> = const { OnceCell::new() };
}

/// It carries no data and wakes nobody: a sleeper looks at it once in a round.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Makes this thread's waits end once the flag is raised, for the rest of its life.
    pub(crate) fn install(&self) {
        INSTALLED.with(|installed| {
            installed.get_or_init(|| self.clone());
        });
    }

    pub(crate) fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Whether this thread's flag is raised, if it has one.
    pub(super) fn current() -> Option<bool> {
        INSTALLED.try_with(|installed| installed.get().map(Self::is_raised)).ok().flatten()
    }
}
