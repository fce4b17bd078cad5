//! One call's wait: its clock, and its ways to let time pass.
//!
//! Nothing here ends a wait. The caller asks for the [verdict](Wait::verdict) after it has looked
//! at its condition once more, so a timeout cannot swallow a wakeup.
//!
//! A wait never yields. That would give a busy neighbour a whole time slice.

use super::spin::{self, BACKOFFS, History, SHORTEST_BACKOFF};
use super::{Cancel, TUNED, WaitLimit, backend};
use crate::Refusal;
use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

/// The longest sleep of a thread that must look for what no wakeup reports: a dead process, or a
/// [`Cancel`].
pub(crate) const ROUND: Duration = Duration::from_millis(100);
/// The first and the longest sleep of a thread that nobody will wake.
const NAPS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(2)];

/// Reading the clock takes longer than a look at a word.
const SPINS_PER_READING: u32 = 8;

/// When a sleep must end at the latest.
#[derive(Clone, Copy)]
pub(crate) struct Alarm {
    pub(crate) at: Instant,
    /// Whether the call has a timeout. One that has none would only sleep again.
    #[cfg_attr(not(all(loom, feature = "loom")), allow(dead_code, reason = "for the models"))]
    pub(crate) is_timed: bool,
    /// Whether the call has yet to look for deaths.
    #[cfg_attr(not(all(loom, feature = "loom")), allow(dead_code, reason = "for the models"))]
    pub(crate) is_first_round: bool,
}

pub(crate) struct Wait {
    start: Instant,
    /// The time since `start`, at the last look at the clock. The next three count from there too.
    elapsed: Duration,
    timeout: Duration,
    spin: Duration,
    next_round: Duration,
    is_cancellable: bool,
    has_slept: bool,
    spins: u32,
    backoffs: u32,
    naps: u32,
}

/// It leaves out what only chooses how long to pause.
impl Hash for Wait {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self {
            start,
            elapsed,
            timeout,
            next_round,
            is_cancellable,
            spin: _,
            has_slept: _,
            spins: _,
            backoffs: _,
            naps: _,
        } = self;
        (start, elapsed, timeout, next_round, is_cancellable).hash(hasher);
    }
}

impl Wait {
    /// Starts the clock of a wait that spins for `spin` before it sleeps.
    pub(crate) fn new(limit: WaitLimit, spin: Duration) -> Self {
        Self {
            start: backend::now(),
            elapsed: Duration::ZERO,
            timeout: match limit {
                WaitLimit::Try => Duration::ZERO,
                WaitLimit::For(timeout) => timeout,
                WaitLimit::Forever | WaitLimit::Uncancellable => Duration::MAX,
            },
            spin,
            next_round: ROUND,
            is_cancellable: matches!(limit, WaitLimit::For(_) | WaitLimit::Forever),
            has_slept: false,
            spins: 0,
            backoffs: 0,
            naps: 0,
        }
    }

    /// A wait for other threads to finish calls that they have begun. Nothing ends it early.
    pub(crate) fn for_calls_in_progress() -> Self {
        Self::new(WaitLimit::Uncancellable, Duration::ZERO)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// Whether it has no timeout.
    pub(crate) fn is_patient(&self) -> bool {
        self.deadline().is_none()
    }

    /// Tells `history` whether spinning paid in this wait.
    pub(crate) fn record_in(&self, history: &History) {
        history.record(self.has_slept, self.elapsed);
    }

    /// An error once the wait should be given up.
    pub(crate) fn verdict(&self) -> Result<(), Refusal> {
        if self.elapsed >= self.timeout {
            Err(Refusal::TimedOut)
        } else if self.is_cancellable && Cancel::current() == Some(true) {
            Err(Refusal::Cancelled)
        } else {
            Ok(())
        }
    }

    /// Whether [`is_round_due`](Self::is_round_due) will be true.
    pub(crate) fn is_round_near(&self) -> bool {
        self.elapsed >= self.next_round
    }

    /// True once in each [`ROUND`].
    pub(crate) fn is_round_due(&mut self) -> bool {
        let is_due = self.is_round_near();
        if is_due {
            self.next_round = self.elapsed + ROUND;
        }
        is_due
    }

    /// Lets a moment pass, or returns false when it is time to sleep instead.
    #[inline]
    pub(crate) fn spin(&mut self) -> bool {
        let spins = TUNED && self.elapsed < self.spin && self.verdict().is_ok();
        if spins {
            std::hint::spin_loop();
            self.spins = self.spins.wrapping_add(1);
            if self.spins.is_multiple_of(SPINS_PER_READING) {
                self.read_clock();
            }
        }
        spins
    }

    /// Like [`spin`](Self::spin), for a call in progress. Each is longer than the last, which lets
    /// the holder of a contended lock work.
    pub(crate) fn back_off(&mut self) -> bool {
        let Some(length) = self.next_backoff() else { return self.spin() };
        spin::spin_for(length);
        self.backoffs += 1;
        self.read_clock();
        true
    }

    /// The length of the next backoff, unless the longest has been taken.
    pub(crate) fn next_backoff(&self) -> Option<Duration> {
        (TUNED && self.backoffs < BACKOFFS).then(|| SHORTEST_BACKOFF * (1 << self.backoffs))
    }

    /// Backs off or naps, for a holder that will wake nobody.
    pub(crate) fn pause(&mut self) {
        if !self.back_off() {
            self.nap();
        }
    }

    /// Sleeps a little, and longer each time.
    pub(crate) fn nap(&mut self) {
        let length = (NAPS[0] * (1 + self.naps / 2)).min(NAPS[1]);
        self.naps = self.naps.saturating_add(1);
        backend::nap(length.min(self.timeout.saturating_sub(self.elapsed)), self.deadline());
        self.has_slept = true;
        self.read_clock();
    }

    /// Sleeps until this thread is unparked or out of time. It may also return for no reason.
    pub(crate) fn park(&mut self) {
        if self.is_cancellable && Cancel::current().is_some() {
            self.is_round_due();
            self.sleep(|alarm| backend::park(Some(alarm.at)));
        } else if self.verdict().is_ok() {
            backend::park(self.deadline());
            self.wake_up();
        }
    }

    /// Sleeps by `sleep`, until the deadline or the next round at the latest.
    pub(crate) fn sleep(&mut self, sleep: impl FnOnce(Alarm)) {
        if self.verdict().is_ok() {
            let at = self.start + self.next_round.min(self.timeout);
            let (is_timed, is_first_round) = (self.deadline().is_some(), self.next_round == ROUND);
            sleep(Alarm { at, is_timed, is_first_round });
            self.wake_up();
        }
    }

    fn wake_up(&mut self) {
        (self.has_slept, self.backoffs, self.naps) = (true, 0, 0);
        self.read_clock();
    }

    fn deadline(&self) -> Option<Instant> {
        self.start.checked_add(self.timeout)
    }

    #[inline]
    pub(crate) fn read_clock(&mut self) {
        self.elapsed = backend::now() - self.start;
    }
}
