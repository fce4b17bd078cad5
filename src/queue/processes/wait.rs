//! Waiting between processes: on the futex of an end's word.
//!
//! Nobody can reach another process's buffers, so each call is woken and serves itself. The lock goes
//! to whoever is running, until a sleeper is overdue: that one becomes the *heir*, and the next turn
//! is `PROMISED` to it. Only a wave waits for the opposite end with its own locked, so that smaller
//! calls cannot starve it.
//!
//! Invariant: while anyone sleeps on a lock, either it is `QUEUED`, or a call that was woken is about
//! to flag it again or to wake the next.

use super::peers::{Bitset, Peers};
use super::recovery::Recovery;
use super::turnstile::Turnstiles;
use crate::Refusal;
use crate::lock::{Flags, Priority, Scope, State, Ticket, Waiter};
use crate::queue::ring::{Demand, Hold, Obstacle, Position, Released, Ring, Side};
use crate::sync::{AnyWaker, OVERDUE, TUNED, Wait};
use std::mem::replace;
use std::pin::pin;
use std::sync::Arc;

/// How often a call must wake to find that others have taken all there was, before it is the heir
/// while it waits for more. An heir that is stopped holds the rest up for a round, so this is rare.
/// The checkers get a number that their models can reach.
const PASSES: u32 = if TUNED { 8 } else { 1 };

/// What a call that waits for a lock owes to the other sleepers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Newcomer,
    /// It may have had the only wakeup.
    Woken,
    /// The same, and it has flagged the lock `PROMISED`.
    Heir,
}

/// How one seat shares a ring with other processes.
pub(crate) struct Sharing {
    pub(crate) peers: Box<dyn Peers>,
    pub(crate) turnstiles: Arc<Turnstiles>,
    /// Whether a call that needs several slots waits with its end locked from the start. If not, it
    /// does so only once it has been passed often.
    pub(crate) waves_hold_end: bool,
}

pub(crate) struct Processes {
    pub(crate) recovery: Recovery,
    turnstiles: Arc<Turnstiles>,
    waves_hold_end: bool,
}

impl Processes {
    pub(crate) fn new(ring: &Ring, sharing: Sharing) -> Self {
        let Sharing { peers, turnstiles, waves_hold_end } = sharing;
        Self { recovery: Recovery::new(ring.clone(), peers), turnstiles, waves_hold_end }
    }

    /// Whether a call with `demand` waits with its end locked.
    pub(crate) fn holds_for(&self, demand: Demand) -> bool {
        self.waves_hold_end && demand.needs_many()
    }

    fn peers(&self) -> &(dyn Peers + 'static) {
        &*self.recovery.peers
    }

    /// Waits until the call has its end.
    pub(crate) fn wait_for_turn(
        &self,
        ring: &Ring,
        demand: Demand,
        wait: &mut Wait,
    ) -> Result<Hold, Refusal> {
        if self.holds_for(demand) {
            return self.lock(ring, demand, wait);
        }
        let waiter = pin!(Waiter::new((), AnyWaker::this_thread()));
        let turnstile = self.turnstiles.enter(demand.side, waiter.as_ref());
        turnstile.wait_for_front(wait)?;
        self.lock(ring, demand, wait)
    }

    /// Locks once there is enough. A wave locks first and waits afterwards: at once, or when it starves.
    fn lock(&self, ring: &Ring, demand: Demand, wait: &mut Wait) -> Result<Hold, Refusal> {
        let (side, word, mut role) = (demand.side, ring.word(demand.side), Role::Newcomer);
        let any = Demand { least: 0, ..demand };
        let mut to_lock = if self.holds_for(demand) { any } else { demand };
        let (mut seen, mut passes) = (word.peek(), 0);
        let holder = self.recovery.seat()?;
        loop {
            if self.recovery.check_peers(side, wait) && ring.is_short(demand.when_deserted()) {
                self.pass_on(ring, side, role);
                return Err(Refusal::Deserted);
            }
            let priority = if role == Role::Heir { Priority::Next } else { Priority::Newcomer };
            let refusal = match ring.attempt(to_lock, priority, holder) {
                Ok(hold) => {
                    if role != Role::Newcomer {
                        _ = word.flag(Flags::QUEUED, Scope::Processes, |_| true);
                        word.unflag(Flags::PROMISED, |_| role == Role::Heir);
                    }
                    let is_early = to_lock.least < demand.least;
                    return if is_early {
                        self.wait_holding(ring, demand, hold, wait)
                    } else {
                        Ok(hold)
                    };
                }
                Err(Obstacle::Refused(refusal)) => refusal,
                Err(_) if let Err(refusal) = wait.verdict() => refusal,
                Err(Obstacle::Short(theirs)) => {
                    passes += u32::from(!replace(&mut seen, word.peek()).is_unmoved_since(seen));
                    let is_free = |own: State| role == Role::Heir || !own.has(Flags::PROMISED);
                    let is_starving = passes >= PASSES && wait.elapsed() >= OVERDUE;
                    if is_starving && demand.needs_many() {
                        // A promise could lapse before that much room has built up.
                        to_lock = any;
                        continue;
                    } else if is_starving
                        && word.flag(Flags::PROMISED, Scope::Processes, is_free).is_ok()
                    {
                        role = Role::Heir;
                    } else {
                        self.pass_on(ring, side, replace(&mut role, Role::Newcomer));
                    }
                    self.watch(ring, side.opposite(), theirs, wait);
                    continue;
                }
                Err(Obstacle::Held(own)) => {
                    role = self.queue(ring, side, own, role, wait);
                    continue;
                }
            };
            self.pass_on(ring, side, role);
            return Err(refusal);
        }
    }

    /// Waits a while for the lock, which was held when its word was `seen`.
    fn queue(&self, ring: &Ring, side: Side, seen: State, role: Role, wait: &mut Wait) -> Role {
        let word = ring.word(side);
        let is_heir = role == Role::Heir
            || role == Role::Woken && wait.elapsed() >= OVERDUE && !seen.has(Flags::PROMISED);
        let (flags, priority, bitset) = match is_heir {
            true => (Flags::QUEUED | Flags::PROMISED, Priority::Next, Bitset::HEIR),
            false => (Flags::QUEUED, Priority::Newcomer, Bitset::QUEUED),
        };
        if !is_heir && wait.back_off() {
            return role;
        }
        let is_due = |own: State| {
            let has_rival = is_heir && role != Role::Heir && own.has(Flags::PROMISED);
            !own.is_open_to(priority) && own.is_unmoved_since(seen) && !has_rival
        };
        let Ok(own) = word.flag(flags, Scope::Processes, is_due) else {
            wait.read_clock();
            return role;
        };
        wait.sleep(|alarm| self.peers().sleep(word.as_atomic(), own.low_half(), bitset, alarm));
        if is_heir { Role::Heir } else { Role::Woken }
    }

    /// Stops waiting for the lock without having had it.
    fn pass_on(&self, ring: &Ring, side: Side, role: Role) {
        if role != Role::Newcomer {
            ring.word(side).unflag(Flags::PROMISED, |_| role == Role::Heir);
            self.peers().wake(ring.word(side).as_atomic(), Bitset::NEXT, 1);
        }
    }

    /// For a wave that has locked its end: waits until `demand` can be met.
    fn wait_holding(
        &self,
        ring: &Ring,
        demand: Demand,
        hold: Hold,
        wait: &mut Wait,
    ) -> Result<Hold, Refusal> {
        let side = demand.side;
        let refusal = loop {
            let is_deserted = self.recovery.check_peers(side, wait);
            match ring.look(if is_deserted { demand.when_deserted() } else { demand }) {
                Ok(offer) => return Ok(ring.take(demand, offer)),
                Err(Obstacle::Refused(refusal)) => break refusal,
                Err(Obstacle::Held(_)) => break Refusal::Damaged,
                Err(Obstacle::Short(_)) if is_deserted => break Refusal::Deserted,
                Err(_) if let Err(refusal) = wait.verdict() => break refusal,
                Err(Obstacle::Short(theirs)) => {
                    let is_unclaimed = |own: State| !own.has(Flags::CLAIMED);
                    _ = ring.word(side).flag(Flags::CLAIMED, Scope::Processes, is_unclaimed);
                    self.watch(ring, side.opposite(), theirs, wait);
                }
            }
        };
        self.wake(ring, side, ring.release(side, hold.state, 0));
        Err(refusal)
    }

    /// Waits until the consumers have released the item at `position`, or never will.
    pub(crate) fn wait_handled(
        &self,
        ring: &Ring,
        position: Position,
        wait: &mut Wait,
    ) -> Result<(), Refusal> {
        let waiter = pin!(Waiter::new((), AnyWaker::this_thread()));
        let turnstile = self.turnstiles.enter_unhandled(Ticket(position.get()), waiter.as_ref());
        loop {
            turnstile.wait_for_front(wait)?;
            let is_deserted = self.recovery.check_peers(Side::Producer, wait);
            let state = ring.word(Side::Consumer).load();
            if !matches!(ring.check_handled(position, state), Err(Obstacle::Short(_))) {
                return Ok(());
            } else if is_deserted {
                return Err(Refusal::Deserted);
            }
            wait.verdict()?;
            self.watch(ring, Side::Consumer, state, wait);
        }
    }

    /// Waits a while for the end at `side` to move on from `seen`.
    pub(crate) fn watch(&self, ring: &Ring, side: Side, seen: State, wait: &mut Wait) {
        if wait.spin() {
            return;
        }
        let Ok(state) = ring.watch(side, seen, Scope::Processes) else { return wait.read_clock() };
        let (word, seen) = (ring.word(side).as_atomic(), state.low_half());
        wait.sleep(|alarm| self.peers().sleep(word, seen, Bitset::WATCHERS, alarm));
    }

    /// Tells those who waited for a release at `side`.
    pub(crate) fn wake(&self, ring: &Ring, side: Side, released: Released) {
        let word = ring.word(side);
        if released.has_watchers {
            self.peers().wake(word.as_atomic(), Bitset::WATCHERS, Bitset::EVERYONE);
        }
        self.peers().wake_next(word, released.old);
    }

    /// Tells all who sleep on the end at `side` that it is closed.
    pub(crate) fn wake_all(&self, ring: &Ring, side: Side) {
        self.peers().wake(ring.word(side).as_atomic(), Bitset::ALL, Bitset::EVERYONE);
    }
}
