//! A ring with its way of waiting: between threads, or between processes.
//!
//! Invariant: a release or a close wakes those who have flagged the word. Only a brief release skips
//! that, since its word has no flag.

use super::processes::{Notifiers, Processes};
use super::ring::{Demand, Hold, Obstacle, Released, Ring, Side};
use super::storage::Storage;
use super::threads::{Order, Threads};
use crate::Refusal;
use crate::lock::{Flags, Holder, Priority, Scope, State};
use crate::sync::{History, Wait};
use crossbeam_utils::CachePadded;
use std::sync::Arc;

#[derive(Clone)]
pub(super) enum Waiting {
    Threads(Arc<Threads>),
    #[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
    Processes(Arc<Processes>, Arc<Notifiers>),
}

/// Its clones are the same queue. They keep its memory, and do not count as handles.
#[derive(Clone)]
pub(super) struct Core {
    pub(super) ring: Ring,
    pub(super) waiting: Waiting,
    /// For each side, whether a call that moves one small item may hold the end briefly.
    pub(super) allows_brief: [bool; 2],
    /// Whether a shortage may have to be reported as `Deserted`.
    pub(super) fails_when_deserted: bool,
    pub(super) histories: Arc<[CachePadded<History>; 2]>,
    /// Keeps the ends and the slots where they are, until the notifiers in `waiting` have stopped.
    pub(super) storage: Storage,
}

impl Core {
    pub(super) fn new(ring: Ring, waiting: Waiting, storage: Storage) -> Self {
        // No flag can be set under a brief holder, and a ticket needs `PROMISED` at once.
        let allows_brief = Side::BOTH.map(|side| match &waiting {
            Waiting::Threads(threads) => threads.order(side) == Order::Barging,
            Waiting::Processes(..) => false,
        });
        let fails_when_deserted = matches!(&waiting, Waiting::Processes(with, _) if with.recovery.peers.fails_when_deserted());
        Self {
            ring,
            waiting,
            allows_brief,
            fails_when_deserted,
            histories: Arc::default(),
            storage,
        }
    }

    #[inline]
    pub(super) fn scope(&self) -> Scope {
        match self.waiting {
            Waiting::Threads(_) => Scope::Threads,
            Waiting::Processes(..) => Scope::Processes,
        }
    }

    /// The name in which calls lock.
    #[inline(always)]
    pub(super) fn holder(&self) -> Result<Holder, Refusal> {
        match &self.waiting {
            Waiting::Threads(_) => Ok(Holder::THREAD),
            Waiting::Processes(processes, _) => processes.recovery.seat(),
        }
    }

    /// [`Ring::attempt`], for a call that has no place in a line.
    #[inline(always)]
    pub(super) fn attempt(&self, demand: Demand) -> Result<Hold, Obstacle> {
        self.ring.attempt(demand, Priority::Newcomer, self.holder().map_err(Obstacle::Refused)?)
    }

    /// Frees the end at `side` if a dead process holds it.
    pub(super) fn recover(&self, side: Side) -> bool {
        matches!(&self.waiting, Waiting::Processes(processes, _) if processes.recovery.recover(side))
    }

    /// Whether a call at `side` that finds too little should fail, since nobody is left opposite.
    pub(super) fn is_abandoned(&self, side: Side) -> bool {
        matches!(&self.waiting, Waiting::Processes(processes, _) if processes.recovery.is_abandoned(side))
    }

    /// Hands the first `count` slots of `hold` to the other end, and unlocks.
    #[inline(always)]
    pub(super) fn publish(&self, hold: Hold, count: usize) -> Result<(), Refusal> {
        self.release(hold.side, hold.state, count)
    }

    /// The same, for the end at `side`, whose holder last saw it as `held`.
    #[inline(always)]
    pub(super) fn release(&self, side: Side, held: State, count: usize) -> Result<(), Refusal> {
        let released = self.ring.release(side, held, count);
        if released.old.has(Flags::QUEUED | Flags::PROMISED | Flags::WATCHED) {
            self.wake(side, released);
        }
        if released.is_accepted { Ok(()) } else { Err(Refusal::Closed) }
    }

    #[cold]
    pub(super) fn wake(&self, side: Side, released: Released) {
        match &self.waiting {
            Waiting::Threads(threads) => threads.wake(&self.ring, side, released),
            Waiting::Processes(processes, _) => processes.wake(&self.ring, side, released),
        }
    }

    /// Closes the producers' end, which is what counts, and then the other. `deserted` is the side
    /// that has dropped its last handle, if that is the cause.
    pub(super) fn close(&self, deserted: Option<Side>) {
        let mut wait = Wait::for_calls_in_progress();
        for side in Side::BOTH {
            let flags = match deserted == Some(side) {
                true => Flags::CLOSED | Flags::DESERTED,
                false => Flags::CLOSED,
            };
            while self.ring.word(side).flag(flags, self.scope(), |_| true).is_err() {
                wait.pause();
            }
        }
        for side in Side::BOTH {
            match &self.waiting {
                Waiting::Threads(threads) => threads.wake_watchers(&self.ring, side),
                Waiting::Processes(processes, _) => processes.wake_all(&self.ring, side),
            }
        }
    }

    /// The word at `side`, after letting a brief holder's store arrive.
    #[inline]
    pub(super) fn state(&self, side: Side) -> State {
        self.ring.word(side).settle(self.scope());
        self.ring.word(side).load()
    }
}
