//! Waiting between processes: on the futex of an end's word.
//!
//! Nobody can reach another process's buffers, so each call is woken and serves itself. The lock goes
//! to whoever is running, until a sleeper is overdue: that one becomes the *heir*, and the next turn
//! is `PROMISED` to it. Only a wave waits for the opposite end with its own locked, so that smaller
//! calls cannot starve it.
//!
//! Invariant: while anyone sleeps on a lock, either it is `QUEUED`, or a call that was woken is about
//! to flag it again or to wake the next.

use super::Position;
use super::end::Side;
use super::peers::{Peers, Sleepers};
use super::ring::{Demand, Hold, Obstacle, Released, Ring};
use super::threads::OVERDUE;
use super::turnstile::Turnstiles;
use crate::Refusal;
use crate::lock::{Flags, Holder, Rank, Scope, State, Ticket, Waiter};
use crate::sync::{Sleeper, TUNED, Wait};
use std::mem::replace;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

/// How long a `try_` call waits for another process before it asks whether that one is dead.
const SUSPICION: Duration = Duration::from_millis(1);
/// How long it waits before it reports `Busy`. A process, unlike a thread, can be stopped by itself.
pub(super) const GRACE: Duration = Duration::from_millis(50);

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

pub(crate) struct Processes {
    pub(super) peers: Box<dyn Peers>,
    turnstiles: Arc<Turnstiles>,
}

impl Processes {
    pub(super) fn new(ring: &Ring, peers: Box<dyn Peers>, turnstiles: Arc<Turnstiles>) -> Self {
        let processes = Self { peers, turnstiles };
        // The seat's last occupant may have died holding an end.
        for side in Side::BOTH {
            processes.evict(ring, side, ring.holder());
        }
        processes
    }

    /// Waits until the call has its end.
    pub(super) fn wait_for_turn(
        &self,
        ring: &Ring,
        demand: Demand,
        wait: &mut Wait,
    ) -> Result<Hold, Refusal> {
        if demand.is_wave() {
            let hold = self.lock(ring, demand, wait)?;
            return self.wait_holding(ring, demand, hold, wait);
        }
        let waiter = pin!(Waiter::new((), Sleeper::this_thread()));
        let turnstile = self.turnstiles.enter(demand.side, waiter.as_ref());
        turnstile.wait_for_front(wait)?;
        self.lock(ring, demand, wait)
    }

    /// Locks once there is enough, or for a wave whether or not there is.
    fn lock(&self, ring: &Ring, demand: Demand, wait: &mut Wait) -> Result<Hold, Refusal> {
        let (side, word, mut role) = (demand.side, ring.word(demand.side), Role::Newcomer);
        let to_lock = if demand.is_wave() { Demand { least: 0, ..demand } } else { demand };
        let (mut seen, mut passes) = (word.peek(), 0);
        loop {
            if self.patrol(ring, side, wait) && ring.is_short(demand) {
                self.pass_on(ring, side, role);
                return Err(Refusal::Deserted);
            }
            let rank = if role == Role::Heir { Rank::Next } else { Rank::Newcomer };
            let refusal = match ring.attempt(to_lock, rank) {
                Ok(hold) => {
                    if role != Role::Newcomer {
                        _ = word.flag(Flags::QUEUED, Scope::Processes, |_| true);
                        word.unflag(Flags::PROMISED, |_| role == Role::Heir);
                    }
                    return Ok(hold);
                }
                Err(Obstacle::Refused(refusal)) => refusal,
                Err(_) if let Err(refusal) = wait.verdict() => refusal,
                Err(Obstacle::Short(theirs)) => {
                    passes += u32::from(!replace(&mut seen, word.peek()).is_level_with(seen));
                    let is_free = |own: State| role == Role::Heir || !own.has(Flags::PROMISED);
                    let is_starving = passes >= PASSES && wait.elapsed() >= OVERDUE;
                    if is_starving && word.flag(Flags::PROMISED, Scope::Processes, is_free).is_ok()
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
        let (flags, rank, sleepers) = match is_heir {
            true => (Flags::QUEUED | Flags::PROMISED, Rank::Next, Sleepers::HEIR),
            false => (Flags::QUEUED, Rank::Newcomer, Sleepers::QUEUED),
        };
        if !is_heir && wait.back_off() {
            return role;
        }
        let is_due = |own: State| {
            let has_rival = is_heir && role != Role::Heir && own.has(Flags::PROMISED);
            !own.is_open_to(rank) && own.is_level_with(seen) && !has_rival
        };
        let Ok(own) = word.flag(flags, Scope::Processes, is_due) else {
            wait.read_clock();
            return role;
        };
        wait.sleep(|alarm| self.peers.sleep(word.as_atomic(), own.low_half(), sleepers, alarm));
        if is_heir { Role::Heir } else { Role::Woken }
    }

    /// Stops waiting for the lock without having had it.
    fn pass_on(&self, ring: &Ring, side: Side, role: Role) {
        if role != Role::Newcomer {
            ring.word(side).unflag(Flags::PROMISED, |_| role == Role::Heir);
            self.peers.wake(ring.word(side).as_atomic(), Sleepers::NEXT, 1);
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
            let is_deserted = self.patrol(ring, side, wait);
            match ring.look(demand) {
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
    pub(super) fn wait_handled(
        &self,
        ring: &Ring,
        position: Position,
        wait: &mut Wait,
    ) -> Result<(), Refusal> {
        let waiter = pin!(Waiter::new((), Sleeper::this_thread()));
        let turnstile = self.turnstiles.enter_unhandled(Ticket(position.get()), waiter.as_ref());
        loop {
            turnstile.wait_for_front(wait)?;
            let is_deserted = self.patrol(ring, Side::Producer, wait);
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
    pub(super) fn watch(&self, ring: &Ring, side: Side, seen: State, wait: &mut Wait) {
        if wait.spin() {
            return;
        }
        let Ok(state) = ring.watch(side, seen, Scope::Processes) else { return wait.read_clock() };
        let (word, seen) = (ring.word(side).as_atomic(), state.low_half());
        wait.sleep(|alarm| self.peers.sleep(word, seen, Sleepers::WATCHERS, alarm));
    }

    /// Tells those who waited for a release at `side`.
    pub(super) fn wake(&self, ring: &Ring, side: Side, released: Released) {
        let word = ring.word(side).as_atomic();
        if released.has_watchers {
            self.peers.wake(word, Sleepers::WATCHERS, Sleepers::EVERYONE);
        }
        if released.old.has(Flags::PROMISED) {
            self.peers.wake(word, Sleepers::HEIR, 1);
        } else if released.old.has(Flags::QUEUED) {
            self.peers.wake(word, Sleepers::NEXT, 1);
        }
    }

    /// Tells all who sleep on the end at `side` that it is closed.
    pub(super) fn wake_all(&self, ring: &Ring, side: Side) {
        self.peers.wake(ring.word(side).as_atomic(), Sleepers::ALL, Sleepers::EVERYONE);
    }

    /// For a `try_` call that found its end held: frees it if the holder is dead, and returns whether
    /// it is stuck.
    pub(super) fn unblock(&self, ring: &Ring, side: Side, wait: &Wait) -> bool {
        let is_claimed = ring.word(side).load().has(Flags::CLAIMED);
        let is_freed = (is_claimed || wait.elapsed() >= SUSPICION) && self.recover(ring, side);
        is_claimed && !is_freed || wait.elapsed() >= GRACE
    }

    /// Once in a round, looks for what no wakeup reports. Returns whether a wait for the opposite end
    /// should fail, if one more look finds too little.
    pub(super) fn patrol(&self, ring: &Ring, side: Side, wait: &mut Wait) -> bool {
        if !wait.is_round_due() && wait.verdict().is_ok() {
            return false;
        }
        self.recover(ring, side);
        self.is_abandoned(side)
    }

    /// Whether calls at `side` should fail if they find too little, since nobody is left opposite.
    pub(super) fn is_abandoned(&self, side: Side) -> bool {
        self.peers.ends_waits() && self.peers.is_deserted(side.opposite())
    }

    /// Frees an end whose holder has died, or whose heir may have. A living heir asks again.
    fn recover(&self, ring: &Ring, side: Side) -> bool {
        let (word, mut is_freed) = (ring.word(side), false);
        if let Some(holder) = word.load().holder() {
            self.peers.if_dead(holder, &mut || is_freed = self.evict(ring, side, holder));
        }
        word.unflag(Flags::PROMISED, |own| own.holder().is_none()) || is_freed
    }

    /// Unlocks in the name of `holder`, which is dead and whose seat the caller occupies.
    fn evict(&self, ring: &Ring, side: Side, holder: Holder) -> bool {
        let state = ring.word(side).load();
        let is_held = state.holder() == Some(holder);
        if is_held {
            self.wake(ring, side, ring.release(side, state, 0));
        }
        is_held
    }
}
