//! What a call does when its quick attempt has failed.
//!
//! | form | when `Ring::attempt` fails |
//! |---|---|
//! | `try_` | it waits only for calls in progress |
//! | plain | it spins as a newcomer, and then sleeps: see `threads` and `processes` |
//! | `_timeout` | the same, until its time is up and a `try_` call would fail too |
//!
//! Invariant: a call that is refused holds nothing, and has moved nothing.

use super::core::{Core, Waiting};
use super::pace;
use super::processes::GRACE;
use super::ring::{Demand, Miss, Obstacle, Position, Side};
use super::threads::{Mover, Turn};
use crate::error::Refusal;
use crate::lock::{Flags, Scope};
use crate::sync::{OVERDUE, TUNED, Wait, WaitLimit};
use std::time::Duration;

/// How long a call may wait, and how.
#[derive(Clone, Copy)]
pub(super) struct WaitOptions {
    pub(super) limit: WaitLimit,
    /// How long to spin before sleeping, if the handle has chosen.
    pub(super) spin: Option<Duration>,
}

impl Core {
    /// Answers a `try_` call that plainly finds too little, which is what a poller mostly does.
    #[inline(always)]
    pub(super) fn refuse_quickly(&self, demand: Demand, limit: WaitLimit) -> Result<(), Refusal> {
        match (limit == WaitLimit::Try).then(|| self.ring.look(demand)) {
            Some(Err(Obstacle::Short(theirs)))
                if theirs.holder().is_none() && !self.fails_when_deserted =>
            {
                Err(demand.shortage())
            }
            _ => Ok(()),
        }
    }

    /// Waits on `options` until the call has its end, or another thread has served it with `mover`.
    #[inline(always)]
    pub(super) fn take_turn(
        &self,
        demand: Demand,
        miss: Miss,
        options: WaitOptions,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        match options.limit {
            WaitLimit::Try => self.try_turn(demand, mover),
            _ => self.lock_or_wait(demand, miss, options, mover),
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
                        let no_time =
                            &mut Wait::new(WaitLimit::For(Duration::ZERO), Duration::ZERO);
                        return threads.wait_in_line(ring, demand, mover, no_time);
                    }
                    _ => holder.pause(self)?,
                },
            }
        }
    }

    #[inline(always)]
    fn lock_or_wait(
        &self,
        demand: Demand,
        miss: Miss,
        options: WaitOptions,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        let obstacle = if miss == Miss::Collision && TUNED {
            Obstacle::Held(self.ring.word(demand.side).peek())
        } else {
            if options.spin != Some(Duration::ZERO) {
                pace::slip(&self.ring, demand);
            }
            match self.attempt(demand) {
                Ok(hold) => return Ok(Turn::Holding(hold)),
                Err(Obstacle::Refused(refusal)) => return Err(refusal),
                Err(obstacle) => obstacle,
            }
        };
        self.wait_for_turn(demand, obstacle, options, mover)
    }

    #[inline(never)]
    fn wait_for_turn(
        &self,
        demand: Demand,
        obstacle: Obstacle,
        options: WaitOptions,
        mover: Option<&mut Mover<'_>>,
    ) -> Result<Turn, Refusal> {
        let turn = self.waited(demand.side, options, |wait| {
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
        self.count_wait(demand.side);
        turn.map_err(|refusal| match refusal {
            Refusal::Full | Refusal::Empty | Refusal::Busy => Refusal::TimedOut,
            refusal => refusal,
        })
    }

    /// Runs one wait at `side`, and learns from it how long the next should spin.
    fn waited<R>(&self, side: Side, options: WaitOptions, run: impl FnOnce(&mut Wait) -> R) -> R {
        let history = &self.histories[side as usize];
        let mut wait = Wait::new(options.limit, options.spin.unwrap_or_else(|| history.spin()));
        let result = run(&mut wait);
        wait.record_in(history);
        result
    }

    /// Waits until the consumers have released the item at `position`.
    pub(super) fn wait_handled(
        &self,
        position: Position,
        options: WaitOptions,
    ) -> Result<(), Refusal> {
        let check = || match self.ring.check_handled(position, self.state(Side::Consumer)) {
            Ok(()) => Some(Ok(())),
            Err(Obstacle::Refused(refusal)) => Some(Err(refusal)),
            Err(_) => None,
        };
        // A forked child that only waits here is a producer too, if it can get a seat.
        _ = self.holder();
        if let Some(result) = check() {
            return result;
        } else if options.limit == WaitLimit::Try {
            return Err(Refusal::Busy);
        }
        self.waited(Side::Producer, options, |wait| {
            let longest = if self.scope() == Scope::Threads { Duration::MAX } else { OVERDUE };
            while wait.elapsed() < longest && wait.spin() {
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
                let start = || Wait::new(WaitLimit::For(GRACE), Duration::ZERO);
                self.is_stuck =
                    processes.recovery.unblock(self.side, self.wait.get_or_insert_with(start));
            }
        }
        Ok(())
    }
}
