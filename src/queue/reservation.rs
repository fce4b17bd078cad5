//! The guard of an end whose holder uses the slots itself: a batch, a draft or a wave of lanes.

use super::core::Core;
use super::ring::{Hold, Run};
use crate::Refusal;
use crate::lock::Flags;
use std::mem::ManuallyDrop;

/// A locked end. Dropping it publishes nothing.
pub(crate) struct Reservation<'a> {
    core: &'a Core,
    hold: Hold,
}

impl<'a> Reservation<'a> {
    #[inline]
    pub(super) fn new(core: &'a Core, hold: Hold) -> Self {
        Self { core, hold }
    }

    #[inline]
    pub(super) fn run(&self) -> Run {
        self.hold.run
    }

    /// Hands the first `count` slots to the other end.
    #[inline]
    pub(super) fn publish(self, count: usize) -> Result<(), Refusal> {
        debug_assert!(count <= self.hold.run.len);
        let this = ManuallyDrop::new(self);
        // Most reservations are claimed, so that is the better guess.
        this.core.publish(Hold { state: this.hold.state.with(Flags::CLAIMED), ..this.hold }, count)
    }

    /// Tells `try_` calls that the end may be held for long.
    #[inline]
    pub(super) fn claim(&self) {
        _ = self.core.ring.word(self.hold.side).flag(Flags::CLAIMED, self.core.scope(), |_| true);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        _ = self.core.publish(self.hold, 0);
    }
}
