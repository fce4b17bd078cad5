//! One call's wait: spin, yield, then sleep.
//!
//! A wait never ends on its own. It records a verdict, which the caller asks for after it has
//! looked at its condition once more, so a timeout cannot swallow a wakeup.

use super::{Bed, Cancel, Patience, Scope, TUNED, backend};
use crate::Refusal;
use crossbeam_utils::Backoff;
use std::time::{Duration, Instant};
use std::{hint, thread};

/// Looks for what no wakeup will report, such as a dead process. An error ends the wait.
pub(crate) type Patrol<'a> = &'a dyn Fn() -> Result<(), Refusal>;

/// Looks taken two pauses apart, before the first yield. Any closer, and they would take a line
/// from its writer between that one's lock and its unlock.
const SPINS: u32 = 200;
/// Looks taken one yield apart, before the first sleep.
const YIELDS: u32 = 16;
/// The longest sleep of a thread that has a patrol to make or a [`Cancel`] to obey.
const ROUND: Duration = Duration::from_millis(100);
/// The first and the longest sleep of a thread that nobody will wake.
const NAPS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(2)];

pub(crate) struct Waiter<'a> {
    deadline: Option<Instant>,
    scope: Scope,
    patrol: Option<Patrol<'a>>,
    looks: u32,
    backoff: Backoff,
    verdict: Result<(), Refusal>,
}

impl<'a> Waiter<'a> {
    /// Starts the clock. Callers deal with [`Patience::None`] themselves.
    pub(crate) fn new(patience: Patience) -> Self {
        let deadline = match patience {
            Patience::For(timeout) => Instant::now().checked_add(timeout),
            Patience::None | Patience::Forever => None,
        };
        Self {
            deadline,
            scope: Scope::Threads,
            patrol: None,
            looks: 0,
            backoff: Backoff::new(),
            verdict: Ok(()),
        }
    }

    /// Sleeps in `scope`, and makes `patrol` after each sleep that nobody ended.
    pub(crate) fn among(self, scope: Scope, patrol: Option<Patrol<'a>>) -> Self {
        Self { scope, patrol, ..self }
    }

    /// An error once the wait should be given up.
    pub(crate) fn verdict(&self) -> Result<(), Refusal> {
        self.verdict
    }

    /// Lets a moment pass, or returns false when it is time to sleep instead.
    #[inline]
    pub(crate) fn spin(&mut self) -> bool {
        if !TUNED || self.looks >= SPINS + YIELDS {
            return false;
        }
        if self.looks < SPINS {
            hint::spin_loop();
            hint::spin_loop();
        } else if self.is_late() {
            return false;
        } else {
            thread::yield_now();
        }
        self.looks += 1;
        true
    }

    /// Like [`spin`](Self::spin), but ever longer, which lets the holder of a contended lock work.
    pub(crate) fn back_off(&mut self) -> bool {
        let goes_on = TUNED && !self.backoff.is_completed() && !self.is_late();
        if goes_on {
            self.backoff.snooze();
        }
        goes_on
    }

    /// Makes the next wait start with spinning again.
    pub(crate) fn restart(&mut self) {
        self.looks = 0;
    }

    /// Sleeps until woken or out of time. It may also return for no reason.
    pub(crate) fn sleep(&mut self, bed: Bed<'_>) {
        let makes_rounds = TUNED && (self.patrol.is_some() || Cancel::current().is_some());
        let until = if makes_rounds { Some(self.within(ROUND)) } else { self.deadline };
        if !backend::park(bed, self.scope, until) || self.is_late() {
            self.review(until == self.deadline);
        } else if Cancel::current() == Some(true) {
            self.verdict = Err(Refusal::Cancelled);
        }
    }

    /// Spins or sleeps, for a word whose writers always wake its sleepers.
    pub(crate) fn wait(&mut self, bed: Bed<'_>) -> Result<(), Refusal> {
        self.verdict?;
        if !self.spin() {
            self.sleep(bed);
        }
        Ok(())
    }

    /// Spins or naps, for memory whose writer cannot wake anyone: a GPU.
    #[cfg_attr(
        not(any(feature = "cuda", feature = "shm")),
        allow(dead_code, reason = "for streams")
    )]
    pub(crate) fn poll(&mut self) -> Result<(), Refusal> {
        self.verdict?;
        if !TUNED {
            match self.deadline {
                Some(_) => self.review(true),
                None => backend::poll(),
            }
        } else if !self.spin() {
            let naps = self.looks.saturating_sub(SPINS + YIELDS);
            self.nap((NAPS[0] * (1 + naps / 2)).min(NAPS[1]));
            self.looks = self.looks.saturating_add(1);
            self.review(false);
        }
        Ok(())
    }

    /// Stands aside for `length`, or until the deadline.
    pub(crate) fn nap(&self, length: Duration) {
        if TUNED {
            thread::sleep(self.within(length).saturating_duration_since(Instant::now()));
        }
    }

    fn within(&self, length: Duration) -> Instant {
        let end = Instant::now() + length;
        self.deadline.map_or(end, |deadline| deadline.min(end))
    }

    /// The checkers have no clock: there, only a sleep can time out.
    fn is_late(&self) -> bool {
        TUNED && self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn review(&mut self, timed_out: bool) {
        if let Some(Err(refusal)) = self.patrol.map(|patrol| patrol()) {
            self.verdict = Err(refusal);
        } else if timed_out || self.is_late() {
            self.verdict = Err(Refusal::TimedOut);
        } else if Cancel::current() == Some(true) {
            self.verdict = Err(Refusal::Cancelled);
        }
    }
}
