//! The cursor ring's protocol: look, lock, release. Nothing here waits, and it deals in slot numbers
//! only.
//!
//! Invariant: the producers' cursor is ahead of the consumers' by 0 to `capacity`, and the slots
//! between them hold items. The holder of an end has the slots of its [`Hold`] to itself.

mod deadlock;
mod end;
pub(crate) mod pace;
mod position;
mod slots;
mod step;
mod storage;
mod word;

pub(crate) use deadlock::Announcement;
pub(crate) use end::{End, Side};
pub use position::Position;
pub(crate) use slots::{Slots, drop_runs};
pub(crate) use step::{Demand, Hold, Obstacle, Offer, Released, Run};
pub(crate) use storage::Storage;
pub(crate) use word::{Claim, Cursor, Flags, Holder, Scope, State, Word};

use crate::{CapacityError, Refusal};
use std::ptr::NonNull;

#[derive(Clone)]
pub(crate) struct Ring {
    ends: NonNull<[End; 2]>,
    capacity: usize,
    scope: Scope,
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
    /// `ends` outlives the ring, and every ring over it has this capacity and scope.
    pub(crate) unsafe fn new(ends: NonNull<[End; 2]>, capacity: usize, scope: Scope) -> Self {
        Self { ends, capacity, scope }
    }

    #[inline]
    pub(crate) fn end(&self, side: Side) -> &End {
        // SAFETY: promised to `new`.
        unsafe { &self.ends.as_ref()[side as usize] }
    }

    #[inline]
    pub(crate) fn word(&self, side: Side) -> Word<'_> {
        Word { atomic: &self.end(side).word, scope: self.scope }
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Room for a producer, or items for a consumer. More than `capacity` means that the two
    /// cursors do not belong together.
    #[inline]
    pub(crate) fn available(&self, side: Side, own: Cursor, opposite: Cursor) -> u64 {
        match side {
            Side::Producer => (self.capacity as u64).wrapping_sub(own.since(opposite)),
            Side::Consumer => opposite.since(own),
        }
    }

    /// What is available by the end's own note of the opposite cursor, if that is all that `demand`
    /// could use.
    #[inline(always)]
    pub(crate) fn known_offer(&self, demand: Demand, own: State) -> Option<Offer> {
        let opposite = Cursor(self.end(demand.side).cached_opposite.peek());
        let available = self.available(demand.side, own.cursor(), opposite);
        let is_enough = (demand.most as u64..=self.capacity as u64).contains(&available);
        is_enough.then_some(Offer { own, opposite, available: available as usize })
    }

    /// The usual case of [`attempt`](Self::attempt): the end is idle, and there is enough for the call.
    /// Also returns how many more slots are known to follow.
    #[inline(always)]
    pub(crate) fn attempt_quickly(&self, demand: Demand, claim: Claim) -> Option<(Hold, usize)> {
        let (side, end) = (demand.side, self.end(demand.side));
        let (own, lap) = (self.word(side).peek(), end.lap_start.peek());
        let slot = own.cursor().since(Cursor(lap));
        if !own.is_idle() || slot >= self.capacity as u64 {
            return None;
        }
        let (state, len, spare) = match self.known_offer(demand, own) {
            Some(offer) => {
                (self.word(side).lock_idle(own, claim)?, demand.most, offer.available - demand.most)
            }
            None => {
                let opposite = self.word(side.opposite()).load().cursor();
                let available = self.available(side, own.cursor(), opposite);
                let is_enough = (demand.least as u64..=self.capacity as u64).contains(&available);
                if !is_enough || pace::is_slip_due(self, side, available) {
                    return None;
                }
                let state = self.word(side).lock_idle(own, claim)?;
                end.cached_opposite.set(opposite.0);
                (state, demand.most.min(available as usize), 0)
            }
        };
        let run = Run { start: Position(lap.wrapping_add(slot)), slot: slot as usize, len };
        Some((Hold { side, state, run }, spare))
    }

    /// Locks the call's end if it can go ahead now. A consumer gets fewer than `demand.least` only if
    /// they are a closed ring's last.
    #[inline(always)]
    pub(crate) fn attempt(&self, demand: Demand, claim: Claim) -> Result<Hold, Obstacle> {
        let offer = self.look(demand)?;
        let own = self.word(demand.side).lock(offer.own, claim).ok_or(Obstacle::Held(offer.own))?;
        Ok(self.take(demand, Offer { own, ..offer }))
    }

    /// Judges a call without the lock. `Short` is reliable, because the opposite end is read after the
    /// call's own. An offer holds only if the end is then locked with its cursor unmoved.
    #[inline(always)]
    pub(crate) fn look(&self, demand: Demand) -> Result<Offer, Obstacle> {
        let (side, own) = (demand.side, self.word(demand.side).load());
        if side == Side::Producer && own.has(Flags::CLOSED) {
            return Err(Obstacle::Refused(Refusal::Closed));
        } else if let Some(offer) = self.known_offer(demand, own) {
            return Ok(offer);
        }
        let available = |theirs: State| self.available(side, own.cursor(), theirs.cursor());
        let is_enough = |theirs| available(theirs) >= demand.least as u64;
        let theirs = self.word(side.opposite()).load_unless(is_enough);
        let (available, is_closed) = (available(theirs), theirs.has(Flags::CLOSED));
        if available > self.capacity as u64 {
            let has_moved = !self.word(side).load().is_unmoved_since(own);
            Err(if has_moved { Obstacle::Held(own) } else { Obstacle::Refused(Refusal::Damaged) })
        } else if is_closed && (side == Side::Producer || available == 0) {
            Err(Obstacle::Refused(Refusal::Closed))
        } else if is_closed || available >= demand.least as u64 {
            Ok(Offer { own, opposite: theirs.cursor(), available: available as usize })
        } else {
            Err(Obstacle::Short(theirs))
        }
    }

    /// Like [`look`](Self::look), but an end that is held is an obstacle too.
    #[inline(always)]
    pub(crate) fn look_if_free(&self, demand: Demand) -> Result<Offer, Obstacle> {
        let offer = self.look(demand)?;
        if offer.own.is_free(false) { Ok(offer) } else { Err(Obstacle::Held(offer.own)) }
    }

    #[inline(always)]
    pub(crate) fn is_short(&self, demand: Demand) -> bool {
        crate::sync::summarize(|| matches!(self.look(demand), Err(Obstacle::Short(_))))
    }

    /// Takes up `offer`, for the holder of the end, and brings the end's notes up to date.
    #[inline(always)]
    pub(crate) fn take(&self, demand: Demand, offer: Offer) -> Hold {
        let (end, capacity) = (self.end(demand.side), self.capacity as u64);
        end.cached_opposite.set(offer.opposite.0);
        let mut lap = end.lap_start.get();
        let mut slot = offer.own.cursor().since(Cursor(lap));
        if slot >= capacity {
            lap = lap.wrapping_add(slot - slot % capacity);
            slot %= capacity;
            end.lap_start.set(lap);
        }
        let (start, len) = (Position(lap.wrapping_add(slot)), offer.available.min(demand.most));
        Hold { side: demand.side, state: offer.own, run: Run { start, slot: slot as usize, len } }
    }

    /// The slots from `own` on that the note of the end at `side` shows as available, for its holder.
    #[inline(always)]
    pub(crate) fn known(&self, side: Side, own: Cursor) -> usize {
        let known = self.available(side, own, Cursor(self.end(side).cached_opposite.get()));
        if known <= self.capacity as u64 { known as usize } else { 0 }
    }

    /// All that is known to be available to `hold`, which may be more than it asked for.
    #[inline]
    pub(crate) fn widened(&self, hold: Hold) -> Hold {
        let len = self.known(hold.side, hold.state.cursor()).max(hold.run.len);
        Hold { run: Run { len, ..hold.run }, ..hold }
    }

    /// Hands the first `count` slots to the other end, and unlocks. The caller wakes whoever waits.
    #[inline(always)]
    pub(crate) fn release(&self, side: Side, held: State, count: usize) -> Released {
        let unless = Flags::CLOSED.when(side == Side::Producer);
        let old = self.word(side).release(held, count, unless);
        let is_accepted = !old.has(unless);
        Released {
            old,
            is_accepted,
            has_watchers: old.has(Flags::WATCHED) && is_accepted && count > 0,
        }
    }

    /// `Ok` if the consumers have released the item at `position`.
    pub(crate) fn check_handled(&self, position: Position) -> Result<(), Obstacle> {
        let is_handled = |state| !self.end(Side::Consumer).position(state).precedes(position);
        let state = self.word(Side::Consumer).load_unless(is_handled);
        if is_handled(state) {
            Ok(())
        } else if state.has(Flags::DESERTED) {
            Err(Obstacle::Refused(Refusal::Deserted))
        } else {
            Err(Obstacle::Short(state))
        }
    }

    /// The position of the last item pushed.
    pub(crate) fn last_position(&self) -> Position {
        self.end(Side::Producer).position(self.word(Side::Producer).load_unless(|_| false))
    }

    /// The number of items. The last consumer's drop takes all that were left.
    pub(crate) fn len(&self) -> usize {
        let [head, tail] =
            [Side::Consumer, Side::Producer].map(|side| self.word(side).load_unless(|_| false));
        let len = tail.cursor().since(head.cursor()).min(self.capacity as u64);
        if head.has(Flags::DESERTED) { 0 } else { len as usize }
    }

    /// The items that are left in a closed ring that has no consumer: the first slot, and how many.
    pub(crate) fn remains(&self) -> (usize, usize) {
        let [tail, head] = Side::BOTH.map(|side| self.word(side).load().cursor());
        let slot =
            head.since(Cursor(self.end(Side::Consumer).lap_start.get())) % self.capacity as u64;
        (slot as usize, tail.since(head) as usize)
    }
}
