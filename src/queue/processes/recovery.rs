//! Seats and deaths: the name in which this process locks, and freeing an end that a dead one holds.
//!
//! A dead holder has published nothing, so freeing its end is all that there is to repair.
//!
//! Invariant: an end is freed only while it is still held in the dead seat's name, and the caller has
//! that seat.

use super::holder::HolderCell;
use super::peers::Peers;
use crate::error::Refusal;
use crate::lock::{Flags, Holder};
use crate::queue::ring::{Ring, Side};
use crate::sync::Wait;
use std::time::Duration;

/// How long a `try_` call waits for another process before it asks whether that one is dead.
const SUSPICION: Duration = Duration::from_millis(1);
/// How long it waits before it reports `Busy`. A process, unlike a thread, can be stopped by itself.
pub(crate) const GRACE: Duration = Duration::from_millis(50);

pub(crate) struct Recovery {
    ring: Ring,
    pub(crate) peers: Box<dyn Peers>,
    holder: HolderCell,
}

impl Recovery {
    pub(crate) fn new(ring: Ring, peers: Box<dyn Peers>) -> Self {
        let recovery = Self { ring, peers, holder: HolderCell::default() };
        _ = recovery.seat();
        recovery
    }

    /// This process's seat. A forked child takes one here, at its first call.
    #[inline]
    pub(crate) fn seat(&self) -> Result<Holder, Refusal> {
        self.holder.get().map_or_else(|| self.take_seat(), Ok)
    }

    #[cold]
    fn take_seat(&self) -> Result<Holder, Refusal> {
        // The seat's last occupant may have died holding an end.
        let mut clear =
            |holder| Side::BOTH.into_iter().for_each(|side| _ = self.evict(side, holder));
        let holder = self.peers.seat(&mut clear).ok_or(Refusal::NoSeat)?;
        self.holder.set(holder);
        Ok(holder)
    }

    /// For a `try_` call that found its end held: frees it if the holder is dead, and returns whether
    /// it is stuck.
    pub(crate) fn unblock(&self, side: Side, wait: &Wait) -> bool {
        let is_claimed = self.ring.word(side).load().has(Flags::CLAIMED);
        let is_freed = (is_claimed || wait.elapsed() >= SUSPICION) && self.recover(side);
        is_claimed && !is_freed || wait.elapsed() >= GRACE
    }

    /// Once in a round, looks for deaths, which no wakeup reports. Returns whether a wait for the
    /// opposite end should fail, if one more look finds too little.
    pub(crate) fn check_peers(&self, side: Side, wait: &mut Wait) -> bool {
        if !wait.is_round_due() && wait.verdict().is_ok() {
            return false;
        }
        self.recover(side);
        self.is_abandoned(side)
    }

    /// Whether calls at `side` should fail if they find too little, since nobody is left opposite.
    pub(crate) fn is_abandoned(&self, side: Side) -> bool {
        self.peers.fails_when_deserted() && self.peers.is_deserted(side.opposite())
    }

    /// Frees an end whose holder has died, or whose heir may have. A living heir asks again.
    pub(crate) fn recover(&self, side: Side) -> bool {
        let (word, mut is_freed) = (self.ring.word(side), false);
        if let Some(holder) = word.load().holder() {
            self.peers.if_dead(holder, &mut || is_freed = self.evict(side, holder));
        }
        word.unflag(Flags::PROMISED, |own| own.holder().is_none()) || is_freed
    }

    fn evict(&self, side: Side, dead: Holder) -> bool {
        let word = self.ring.word(side);
        word.evict(dead).inspect(|&old| self.peers.wake_next(word, old)).is_some()
    }
}
