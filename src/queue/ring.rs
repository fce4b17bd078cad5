//! The cursor ring's protocol: lock an end, find room, publish. It deals in slot numbers only.
//!
//! A caller that must wait for the other end keeps its own end locked meanwhile. So one thread at
//! most watches for room or items, and a wave that is waiting cannot be overtaken.
//!
//! Invariant: the producers' cursor is ahead of the consumers' by 0 to `capacity`, and the slots
//! between them hold items. The holder of an end has its [`Reservation`]'s slots to itself.

use super::end::{Cursor, End, Side, State};
use super::guard::{Guard, Hold};
use super::{Position, Stats, pace};
use crate::sync::{Patience, Waiter};
use crate::{CapacityError, Refusal};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

/// How many slots a call needs, and how many it could use. `1 <= least <= most <= capacity`.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) least: usize,
    pub(super) most: usize,
}

impl Demand {
    pub(super) const ONE: Self = Self { least: 1, most: 1 };
}

pub(crate) struct Ring {
    ends: NonNull<[End; 2]>,
    capacity: usize,
    guard: Guard,
}

// SAFETY: `ends` stands for a shared reference to atomics.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

impl Ring {
    pub(crate) fn check_capacity(capacity: usize) -> Result<(), CapacityError> {
        match capacity as u64 {
            0 => Err(CapacityError::Zero),
            1..=Cursor::MAX_DISTANCE => Ok(()),
            _ => Err(CapacityError::TooLarge(capacity)),
        }
    }

    /// # Safety
    /// `ends` outlives the ring, and every ring over it has this capacity and this kind of guard.
    pub(crate) unsafe fn new(ends: NonNull<[End; 2]>, capacity: usize, guard: Guard) -> Self {
        let ring = Self { ends, capacity, guard };
        if let Guard::Barging { holder, roster: Some(_), .. } = &ring.guard {
            // The seat's last occupant may have died holding an end.
            for side in [Side::Producer, Side::Consumer] {
                ring.guard.evict(ring.end(side), *holder);
            }
        }
        ring
    }

    #[inline]
    fn end(&self, side: Side) -> &End {
        // SAFETY: promised to `new`.
        unsafe { &self.ends.as_ref()[side as usize] }
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Room for a producer, or items for a consumer. More than `capacity` means that the two
    /// cursors do not belong together.
    #[inline]
    fn available(&self, side: Side, own: Cursor, opposite: Cursor) -> u64 {
        match side {
            Side::Producer => (self.capacity as u64).wrapping_sub(own.since(opposite)),
            Side::Consumer => opposite.since(own),
        }
    }

    /// Locks an end and reserves slots at it. A consumer gets fewer than `demand.least` only if
    /// they are a closed ring's last.
    #[inline(always)]
    pub(super) fn reserve(
        &self,
        side: Side,
        demand: Demand,
        patience: Patience,
    ) -> Result<Reservation<'_>, Refusal> {
        let end = self.end(side);
        let barged = self.guard.barge(end);
        let (hold, available) = match barged
            .map(Hold::barged)
            .map(|hold| (hold, self.known_available(end, side, hold)))
        {
            Some((hold, available)) if (demand.most..=self.capacity).contains(&available) => {
                (hold, available)
            }
            _ => self.reserve_slowly(side, demand, patience, barged)?,
        };
        let (mut lap, mut slot) = (end.lap.get(), hold.state.cursor().since(Cursor(end.lap.get())));
        if slot >= self.capacity as u64 {
            std::hint::cold_path();
            lap = lap.wrapping_add(slot - slot % self.capacity as u64);
            slot %= self.capacity as u64;
            end.lap.set(lap);
        }
        let (start, len) = (Position(lap.wrapping_add(slot)), available.min(demand.most));
        Ok(Reservation {
            ring: self,
            end,
            side,
            hold,
            start,
            slot: slot as usize,
            len,
            spare: available - len,
        })
    }

    /// A guess at the slot that the next call at `side` will start with.
    #[inline]
    pub(super) fn next_slot(&self, side: Side) -> usize {
        let end = self.end(side);
        State(end.word.load(Relaxed)).cursor().since(Cursor(end.lap.peek())) as usize
    }

    /// What is available by the end's own note of the opposite cursor.
    #[inline]
    fn known_available(&self, end: &End, side: Side, hold: Hold) -> usize {
        self.available(side, hold.state.cursor(), Cursor(end.opposite.get())) as usize
    }

    #[cold]
    #[inline(never)]
    fn reserve_slowly(
        &self,
        side: Side,
        demand: Demand,
        patience: Patience,
        barged: Option<State>,
    ) -> Result<(Hold, usize), Refusal> {
        let end = self.end(side);
        // A call that could go ahead waits only for its own end, whoever is left at the other.
        let patrol = || {
            self.patrol(side).or_else(|deserted| match self.look(side, end.load(), demand) {
                Err(Refusal::Full | Refusal::Empty) => Err(deserted),
                _ => Ok(()),
            })
        };
        let mut waiter = self.waiter(patience, &patrol);
        let mut waited = false;
        let locked = match (barged, patience) {
            (Some(state), _) => Ok(Hold::barged(state)),
            (None, Patience::None) => {
                self.guard.lock_briefly(end, side, |own| self.look(side, own, demand))
            }
            (None, _) => self.guard.lock(end, side, &mut waiter, &mut waited),
        };
        let result = locked.and_then(|hold| {
            waiter.restart();
            let waiter = (patience != Patience::None).then_some(&mut waiter);
            let found = self.find(side, hold, demand, waiter, &mut waited);
            if found.is_err() {
                self.release(end, side, hold, 0);
            }
            Ok((hold, found?))
        });
        if waited {
            end.count_wait();
            pace::note_wait();
        }
        result
    }

    /// With the end locked, waits until `demand` can be met, and returns what is available.
    fn find(
        &self,
        side: Side,
        hold: Hold,
        demand: Demand,
        mut waiter: Option<&mut Waiter<'_>>,
        waited: &mut bool,
    ) -> Result<usize, Refusal> {
        let (end, opposite, own) = (self.end(side), self.end(side.opposite()), hold.state);
        let known = self.known_available(end, side, hold);
        if (demand.most..=self.capacity).contains(&known) {
            return Ok(known);
        }
        let mut theirs = opposite.load();
        if waiter.is_some() {
            let available = |theirs: State| self.available(side, own.cursor(), theirs.cursor());
            pace::slip(&end.pace, self.capacity, demand.most, available(theirs), || {
                theirs = opposite.load();
                available(theirs)
            });
        }
        let mut claimed = false;
        loop {
            let available = self.available(side, own.cursor(), theirs.cursor());
            if available > self.capacity as u64 {
                return Err(Refusal::Damaged);
            }
            let shortage = match Self::judge(side, own, theirs, available, demand) {
                Ok(()) => {
                    end.opposite.set(theirs.cursor().0);
                    return Ok(available as usize);
                }
                Err(Refusal::Closed) => return Err(Refusal::Closed),
                Err(shortage) => shortage,
            };
            let waiter = waiter.as_deref_mut().ok_or(shortage)?;
            waiter.verdict()?;
            *waited = true;
            if demand.least > 1 && !claimed {
                end.claim();
                claimed = true;
            }
            theirs = opposite.watch(theirs, waiter);
        }
    }

    /// Whether a call can go ahead, given both ends.
    fn judge(
        side: Side,
        own: State,
        theirs: State,
        available: u64,
        demand: Demand,
    ) -> Result<(), Refusal> {
        match side {
            Side::Producer if own.is_closed() || theirs.is_closed() => Err(Refusal::Closed),
            _ if available >= demand.least as u64 => Ok(()),
            Side::Producer => Err(Refusal::Full),
            Side::Consumer if !theirs.is_closed() => Err(Refusal::Empty),
            Side::Consumer if available == 0 => Err(Refusal::Closed),
            Side::Consumer => Ok(()),
        }
    }

    /// Judges a call without the lock. The opposite end is read after `own`, so this can only
    /// overstate what is available, and a refusal is true.
    fn look(&self, side: Side, own: State, demand: Demand) -> Result<(), Refusal> {
        let theirs = self.end(side.opposite()).load();
        Self::judge(side, own, theirs, self.available(side, own.cursor(), theirs.cursor()), demand)
    }

    /// Publishes `count` slots and unlocks. False if a close came first, which stops only producers.
    #[inline(always)]
    fn release(&self, end: &End, side: Side, hold: Hold, count: usize) -> bool {
        let accepted = end.release(hold.state, count, side == Side::Producer, self.guard.scope());
        self.guard.unlock(side, hold);
        accepted
    }

    /// Closes the producers' end, which is what counts, then tells whoever watches the other.
    pub(super) fn close(&self) {
        self.end(Side::Producer).close(self.guard.scope());
        self.end(Side::Consumer).close(self.guard.scope());
    }

    /// Closes the ring because `side` has dropped its last handle. Processes come and go freely.
    pub(super) fn desert(&self, side: Side) {
        if self.guard.roster().is_some() {
            return;
        }
        for each in [Side::Producer, Side::Consumer] {
            let mark = if each == side { End::desert } else { End::close };
            mark(self.end(each), self.guard.scope());
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.end(Side::Producer).load().is_closed()
    }

    pub(super) fn is_deserted(&self, side: Side) -> bool {
        match self.guard.roster() {
            Some(roster) => roster.is_deserted(side),
            None => self.end(side).load().is_deserted(),
        }
    }

    pub(super) fn len(&self) -> usize {
        let head = self.end(Side::Consumer).load().cursor();
        self.end(Side::Producer).load().cursor().since(head).min(self.capacity as u64) as usize
    }

    pub(super) fn stats(&self) -> Stats {
        let waits = |side| self.end(side).waits.load(Relaxed);
        Stats {
            len: self.len(),
            producer_waits: waits(Side::Producer),
            consumer_waits: waits(Side::Consumer),
        }
    }

    /// The position of the last item pushed.
    pub(super) fn last_position(&self) -> Position {
        let end = self.end(Side::Producer);
        end.position(end.load())
    }

    /// Waits until the consumers have released the item at `position`.
    pub(super) fn wait_handled(
        &self,
        position: Position,
        patience: Patience,
    ) -> Result<(), Refusal> {
        let patrol = || self.patrol(Side::Producer);
        let mut waiter = self.waiter(patience, &patrol);
        let end = self.end(Side::Consumer);
        let mut state = end.load();
        while end.position(state).precedes(position) {
            if state.is_deserted() {
                return Err(Refusal::Deserted);
            } else if patience == Patience::None {
                return Err(Refusal::Busy);
            }
            waiter.verdict()?;
            state = end.watch(state, &mut waiter);
        }
        Ok(())
    }

    /// The first occupied slot and the number of items, for a ring that nobody else can reach.
    pub(super) fn remains(&self) -> (usize, usize) {
        let end = self.end(Side::Consumer);
        (
            (end.load().cursor().since(Cursor(end.lap.get())) % self.capacity as u64) as usize,
            self.len(),
        )
    }

    fn waiter<'a>(&self, patience: Patience, patrol: crate::sync::Patrol<'a>) -> Waiter<'a> {
        Waiter::new(patience).among(self.guard.scope(), self.guard.roster().map(|_| patrol))
    }

    /// Repairs what a dead process can leave behind: a lock, or half a close.
    fn patrol(&self, side: Side) -> Result<(), Refusal> {
        self.guard.recover(self.end(side), side);
        if self.is_closed() {
            self.close();
        }
        match self.guard.roster() {
            Some(roster) if roster.ends_waits() && roster.is_deserted(side.opposite()) => {
                Err(Refusal::Deserted)
            }
            _ => Ok(()),
        }
    }
}

/// A locked end, and `len` slots from `slot` on, wrapping. Dropping it publishes nothing.
pub(super) struct Reservation<'a> {
    ring: &'a Ring,
    end: &'a End,
    side: Side,
    hold: Hold,
    /// The position of the item before the first.
    pub(super) start: Position,
    pub(super) slot: usize,
    pub(super) len: usize,
    /// How many more slots are known to follow.
    pub(super) spare: usize,
}

impl Reservation<'_> {
    /// Hands the first `count` slots to the other end, and returns the position of the last.
    #[inline(always)]
    pub(super) fn publish(self, count: usize) -> Result<Position, Refusal> {
        debug_assert!(count <= self.len);
        let this = ManuallyDrop::new(self);
        if this.ring.release(this.end, this.side, this.hold, count) {
            Ok(this.start.after(count))
        } else {
            Err(Refusal::Closed)
        }
    }

    /// Tells `try_` calls that the end may be held for long.
    pub(super) fn claim(&self) {
        self.end.claim();
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.ring.release(self.end, self.side, self.hold, 0);
    }
}
