//! The guard of an end whose holder uses the slots itself: a batch, a draft or a wave of lanes.
//!
//! Invariant: the end is released once, and between processes only by the one that locked it.

use crate::error::Refusal;
use crate::ring::{Hold, Run, Side, State};
use crate::sync::Generation;
use crate::wait::Core;

/// A locked end. Dropping it publishes nothing.
pub(crate) struct Reservation<'a> {
    core: &'a Core,
    hold: Hold,
    generation: Generation,
    is_released: bool,
}

impl<'a> Reservation<'a> {
    #[inline]
    pub(crate) fn new(core: &'a Core, hold: Hold) -> Self {
        Self { core, hold, generation: Generation::current(), is_released: false }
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
        self.core.has_forked_since(self.generation)
    }

    /// Hands the first `count` slots to the other end. The reservation is spent afterwards, and is not
    /// taken by value only because a guard that moves it out stalls on the copy.
    #[inline(always)]
    pub(crate) fn publish(&mut self, count: usize) -> Result<(), Refusal> {
        debug_assert!(count <= self.hold.run.len && !self.is_released);
        self.is_released = true;
        if self.is_inherited() {
            return Err(Refusal::NoSeat);
        }
        self.core.release(self.hold.side, self.hold.state, count)
    }
}

impl Drop for Reservation<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_released && !self.is_inherited() {
            abandon(self.core, self.hold.side, self.hold.state);
        }
    }
}

/// It takes the fields by value, so that a reservation can stay in registers.
#[cold]
fn abandon(core: &Core, side: Side, held: State) {
    _ = core.release(side, held, 0);
}
