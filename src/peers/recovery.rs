//! Seats and deaths: the name in which this process locks, and freeing an end that a dead one holds.
//!
//! A dead holder has published nothing, so freeing its end is all that there is to repair.
//!
//! Invariant: an end is freed only while it is still held in the dead seat's name, and the caller has
//! that seat.

use super::holder::HolderCell;
use super::kernel::{Bitset, Peers};
use crate::error::Refusal;
use crate::ring::{Flags, Holder, Ring, Side, State};
use crate::sync::Wait;
use std::time::Duration;

/// How long a `try_` call waits for another process before it reports `Busy`.
pub(crate) const GRACE: Duration = Duration::from_millis(50);

pub(crate) struct Recovery {
    pub(super) ring: Ring,
    pub(crate) peers: Box<dyn Peers>,
    /// Whether a wait for the other end should fail once that end is deserted.
    fails_when_deserted: bool,
    pub(crate) holder: HolderCell,
}

impl Recovery {
    pub(crate) fn new(ring: Ring, peers: Box<dyn Peers>) -> Self {
        let fails_when_deserted = peers.fails_when_deserted();
        let recovery = Self { ring, peers, fails_when_deserted, holder: HolderCell::default() };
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
        let mut clear = |holder| {
            self.ring.withdraw(holder);
            Side::BOTH.into_iter().for_each(|side| _ = self.evict(side, holder));
        };
        let holder = self.peers.seat(&mut clear).ok_or(Refusal::NoSeat)?;
        self.holder.set(holder);
        Ok(holder)
    }

    /// Looks for deaths, which no wakeup reports, once in a round and when the wait's time is up.
    /// Returns whether a wait for the opposite end should fail, if one more look finds too little.
    pub(crate) fn check_peers(&self, side: Side, wait: &mut Wait) -> bool {
        if !wait.is_round_due() && wait.verdict().is_ok() {
            return false;
        }
        // A process that has closed our descriptors cannot see a death, so it must not wait for one.
        let needs_sight =
            self.fails_when_deserted || self.ring.word(side).peek().holder().is_some();
        if needs_sight && self.holder.get().is_some() && self.peers.seat(&mut |_| {}).is_none() {
            self.holder.clear();
        }
        self.recover(side);
        self.is_abandoned(side)
    }

    /// Whether a `try_` call that finds too little can just say so, with no system call.
    #[inline(always)]
    pub(crate) fn is_shortage_plain(&self) -> bool {
        !self.fails_when_deserted && self.holder.get().is_some()
    }

    /// Whether calls at `side` should fail if they find too little, since nobody is left opposite.
    pub(crate) fn is_abandoned(&self, side: Side) -> bool {
        self.fails_when_deserted && self.peers.is_deserted(side.opposite())
    }

    /// Frees an end whose holder has died, or whose heir may have. A living heir asks again.
    pub(crate) fn recover(&self, side: Side) -> bool {
        let (word, mut is_freed) = (self.ring.word(side), false);
        if let Some(holder) = word.load().holder() {
            self.peers.if_dead(holder, &mut || is_freed = self.evict(side, holder));
        }
        word.unflag_if(Flags::PROMISED, |own| own.holder().is_none()) || is_freed
    }

    /// [`Ring::stuck_producer`], unless that one has died.
    pub(crate) fn stuck_producer(&self) -> Option<Holder> {
        let holder = self.ring.stuck_producer()?;
        self.peers.if_dead(holder, &mut || self.ring.withdraw(holder));
        self.ring.stuck_producer().filter(|&still| still == holder)
    }

    /// Wakes whoever is next for the lock at `side`, which has just been released from state `old`.
    pub(super) fn wake_next(&self, side: Side, old: State) {
        if old.has(Flags::PROMISED | Flags::QUEUED) {
            let next = if old.has(Flags::PROMISED) { Bitset::HEIR } else { Bitset::NEXT };
            self.peers.wake(self.ring.word(side).atomic, next, 1);
        }
    }

    fn evict(&self, side: Side, dead: Holder) -> bool {
        self.ring.word(side).evict(dead).inspect(|&old| self.wake_next(side, old)).is_some()
    }
}
