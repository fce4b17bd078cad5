//! One process's part in a segment: its lines, and the futexes through which others wake it.
//!
//! A peer wakes everyone who watches a cursor, since it cannot tell which of them can go on. So the
//! waiters of one process stand in lines, and one thread watches for each line: the front of a line of
//! threads, or the notifier of a line of tasks. To the other processes, each is just one more sleeper.

use super::kernel::{Bitset, Peers};
use super::recovery::Recovery;
use crate::ring::{Flags, Released, Ring, Side, State};
use crate::sync::{PerProcess, Wait};
use crate::wait::{
    Caller, Effects, Gate, Line, Lines, Notifier, Waiting, Wakeups, Watched, Watcher,
};
use std::sync::Arc;

/// How one seat shares a ring with other processes.
pub(crate) struct Sharing {
    pub(crate) peers: Box<dyn Peers>,
    /// The lines of threads, which all the seats that were taken from one `Segment` value share.
    pub(crate) threads: Arc<PerProcess<Lines>>,
    /// Whether a call that needs several slots waits with its end locked from the start. If not, it
    /// does so only once it has been passed often.
    pub(crate) waves_hold_end: bool,
}

impl Sharing {
    pub(crate) fn join(self, ring: &Ring) -> Waiting {
        let Self { peers, threads, waves_hold_end } = self;
        let (recovery, tasks) = (Recovery::new(ring.clone(), peers), PerProcess::default());
        let seat = Arc::new(Seat { recovery, threads, tasks, waves_hold_end });
        let notifiers = Side::BOTH.map(|side| Notifier::new(EndWatch(Arc::clone(&seat), side)));
        Waiting::Processes(seat, Arc::new(notifiers))
    }
}

pub(crate) struct Seat {
    pub(crate) recovery: Recovery,
    threads: Arc<PerProcess<Lines>>,
    tasks: PerProcess<Lines>,
    pub(crate) waves_hold_end: bool,
}

impl Seat {
    /// The gate of the line of threads.
    #[inline(always)]
    pub(crate) fn gate(&self, side: Side) -> &Gate {
        &self.threads.get().0[side as usize]
    }

    pub(crate) fn line_of_tasks(&self, side: Side) -> Line<'_> {
        let gate = &self.tasks.get().0[side as usize];
        Line { ring: &self.recovery.ring, side, gate, watcher: Watcher::Notifier(self) }
    }

    /// Waits a while for the end at `side` to move on from `seen`.
    pub(crate) fn watch(&self, side: Side, seen: State, wait: &mut Wait) {
        let word = self.recovery.ring.word(side);
        while wait.spin() {
            if !word.peek().is_unmoved_since(seen) || wait.is_round_near() {
                return;
            }
        }
        match word.flag_if(Flags::WATCHED, |now| now.is_unmoved_since(seen)) {
            Some(flagged) => self.sleep(side, flagged, Bitset::WATCHERS, wait),
            None => wait.read_clock(),
        }
    }

    /// Sleeps as one of `bitset`, unless the word at `side` has changed since it was `seen`.
    pub(super) fn sleep(&self, side: Side, seen: State, bitset: Bitset, wait: &mut Wait) {
        let word = self.recovery.ring.word(side).atomic;
        wait.sleep(|alarm| self.recovery.peers.sleep(word, seen.low_half(), bitset, alarm));
    }

    /// Tells those who waited for a release at `side`.
    pub(crate) fn wake(&self, side: Side, released: Released) {
        if released.has_watchers {
            self.wake_some(side, Bitset::WATCHERS, Bitset::EVERYONE);
        }
        self.recovery.wake_next(side, released.old);
    }

    /// Tells all who sleep on the end at `side` that it is closed.
    pub(crate) fn wake_all(&self, side: Side) {
        self.wake_some(side, Bitset::ALL, Bitset::EVERYONE);
    }

    pub(super) fn wake_some(&self, side: Side, bitset: Bitset, count: u32) {
        self.recovery.peers.wake(self.recovery.ring.word(side).atomic, bitset, count);
    }
}

/// What the notifier of one end watches.
pub(crate) struct EndWatch(Arc<Seat>, Side);

impl Watched for EndWatch {
    fn watch(&self, wait: &mut Wait, wakeups: &mut Wakeups) -> bool {
        let (Self(seat, side), mut effects) = (self, Effects::default());
        // A new wait follows each batch of wakeups, and the rest of the line should not wait a round.
        let is_abandoned = seat.recovery.check_peers(*side, wait)
            || wait.elapsed().is_zero() && seat.recovery.is_abandoned(*side);
        let caller = if is_abandoned { Caller::Abandoned } else { Caller::Other };
        seat.line_of_tasks(*side).advance(caller, &mut effects);
        *wakeups = effects.wakeups;
        match effects.watched {
            _ if !wakeups.is_empty() => {}
            // Tasks with short timeouts may never stay for a whole round.
            _ if effects.is_held && wait.elapsed().is_zero() && seat.recovery.recover(*side) => {}
            // Sleeping on the lock would take a wakeup from a call that wants it.
            _ if effects.is_held => wait.pause(),
            Some(theirs) => seat.sleep(side.opposite(), theirs, Bitset::WATCHERS, wait),
            None => return false,
        }
        true
    }

    fn interrupt(&self) {
        // Changing the word also stops a sleep that is about to begin. Its watchers flag it again.
        let Self(seat, side) = self;
        if seat.recovery.ring.word(side.opposite()).unflag_if(Flags::WATCHED, |_| true) {
            seat.wake_some(side.opposite(), Bitset::WATCHERS, Bitset::EVERYONE);
        }
    }
}
