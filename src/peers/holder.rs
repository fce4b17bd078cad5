//! The name in which a ring's callers lock. Between processes it is a seat, which a fork takes away.
//!
//! Invariant: a name is given out only in the process that stored it.

use crate::ring::Holder;
use crate::sync::Generation;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A holder in the low half, and above it one more than the generation that stored it.
#[derive(Default)]
pub(crate) struct HolderCell(AtomicU64);

impl HolderCell {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Holder> {
        // Acquire: pairs with the store in `set`, which follows the eviction of the seat's last occupant.
        // Unchecked: a model cannot fork.
        let stored = self.0.load(Acquire);
        (stored >> 32 == tag()).then_some(Holder(stored as u16))
    }

    pub(super) fn clear(&self) {
        self.0.store(0, Relaxed);
    }

    pub(super) fn set(&self, holder: Holder) {
        // Release: pairs with the load in `get`.
        // Unchecked: a model cannot fork.
        self.0.store(tag() << 32 | u64::from(holder.0), Release);
    }
}

#[inline(always)]
fn tag() -> u64 {
    u64::from(Generation::current().0) + 1
}
