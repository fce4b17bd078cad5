//! A ring with its lines: all of a queue but its items.
//!
//! Invariant: a release that finds a flag, and a close, tell those who wait.

use super::gate::{Gate, Lines};
use super::line::{Caller, Effects, Line, Watcher};
use super::notifier::Notifier;
use crate::Refusal;
use crate::peers::{EndWatch, Seat};
use crate::ring::{
    Claim, Demand, Flags, Hold, Holder, Obstacle, Released, Ring, Side, State, Storage,
};
use crate::sync::{self, Call, Generation, Scope, checkpoint, summarize};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone)]
pub(crate) enum Waiting {
    Threads(Arc<Lines>),
    #[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
    Processes(Arc<Seat>, Arc<[Notifier<EndWatch>; 2]>),
}

/// Its clones are the same queue. They keep its memory, and do not count as handles.
#[derive(Clone)]
pub(crate) struct Core {
    pub(crate) ring: Ring,
    pub(crate) waiting: Waiting,
    /// Keeps the ends and the slots where they are, until the notifiers in `waiting` have stopped.
    pub(crate) storage: Storage,
}

impl Core {
    /// This process's part in a segment, if the queue is in one.
    #[inline(always)]
    pub(crate) fn seat(&self) -> Option<&Seat> {
        match &self.waiting {
            Waiting::Threads(_) => None,
            Waiting::Processes(seat, _) => Some(seat),
        }
    }

    /// The gate that a newcomer at `side` must find open.
    #[inline(always)]
    pub(crate) fn gate(&self, side: Side) -> &Gate {
        match &self.waiting {
            Waiting::Threads(lines) => &lines.0[side as usize],
            Waiting::Processes(seat, _) => seat.gate(side),
        }
    }

    /// The line in which a thread or a task waits. On a segment they have one each.
    #[inline]
    pub(super) fn line(&self, side: Side, is_thread: bool) -> Line<'_> {
        let watcher = match self.seat() {
            None => Watcher::Releases,
            Some(_) if is_thread => Watcher::Front,
            Some(seat) => return seat.line_of_tasks(side),
        };
        Line { ring: &self.ring, side, gate: self.gate(side), watcher }
    }

    /// The name in which a call locks.
    #[inline(always)]
    pub(crate) fn holder(&self) -> Result<Holder, Refusal> {
        self.seat().map_or(Ok(Holder::THREAD), |seat| seat.recovery.seat())
    }

    /// The same, if a newcomer at `side` may go ahead with no more ado. Between threads it is `thread`.
    #[inline(always)]
    pub(crate) fn admit(&self, side: Side, thread: Holder) -> Option<Holder> {
        match &self.waiting {
            Waiting::Threads(lines) => lines.0[side as usize].is_open().then_some(thread),
            Waiting::Processes(seat, _) => {
                seat.recovery.holder.get().filter(|_| seat.gate(side).is_open())
            }
        }
    }

    /// [`Ring::attempt`], for a newcomer.
    #[inline(always)]
    pub(crate) fn attempt(&self, demand: Demand, claim: Claim) -> Result<Hold, Obstacle> {
        match self.gate(demand.side).is_open() {
            true => self.ring.attempt(demand, claim),
            false => Err(self.ring.look(demand).err().unwrap_or(Obstacle::Behind)),
        }
    }

    /// Whether a call at `side` that finds too little should fail, since nobody is left opposite.
    pub(crate) fn is_abandoned(&self, side: Side) -> bool {
        self.seat().is_some_and(|seat| seat.recovery.is_abandoned(side))
    }

    /// Whether the caller is a child that was forked after `generation`, and shares the queue with
    /// its parent.
    #[inline]
    pub(crate) fn has_forked_since(&self, generation: Generation) -> bool {
        generation != Generation::current() && self.seat().is_some()
    }

    /// Hands `count` slots to the other end, and unlocks the end at `side`, which its holder last saw
    /// as `held`.
    #[inline(always)]
    pub(crate) fn release(&self, side: Side, held: State, count: usize) -> Result<(), Refusal> {
        let (_call, scope) = (Call::begin("release"), Scope::enter());
        let released = self.ring.release(side, held, count);
        if released.old.has(Flags::QUEUED | Flags::PROMISED | Flags::WATCHED) {
            checkpoint(&released);
            self.wake(side, released);
        }
        scope.leave(&released.is_accepted);
        if released.is_accepted { Ok(()) } else { Err(Refusal::Closed) }
    }

    /// Tells those who waited for a release at `side`.
    #[cold]
    pub(crate) fn wake(&self, side: Side, released: Released) {
        if let Some(seat) = self.seat() {
            return seat.wake(side, released);
        } else if released.has_watchers {
            self.advance(self.line(side.opposite(), true), Caller::Other);
        }
        if released.old.has(Flags::QUEUED) {
            self.advance(self.line(side, true), Caller::Own);
        }
    }

    /// Closes the producers' end, which is what counts, and then the other. `deserted` is the side
    /// that has dropped its last handle, if that is the cause.
    pub(crate) fn close(&self, deserted: Option<Side>) {
        let _call = Call::begin("close");
        for side in Side::BOTH {
            summarize(|| self.ring.word(side).close(Flags::DESERTED.when(deserted == Some(side))));
        }
        for side in Side::BOTH {
            match self.seat() {
                Some(seat) => seat.wake_all(side),
                None => self.advance(self.line(side, true), Caller::Other),
            }
        }
    }

    fn advance(&self, line: Line<'_>, caller: Caller) {
        if !sync::has_failed() {
            summarize(|| {
                let mut effects = Effects::default();
                line.advance(caller, &mut effects);
                _ = self.follow_up(line, caller, &mut effects);
            });
        }
    }

    /// Does what a pass over `line` has left to do.
    pub(super) fn follow_up(
        &self,
        line: Line<'_>,
        caller: Caller,
        effects: &mut Effects,
    ) -> Result<(), Refusal> {
        while effects.wakeups.wake() {
            line.advance(caller, effects);
        }
        match &self.waiting {
            Waiting::Threads(_) if effects.has_news => {
                self.advance(self.line(line.side.opposite(), true), Caller::Other);
            }
            Waiting::Processes(_, notifiers) if effects.is_held || effects.watched.is_some() => {
                notifiers[line.side as usize].start(effects.is_held)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// For a call that has left `line` with its end locked: has the rest of the line looked after.
    #[inline]
    pub(super) fn hand_over(&self, line: Line<'_>) {
        match (&self.waiting, line.watcher) {
            // Its release will find the flag.
            (Waiting::Threads(_), _) => {}
            // Only threads wait there, so this runs no user code.
            (_, Watcher::Front) => self.advance(line, Caller::Other),
            (Waiting::Processes(_, notifiers), _) => _ = notifiers[line.side as usize].start(true),
        }
    }

    /// How many calls and selects of this process wait at `side`.
    pub(crate) fn waiters(&self, side: Side) -> usize {
        let count = |is_thread| self.line(side, is_thread).gate.lock().nodes().count();
        count(true) + self.seat().map_or(0, |_| count(false))
    }

    pub(super) fn count_wait(&self, side: Side) {
        self.ring.end(side).waits.fetch_add(1, Relaxed);
    }
}
