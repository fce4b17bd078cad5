//! What keeps an end to one caller at a time, and what happens when that caller dies.

use super::end::{End, Side, State};
use crate::Refusal;
use crate::lock::barging::{self, Holder};
use crate::lock::ticket::{Place, RawTicketLock};
use crate::sync::{self, Scope, Waiter};
use crossbeam_utils::CachePadded;
use std::time::{Duration, Instant};

/// Knows which of the processes that share a ring are alive.
pub(crate) trait Roster: Send + Sync {
    /// Runs `evict` if `holder` is dead, and keeps its seat empty meanwhile.
    fn if_dead(&self, side: Side, holder: Holder, evict: &dyn Fn());

    /// Whether `side` has had processes, and has none now.
    fn is_deserted(&self, side: Side) -> bool;

    /// Whether a wait for the other end should fail once that end is deserted.
    fn ends_waits(&self) -> bool;
}

pub(crate) enum Guard {
    /// First come, first served.
    Ticket(Box<[CachePadded<RawTicketLock>; 2]>),
    /// The barging lock. Between processes, each has a seat of its own in a roster.
    Barging { holder: Holder, scope: Scope, roster: Option<Box<dyn Roster>> },
}

/// Proof that an end is locked, with its word as the holder found it.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub(super) state: State,
    place: Place,
}

impl Hold {
    #[inline]
    pub(super) fn barged(state: State) -> Self {
        Self { state, place: Place::default() }
    }
}

/// How long a `try_` call waits for another process before it asks whether that one is dead, and
/// how long before it reports `Busy`. A thread, unlike a process, cannot be stopped by itself.
const GRACE: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(50)];

impl Guard {
    pub(super) fn ticket() -> Self {
        Self::Ticket(Box::new([(); 2].map(|()| CachePadded::new(RawTicketLock::new()))))
    }

    pub(super) fn barging() -> Self {
        Self::Barging { holder: Holder::THREAD, scope: Scope::Threads, roster: None }
    }

    #[inline]
    pub(super) fn scope(&self) -> Scope {
        match self {
            Self::Ticket(_) => Scope::Threads,
            Self::Barging { scope, .. } => *scope,
        }
    }

    pub(super) fn roster(&self) -> Option<&dyn Roster> {
        match self {
            Self::Ticket(_) => None,
            Self::Barging { roster, .. } => roster.as_deref(),
        }
    }

    /// Locks if that takes no waiting and no ticket.
    #[inline]
    pub(super) fn barge(&self, end: &End) -> Option<State> {
        match self {
            Self::Ticket(_) => None,
            Self::Barging { holder, .. } => barging::try_lock(&end.word, *holder).map(State),
        }
    }

    /// Locks, after `barge` has failed. Sets `waited` if somebody was ahead.
    pub(super) fn lock(
        &self,
        end: &End,
        side: Side,
        waiter: &mut Waiter<'_>,
        waited: &mut bool,
    ) -> Result<Hold, Refusal> {
        match self {
            Self::Ticket(locks) => {
                let place = locks[side as usize].lock(|bed| {
                    *waited = true;
                    waiter.wait(bed)
                })?;
                Ok(Hold { state: end.load(), place })
            }
            Self::Barging { holder, .. } => {
                *waited = true;
                barging::lock(&end.word, *holder, waiter).map(State).map(Hold::barged)
            }
        }
    }

    /// Locks for a `try_` call, which waits only for holders that are about to finish. `is_stuck`
    /// gives the refusal if the holder is waiting itself.
    pub(super) fn lock_briefly(
        &self,
        end: &End,
        side: Side,
        is_stuck: impl Fn(State) -> Result<(), Refusal>,
    ) -> Result<Hold, Refusal> {
        let mut waiter = Waiter::new(sync::Patience::None);
        let mut since = None;
        let mut wait = || {
            let state = end.load();
            is_stuck(state)?;
            if state.is_claimed() {
                return if self.evict_dead(end, side) { Ok(()) } else { Err(Refusal::Busy) };
            }
            if waiter.spin() {
                return Ok(());
            }
            if self.roster().is_some() {
                let waited = if sync::TUNED {
                    since.get_or_insert_with(Instant::now).elapsed()
                } else {
                    GRACE[0]
                };
                if waited >= GRACE[1] {
                    return Err(Refusal::Busy);
                } else if waited >= GRACE[0] {
                    self.recover(end, side);
                }
            }
            sync::poll();
            Ok(())
        };
        match self {
            Self::Ticket(locks) => {
                locks[side as usize].lock(|_| wait()).map(|place| Hold { state: end.load(), place })
            }
            Self::Barging { .. } => loop {
                wait()?;
                if let Some(state) = self.barge(end) {
                    return Ok(Hold::barged(state));
                }
            },
        }
    }

    /// Finishes unlocking, after [`End::release`].
    #[inline]
    pub(super) fn unlock(&self, side: Side, hold: Hold) {
        if let Self::Ticket(locks) = self {
            locks[side as usize].unlock(hold.place);
        }
    }

    /// Frees an end whose holder or heir has died.
    pub(super) fn recover(&self, end: &End, side: Side) {
        if !self.evict_dead(end, side) {
            barging::disinherit(&end.word);
        }
    }

    fn evict_dead(&self, end: &End, side: Side) -> bool {
        let (Some(roster), Some(holder)) = (self.roster(), Holder::of(end.load().0)) else {
            return false;
        };
        let evicted = std::cell::Cell::new(false);
        roster.if_dead(side, holder, &|| {
            self.evict(end, holder);
            evicted.set(true);
        });
        evicted.get()
    }

    /// Unlocks in the name of `holder`, which is dead and whose seat the caller occupies.
    pub(super) fn evict(&self, end: &End, holder: Holder) {
        let state = end.load();
        if Holder::of(state.0) == Some(holder) {
            end.release(state, 0, false, self.scope());
        }
    }
}
