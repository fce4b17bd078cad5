//! What the notifiers of a segment watch, for futures and selects. No peer does anything special: to
//! the other processes a notifier is one more sleeper on a futex.

use super::wait::Processes;
use crate::lock::{Scope, State};
use crate::queue::ring::{Demand, Obstacle, Position, Ring, Side};
use crate::sync::{Notifier, Wait, Watched};
use std::sync::Arc;

pub(crate) struct Notifiers {
    pub(crate) ends: [Notifier<EndWatch>; 2],
    pub(crate) handled: Notifier<HandledWatch>,
}

impl Notifiers {
    pub(crate) fn new(ring: &Ring, processes: &Arc<Processes>) -> Self {
        let end = |side| EndWatch { ring: ring.clone(), processes: Arc::clone(processes), side };
        Self {
            ends: Side::BOTH.map(end).map(Notifier::new),
            handled: Notifier::new(HandledWatch(end(Side::Producer))),
        }
    }
}

/// Watches for an end to become ready.
pub(crate) struct EndWatch {
    ring: Ring,
    processes: Arc<Processes>,
    side: Side,
}

impl Watched for EndWatch {
    /// A number of slots.
    type Want = usize;
    /// The least want, and the opposite end's state.
    type Mark = (usize, State);

    fn mark(&self, least: usize) -> (usize, State) {
        (least, self.ring.word(self.side.opposite()).load())
    }

    fn is_met(&self, &slots: &usize) -> bool {
        match self.ring.readiness(Demand::exactly(self.side, slots), Scope::Processes) {
            Ok(()) => true,
            Err(Obstacle::Short(_)) => self.processes.recovery.is_abandoned(self.side),
            Err(_) => false,
        }
    }

    fn sleep(&self, (least, theirs): (usize, State), wait: &mut Wait) {
        let Self { ring, processes, side } = self;
        processes.recovery.check_peers(*side, wait);
        if ring.is_short(Demand::exactly(*side, least)) {
            processes.watch(ring, side.opposite(), theirs, wait);
        } else if !self.is_met(&least) {
            // Sleeping on the lock would take a wakeup from a call that wants it.
            wait.pause();
        }
    }

    fn interrupt(&self) {
        self.processes.wake_all(&self.ring, self.side.opposite());
    }
}

/// Watches for positions to be handled.
pub(crate) struct HandledWatch(EndWatch);

impl Watched for HandledWatch {
    type Want = Position;
    type Mark = State;

    fn mark(&self, _least: Position) -> State {
        self.0.ring.word(Side::Consumer).load()
    }

    fn is_met(&self, &position: &Position) -> bool {
        self.0.ring.check_handled(position, self.mark(position)).is_ok()
            || self.0.processes.recovery.is_abandoned(Side::Producer)
    }

    fn sleep(&self, mark: State, wait: &mut Wait) {
        wait.is_round_due();
        self.0.processes.watch(&self.0.ring, Side::Consumer, mark, wait);
    }

    fn interrupt(&self) {
        self.0.interrupt();
    }
}
