//! The guard of an end whose holder uses the slots itself: a batch, a draft or a wave of lanes.
//!
//! Invariant: the end is released once, and between processes only by the one that locked it.

use super::core::Core;
use super::ring::{Hold, Run};
use crate::error::Refusal;
use crate::lock::{Flags, Scope};
use crate::sync::Generation;
use std::mem::ManuallyDrop;

/// A locked end. Dropping it publishes nothing.
pub(crate) struct Reservation<'a> {
    core: &'a Core,
    hold: Hold,
    generation: Generation,
}

impl<'a> Reservation<'a> {
    #[inline]
    pub(super) fn new(core: &'a Core, hold: Hold) -> Self {
        Self { core, hold, generation: Generation::current() }
    }

    /// Like [`new`](Self::new), and tells `try_` calls that the end may be held for long.
    #[inline]
    pub(super) fn claiming(core: &'a Core, hold: Hold) -> Self {
        if !hold.state.has(Flags::CLAIMED) {
            _ = core.ring.word(hold.side).flag(Flags::CLAIMED, core.scope(), |_| true);
        }
        Self::new(core, Hold { state: hold.state.with(Flags::CLAIMED), ..hold })
    }

    #[inline]
    pub(crate) fn run(&self) -> Run {
        self.hold.run
    }

    /// Takes in all the slots that are known to be available, and returns them.
    #[inline]
    pub(crate) fn widen(&mut self) -> Run {
        self.hold = self.core.ring.widened(self.hold);
        self.hold.run
    }

    /// Whether this is a forked child's copy, and the end is its parent's.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        self.generation != Generation::current() && self.core.scope() == Scope::Processes
    }

    /// Hands the first `count` slots to the other end.
    #[inline]
    pub(crate) fn publish(self, count: usize) -> Result<(), Refusal> {
        debug_assert!(count <= self.hold.run.len);
        ManuallyDrop::new(self).release(count)
    }

    #[inline(always)]
    fn release(&self, count: usize) -> Result<(), Refusal> {
        if self.is_inherited() { Err(Refusal::NoSeat) } else { self.core.publish(self.hold, count) }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        _ = self.release(0);
    }
}
