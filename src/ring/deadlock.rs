//! Tells when a wave of producers and a wave of consumers wait for each other.
//!
//! In a ring of 64 slots that holds 48 items, a push of 48 waits for a pop, and a pop of 64 waits for
//! a push. No smaller call may pass either of them. So the producers' wave announces the cursor that
//! it needs the consumers to reach, and the consumers' wave is refused if it is what stands in the way.
//!
//! Invariant: an announcement has no effect once the consumers have reached its cursor.

use super::{Cursor, Holder, Ring, Side, State};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A cursor, and in whose name it was announced, laid out as in a word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Announcement(u64);

impl Ring {
    /// What a wave of `slots` would announce in the name of `holder`.
    pub(crate) fn announcement(&self, slots: usize, holder: Holder) -> Announcement {
        let tail = self.word(Side::Producer).load().cursor();
        let needed = (tail.0 + slots as u64).wrapping_sub(self.capacity as u64);
        Announcement(State::new(Cursor(needed), holder).0)
    }

    /// Replaces the caller's announcement, which `own` keeps track of, by `new`.
    #[inline]
    pub(crate) fn announce(&self, own: &mut Option<Announcement>, new: Option<Announcement>) {
        let word = &self.end(Side::Producer).wave;
        match (std::mem::replace(own, new), new) {
            // Release: pairs with the load in `stuck_producer`.
            (_, Some(new)) => word.store(new.0, Release),
            (Some(old), None) => _ = word.compare_exchange(old.0, 0, Relaxed, Relaxed),
            (None, None) => {}
        }
    }

    /// Who has announced a wave that needs the consumers to move, if anyone has. A look at
    /// the ring after this shows all the items that the wave saw.
    pub(crate) fn stuck_producer(&self) -> Option<Holder> {
        // Acquire: pairs with the store in `announce`.
        let wave = State(self.end(Side::Producer).wave.load(Acquire));
        wave.holder()
            .filter(|_| wave.cursor().offset_from(self.word(Side::Consumer).load().cursor()) > 0)
    }

    /// Withdraws what a `dead` process has announced.
    pub(crate) fn withdraw(&self, dead: Holder) {
        let withdrawn = |wave| (State(wave).holder() == Some(dead)).then_some(0);
        _ = self.end(Side::Producer).wave.fetch_update(Relaxed, Relaxed, withdrawn);
    }
}
