//! How the first thread of a line contends with other processes for an end.
//!
//! The lock goes to whoever is running, until a sleeper is overdue. That one becomes the *heir*: the
//! next turn is `PROMISED` to it. A promise lapses after a round, in case the heir has died, so it
//! cannot save up room for a wave. A wave therefore locks its end first, and waits for slots afterwards.
//!
//! Invariant: while anyone sleeps on a lock, either it is `QUEUED`, or a call that was woken is about
//! to flag it again or to wake the next.

use super::kernel::Bitset;
use super::seat::Seat;
use crate::Refusal;
use crate::ring::{Announcement, Claim, Demand, Flags, Hold, Obstacle, Ring, Side, State};
use crate::sync::{OVERDUE, TUNED, Wait};
use std::mem::replace;

/// How often a call must wake to find that others have taken all there was, before it keeps them out
/// while it waits for more. An heir that is stopped holds the rest up for a round, so this is rare.
/// The checkers get a number that their models can reach.
const PASSES: u32 = if TUNED { 8 } else { 1 };

/// What a call that waits for a lock owes to the other sleepers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Newcomer,
    /// It may have had the only wakeup.
    Woken,
    /// The same, and it has flagged the lock `PROMISED`.
    Heir,
}

#[derive(Hash)]
pub(crate) struct Contender {
    role: Role,
    /// Its end's state when it last found too little, and how often others have gone ahead of it.
    seen: State,
    passes: u32,
    /// Whether it locks its end without waiting for slots.
    locks_early: bool,
    /// Its end's state, while it has that locked and waits for slots.
    held: Option<State>,
    announcement: Option<Announcement>,
}

impl Contender {
    pub(crate) fn new(seat: &Seat, demand: Demand) -> Self {
        let seen = seat.recovery.ring.word(demand.side).peek();
        let locks_early = seat.waves_hold_end && demand.is_wave();
        Self { role: Role::Newcomer, seen, passes: 0, locks_early, held: None, announcement: None }
    }

    /// [`Ring::attempt`], in this call's role.
    pub(crate) fn lock(
        &mut self,
        ring: &Ring,
        demand: Demand,
        claim: Claim,
    ) -> Result<Hold, Obstacle> {
        if self.held.is_none() {
            let (is_heir, queued) = (self.role == Role::Heir, self.role != Role::Newcomer);
            let claim = Claim { flags: claim.flags | Flags::QUEUED.when(queued), is_heir, ..claim };
            let least = if self.locks_early { 0 } else { demand.least };
            let hold = ring.attempt(Demand { least, ..demand }, claim)?;
            if replace(&mut self.role, Role::Newcomer) == Role::Heir {
                ring.word(demand.side).unflag_if(Flags::PROMISED, |_| true);
            }
            if !self.locks_early {
                return Ok(hold);
            }
            self.held = Some(hold.state);
        }
        let offer = ring.look(demand).map_err(Obstacle::for_holder)?;
        self.held = None;
        Ok(ring.take(demand, offer))
    }

    /// Sleeps until `obstacle` may be gone.
    pub(crate) fn sleep(
        &mut self,
        seat: &Seat,
        demand: Demand,
        obstacle: Obstacle,
        wait: &mut Wait,
    ) -> Result<(), Refusal> {
        match obstacle {
            Obstacle::Held(own) if self.held.is_none() => {
                self.wait_for_lock(seat, demand.side, own, wait)
            }
            Obstacle::Short(theirs) if self.held.is_some() => {
                self.check_deadlock(seat, demand, wait)?;
                let word = seat.recovery.ring.word(demand.side);
                word.flag_if(Flags::CLAIMED, |own| !own.has(Flags::CLAIMED));
                seat.watch(demand.side.opposite(), theirs, wait);
            }
            Obstacle::Short(theirs) => self.wait_for_slots(seat, demand, theirs, wait),
            _ => {}
        }
        Ok(())
    }

    fn wait_for_slots(&mut self, seat: &Seat, demand: Demand, theirs: State, wait: &mut Wait) {
        let word = seat.recovery.ring.word(demand.side);
        let is_passed = !replace(&mut self.seen, word.peek()).is_unmoved_since(self.seen);
        self.passes = PASSES.min(self.passes + u32::from(is_passed));
        let is_starving = self.passes == PASSES && wait.elapsed() >= OVERDUE;
        let is_free = |own: State| self.role == Role::Heir || !own.has(Flags::PROMISED);
        if is_starving && demand.is_wave() {
            self.locks_early = true;
            return;
        } else if is_starving && word.flag_if(Flags::PROMISED, is_free).is_some() {
            self.role = Role::Heir;
        } else {
            self.pass_on(seat, demand.side);
        }
        seat.watch(demand.side.opposite(), theirs, wait);
    }

    /// Waits a while for the lock, which was held when its word was `seen`.
    fn wait_for_lock(&mut self, seat: &Seat, side: Side, seen: State, wait: &mut Wait) {
        let was_heir = self.role == Role::Heir;
        let is_overdue = self.role == Role::Woken && wait.elapsed() >= OVERDUE;
        let is_heir = was_heir || is_overdue && !seen.has(Flags::PROMISED);
        if !is_heir && wait.back_off() {
            return;
        }
        let is_due = |own: State| {
            let has_rival = is_heir && !was_heir && own.has(Flags::PROMISED);
            !own.is_free(is_heir) && own.is_unmoved_since(seen) && !has_rival
        };
        let flags = Flags::QUEUED | Flags::PROMISED.when(is_heir);
        let Some(flagged) = seat.recovery.ring.word(side).flag_if(flags, is_due) else {
            return wait.read_clock();
        };
        self.role = if is_heir { Role::Heir } else { Role::Woken };
        seat.sleep(side, flagged, if is_heir { Bitset::HEIR } else { Bitset::QUEUED }, wait);
    }

    /// For a wave that holds its end, and may wait for ever: see `ring::deadlock`.
    fn check_deadlock(&mut self, seat: &Seat, demand: Demand, wait: &Wait) -> Result<(), Refusal> {
        let (recovery, ring) = (&seat.recovery, &seat.recovery.ring);
        match demand.side {
            _ if !wait.is_patient() => {}
            Side::Producer => {
                let new = ring.announcement(demand.least, recovery.seat()?);
                ring.announce(&mut self.announcement, Some(new));
            }
            _ if recovery.stuck_producer().is_some() && ring.is_short(demand) => {
                Err(Refusal::Deadlock)?
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives up all that it still has, at the end of its call's wait.
    pub(crate) fn retire(mut self, seat: &Seat, side: Side) {
        seat.recovery.ring.announce(&mut self.announcement, None);
        if let Some(held) = self.held {
            seat.wake(side, seat.recovery.ring.release(side, held, 0));
        }
        self.pass_on(seat, side);
    }

    /// Stops waiting for the lock without having had it.
    fn pass_on(&mut self, seat: &Seat, side: Side) {
        let role = replace(&mut self.role, Role::Newcomer);
        if role != Role::Newcomer {
            seat.recovery.ring.word(side).unflag_if(Flags::PROMISED, |_| role == Role::Heir);
            seat.wake_some(side, Bitset::NEXT, 1);
        }
    }
}
