//! A ring with its way of waiting, and the three forms of a call over its one step.
//!
//! | form | when [`Ring::attempt`] fails |
//! |---|---|
//! | `try_` | it waits only for calls in progress |
//! | plain | it spins as a newcomer, and then sleeps: see `threads` and `processes` |
//! | `_timeout` | the same, until its time is up and a `try_` call would fail too |

use super::end::Side;
use super::lookouts::Lookouts;
use super::processes::Processes;
use super::recovery::GRACE;
use super::ring::{Demand, Hold, Miss, Obstacle, Released, Ring};
use super::threads::{Mover, OVERDUE, Order, Threads, Turn};
use super::{Position, pace};
use crate::Refusal;
use crate::lock::{Flags, Holder, Rank, Scope, State};
use crate::sync::{BEFORE_TICKET, History, Patience, TUNED, Wait};
use crossbeam_utils::CachePadded;
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) type Storage = Arc<dyn Any + Send + Sync>;

/// How long a call may wait, and how.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) patience: Patience,
    /// How long to spin before sleeping, if the handle has chosen.
    pub(super) spin: Option<Duration>,
}

#[derive(Clone)]
pub(super) enum Waiting {
    Threads(Arc<Threads>),
    #[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
    Processes(Arc<Processes>, Arc<Lookouts>),
}

/// Its clones are the same queue. They keep its memory, and do not count as handles.
#[derive(Clone)]
pub(super) struct Core {
    pub(super) ring: Ring,
    pub(super) waiting: Waiting,
    /// For each side, whether a call that moves one small item may hold the end briefly.
    pub(super) allows_brief: [bool; 2],
    /// Whether a shortage may have to be reported as `Deserted`.
    ends_waits: bool,
    histories: Arc<[CachePadded<History>; 2]>,
    /// Keeps the ends and the slots where they are, until the lookouts in `waiting` have stopped.
    _storage: Storage,
}

impl Core {
    pub(super) fn new(ring: Ring, waiting: Waiting, storage: Storage) -> Self {
        // No flag can be set under a brief holder, and a ticket needs `PROMISED` at once.
        let allows_brief = Side::BOTH.map(|side| match &waiting {
            Waiting::Threads(threads) => threads.order(side) == Order::Barging,
            Waiting::Processes(..) => false,
        });
        let ends_waits =
            matches!(&waiting, Waiting::Processes(with, _) if with.recovery.peers.ends_waits());
        Self {
            ring,
            waiting,
            allows_brief,
            ends_waits,
            histories: Arc::default(),
            _storage: storage,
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
    fn attempt(&self, demand: Demand) -> Result<Hold, Obstacle> {
        self.ring.attempt(demand, Rank::Newcomer, self.holder().map_err(Obstacle::Refused)?)
    }

    /// Answers a `try_` call that plainly finds too little, which is what a poller mostly does.
    #[inline(always)]
    pub(super) fn refuse_quickly(&self, demand: Demand, patience: Patience) -> Result<(), Refusal> {
        match (patience == Patience::None).then(|| self.ring.look(demand)) {
            Some(Err(Obstacle::Short(theirs))) if theirs.holder().is_none() && !self.ends_waits => {
                Err(demand.shortage())
            }
            _ => Ok(()),
        }
    }

    /// Waits on `terms` until the call has its end, or another thread has served it with `mover`.
    #[inline(always)]
    pub(super) fn take_turn(
        &self,
        demand: Demand,
        miss: Miss,
        terms: Terms,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        match terms.patience {
            Patience::None => self.try_turn(demand, mover),
            _ => self.lock_or_wait(demand, miss, terms, mover),
        }
    }

    /// Waits for calls in progress, and for nothing else.
    fn try_turn(&self, demand: Demand, mover: Option<&mut Mover<'_>>) -> Result<Turn, Refusal> {
        let (ring, side) = (&self.ring, demand.side);
        ring.word(side.opposite()).settle(self.scope());
        let (mut holder, mut is_abandoned) = (HolderWait::at(side), false);
        loop {
            match self.attempt(if is_abandoned { demand.when_deserted() } else { demand }) {
                Ok(hold) => return Ok(Turn::Holding(hold)),
                Err(Obstacle::Refused(refusal)) => return Err(refusal),
                Err(Obstacle::Short(_)) if is_abandoned => return Err(Refusal::Deserted),
                // What the last peer left behind comes first, so look again after asking.
                Err(Obstacle::Short(_)) if self.is_abandoned(side) => is_abandoned = true,
                Err(Obstacle::Short(_)) => return Err(demand.shortage()),
                Err(Obstacle::Held(own)) => match &self.waiting {
                    Waiting::Threads(_) if own.has(Flags::CLAIMED) => return Err(Refusal::Busy),
                    Waiting::Threads(threads) if own.has(Flags::PROMISED) => {
                        let no_time = &mut Wait::new(Patience::For(Duration::ZERO), Duration::ZERO);
                        return threads.wait_in_line(ring, demand, mover, no_time);
                    }
                    _ => holder.pause(self)?,
                },
            }
        }
    }

    /// Frees the end at `side` if a dead process holds it.
    pub(super) fn recover(&self, side: Side) -> bool {
        matches!(&self.waiting, Waiting::Processes(processes, _) if processes.recovery.recover(side))
    }

    /// Whether a call at `side` that finds too little should fail, since nobody is left opposite.
    pub(super) fn is_abandoned(&self, side: Side) -> bool {
        matches!(&self.waiting, Waiting::Processes(processes, _) if processes.recovery.is_abandoned(side))
    }

    #[inline(always)]
    fn lock_or_wait(
        &self,
        demand: Demand,
        miss: Miss,
        terms: Terms,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        let obstacle = if miss == Miss::Collision && TUNED {
            Obstacle::Held(self.ring.word(demand.side).peek())
        } else {
            if terms.spin != Some(Duration::ZERO) {
                pace::slip(&self.ring, demand);
            }
            match self.attempt(demand) {
                Ok(hold) => return Ok(Turn::Holding(hold)),
                Err(Obstacle::Refused(refusal)) => return Err(refusal),
                Err(obstacle) => obstacle,
            }
        };
        self.wait_for_turn(demand, obstacle, terms, mover)
    }

    #[inline(never)]
    fn wait_for_turn(
        &self,
        demand: Demand,
        obstacle: Obstacle,
        terms: Terms,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        let turn = self.waited(demand.side, terms, |wait| {
            if let Some(hold) = self.spin_for_turn(demand, obstacle, wait)? {
                return Ok(Turn::Holding(hold));
            }
            let locked = match (&self.waiting, wait.verdict()) {
                (Waiting::Threads(threads), Ok(())) => {
                    return threads.wait_in_line(&self.ring, demand, mover, wait);
                }
                (Waiting::Processes(processes, _), Ok(())) => {
                    processes.wait_for_turn(&self.ring, demand, wait)
                }
                (_, Err(refusal)) => Err(refusal),
            };
            match locked {
                // It must not fail where a `try_` call would succeed.
                Err(Refusal::TimedOut) => self.try_turn(demand, mover),
                locked => locked.map(Turn::Holding),
            }
        });
        self.ring.end(demand.side).waits.fetch_add(1, Relaxed);
        turn.map_err(|refusal| match refusal {
            Refusal::Full | Refusal::Empty | Refusal::Busy => Refusal::TimedOut,
            refusal => refusal,
        })
    }

    /// Tries again and again as a newcomer. `None` when it is time to line up.
    fn spin_for_turn(
        &self,
        demand: Demand,
        mut obstacle: Obstacle,
        wait: &mut Wait,
    ) -> Result<Option<Hold>, Refusal> {
        let mut limit = match &self.waiting {
            Waiting::Threads(threads) if threads.is_strict(demand) => BEFORE_TICKET,
            Waiting::Threads(_) => Duration::MAX,
            Waiting::Processes(processes, _) if processes.holds_for(demand) => BEFORE_TICKET,
            Waiting::Processes(..) => OVERDUE,
        };
        let has_line = || self.ring.word(demand.side).peek().has(Flags::PROMISED);
        if !TUNED || self.scope() == Scope::Threads && has_line() {
            return Ok(None);
        }
        let mut first_seen: Option<State> = None;
        loop {
            let goes_on = match obstacle {
                Obstacle::Refused(refusal) => return Err(refusal),
                Obstacle::Short(theirs) => {
                    // The opposite end has moved and there is still too little: somebody passed.
                    if !first_seen.get_or_insert(theirs).is_level_with(theirs) {
                        limit = limit.min(OVERDUE);
                    }
                    wait.spin()
                }
                Obstacle::Held(own) => {
                    limit = limit.min(OVERDUE);
                    pace::give_way(&self.ring, demand, own, wait)
                }
            };
            if !goes_on || wait.elapsed() >= limit {
                return Ok(None);
            }
            match self.attempt(demand) {
                Ok(hold) => return Ok(Some(hold)),
                Err(next) => obstacle = next,
            }
        }
    }

    /// Runs one wait at `side`, and learns from it how long the next should spin.
    fn waited<R>(&self, side: Side, terms: Terms, run: impl FnOnce(&mut Wait) -> R) -> R {
        let history = &self.histories[side as usize];
        let mut wait = Wait::new(terms.patience, terms.spin.unwrap_or_else(|| history.spin()));
        let result = run(&mut wait);
        history.record(&wait);
        result
    }

    /// Hands the first `count` slots of `hold` to the other end, and unlocks.
    #[inline(always)]
    pub(super) fn publish(&self, hold: Hold, count: usize) -> Result<(), Refusal> {
        let released = self.ring.release(hold.side, hold.state, count);
        if released.old.has(Flags::QUEUED | Flags::PROMISED | Flags::WATCHED) {
            self.wake(hold.side, released);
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

    /// Waits until the consumers have released the item at `position`.
    pub(super) fn wait_handled(&self, position: Position, terms: Terms) -> Result<(), Refusal> {
        let check = || match self.ring.check_handled(position, self.state(Side::Consumer)) {
            Ok(()) => Some(Ok(())),
            Err(Obstacle::Refused(refusal)) => Some(Err(refusal)),
            Err(_) => None,
        };
        // A forked child that only waits here is a producer too, if it can get a seat.
        _ = self.holder();
        if let Some(result) = check() {
            return result;
        } else if terms.patience == Patience::None {
            return Err(Refusal::Busy);
        }
        self.waited(Side::Producer, terms, |wait| {
            let limit = if self.scope() == Scope::Threads { Duration::MAX } else { OVERDUE };
            while wait.elapsed() < limit && wait.spin() {
                if let Some(result) = check() {
                    return result;
                }
            }
            let ended = match &self.waiting {
                Waiting::Threads(threads) => threads.wait_handled(&self.ring, position, wait),
                Waiting::Processes(processes, _) => {
                    processes.wait_handled(&self.ring, position, wait)
                }
            };
            check().unwrap_or(ended.and(Err(Refusal::Damaged)))
        })
    }

    /// The word at `side`, with every call that has returned in it.
    #[inline]
    pub(super) fn state(&self, side: Side) -> State {
        self.ring.word(side).settle(self.scope());
        self.ring.word(side).load()
    }
}

/// A wait for whoever holds an end, by a call that waits only for calls in progress.
pub(super) struct HolderWait {
    side: Side,
    wait: Option<Wait>,
    is_stuck: bool,
}

impl HolderWait {
    pub(super) fn at(side: Side) -> Self {
        Self { side, wait: None, is_stuck: false }
    }

    /// Pauses before the next attempt. Fails if the last one came after the holder was seen to be
    /// more than a call in progress.
    pub(super) fn pause(&mut self, core: &Core) -> Result<(), Refusal> {
        if self.is_stuck {
            return Err(Refusal::Busy);
        }
        match &core.waiting {
            Waiting::Threads(_) => {
                self.wait.get_or_insert_with(Wait::for_calls_in_progress).pause()
            }
            Waiting::Processes(processes, _) => {
                self.wait.iter_mut().for_each(Wait::pause);
                let start = || Wait::new(Patience::For(GRACE), Duration::ZERO);
                self.is_stuck =
                    processes.recovery.unblock(self.side, self.wait.get_or_insert_with(start));
            }
        }
        Ok(())
    }
}
