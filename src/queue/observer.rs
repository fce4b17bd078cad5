//! One observer of a queue, for a `Select`, a `Stream`, or a future on a segment.

use super::core::{Core, Waiting};
use super::ring::{Demand, Obstacle, Side};
use crate::sync::{self, Key, Snapshot, Source};
use std::task::Waker;

/// It is ready when a `try_` call at its side would succeed, or be refused for good. As a [`Source`],
/// that is a call for one item.
pub(crate) struct Observer {
    core: Core,
    side: Side,
    key: Key,
}

impl Observer {
    pub(super) fn new(core: &Core, side: Side) -> Self {
        Self { core: core.clone(), side, key: Key::new() }
    }

    /// As [`Source::is_ready`], for a call that needs `slots`.
    #[inline]
    pub(crate) fn is_ready_for(&self, slots: usize, is_thorough: bool) -> bool {
        let Self { core, side, .. } = self;
        if is_thorough {
            if core.holder().is_err() {
                return true;
            }
            core.ring.word(side.opposite()).settle(core.scope());
        }
        match core.ring.readiness(Demand::exactly(*side, slots), core.scope()) {
            Ok(()) => true,
            Err(Obstacle::Short(_)) => is_thorough && core.is_abandoned(*side),
            Err(_) if is_thorough && core.recover(*side) => self.is_ready_for(slots, false),
            Err(_) => false,
        }
    }

    /// As [`Source::observe`], for a call that needs `slots`.
    pub(crate) fn observe_for(&self, slots: usize, waker: &Waker) -> bool {
        let Self { core, side, key } = self;
        match &core.waiting {
            Waiting::Threads(threads) => {
                threads.observe(&core.ring, Demand::exactly(*side, slots), *key, waker)
            }
            Waiting::Processes(_, notifiers) => {
                core.holder().is_ok() && notifiers.ends[*side as usize].observe(*key, slots, waker)
            }
        }
    }
}

impl Source for Observer {
    fn is_ready(&self, is_thorough: bool) -> bool {
        self.is_ready_for(1, is_thorough)
    }

    fn snapshot(&self) -> Option<Snapshot> {
        let Self { core: Core { ring, .. }, side, .. } = self;
        let word = Snapshot::of(ring.word(side.opposite()).as_atomic());
        ring.is_short(Demand::exactly(*side, 1)).then_some(word)
    }

    fn observe(&self, waker: &Waker) -> bool {
        self.observe_for(1, waker)
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        match &self.core.waiting {
            _ if sync::has_failed() => {}
            Waiting::Threads(threads) => threads.forget(self.side, self.key),
            Waiting::Processes(_, notifiers) => notifiers.ends[self.side as usize].forget(self.key),
        }
    }
}
