//! A counted reference to one end of a queue, and the path that every call takes from it: lock, move
//! the items, publish. [`Handle::transfer`] is a whole push or pop.
//!
//! Invariant: an end that is locked here is released before the call returns, or by its guard.

use super::observer::Observer;
use super::pace;
use super::reservation::Reservation;
use super::ring::{Demand, Hold, Miss, Run, Side, Slots};
use super::shared::Shared;
use super::threads::Turn;
use super::wait::WaitOptions;
use crate::lock::{Cursor, Flags, Holder};
use crate::sync::WaitLimit;
use crate::{Mask, Refusal};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

/// The largest item that is moved under a brief hold. Others poll for the end of one.
const BRIEF_BYTES: usize = 256;

pub(crate) struct Handle<T> {
    shared: Arc<Shared<T>>,
    side: Side,
    pub(super) spin: Option<Duration>,
    /// Made when the handle is first polled as a stream.
    observer: Option<Box<Observer>>,
}

impl<T> Handle<T> {
    /// The first handle of each end.
    pub(super) fn pair(shared: Shared<T>) -> [Self; 2] {
        let shared = Arc::new(shared);
        Side::BOTH.map(|side| Self {
            shared: Arc::clone(&shared),
            side,
            spin: None,
            observer: None,
        })
    }

    /// The demand of a slice of `len` items, which is not empty.
    #[inline]
    pub(crate) fn up_to(&self, side: Side, len: usize) -> Demand {
        Demand { side, least: 1, most: len.min(self.core.ring.capacity()) }
    }

    /// The demand of a wave, which is not empty.
    #[inline]
    pub(crate) fn whole(&self, side: Side, mask: Mask) -> Result<Demand, Refusal> {
        mask.check_fits(self.core.ring.capacity())?;
        Ok(Demand::exactly(side, mask.count()))
    }

    /// How many slots are known to be available after `run`, for the holder of the end at `side`.
    #[inline(always)]
    pub(crate) fn spare(&self, side: Side, run: Run) -> usize {
        self.core.ring.known(side, Cursor(run.last_position().get()))
    }

    pub(crate) fn observer(&self) -> Observer {
        Observer::new(&self.core, self.side)
    }

    #[cfg(feature = "stream")]
    pub(super) fn own_observer(&mut self) -> &Observer {
        self.observer.get_or_insert_with(|| Box::new(Observer::new(&self.shared.core, self.side)))
    }

    pub(super) fn options(&self, limit: WaitLimit) -> WaitOptions {
        WaitOptions { limit, spin: self.spin }
    }

    /// Locks an end, has `mover` move items through the slots, and publishes them all. If the call
    /// has to wait, another thread may do that for it, so `mover` must only copy bytes.
    #[inline(always)]
    pub(crate) fn transfer(
        &self,
        demand: Demand,
        limit: WaitLimit,
        mut mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        let Shared { core, slots, .. } = &*self.shared;
        let is_brief = demand.most == 1
            && size_of::<T>() <= BRIEF_BYTES
            && core.allows_brief[demand.side as usize];
        let holder = if is_brief { Holder::BRIEF } else { core.holder()? };
        let hold = match self.attempt_quickly(demand, holder, Flags::NONE) {
            Ok(hold) => hold,
            Err(miss) => {
                core.refuse_quickly(demand, limit)?;
                // Taken apart, so that the usual path need not keep it in memory.
                let Demand { side, least, most } = demand;
                return self.transfer_slowly(side, least, most, miss, limit, mover);
            }
        };
        mover(slots, hold.run);
        if is_brief {
            core.ring.word(demand.side).release_briefly(hold.state);
        } else {
            core.publish(hold, hold.run.len)?;
        }
        Ok(hold.run)
    }

    #[inline(always)]
    fn attempt_quickly(&self, demand: Demand, holder: Holder, flags: Flags) -> Result<Hold, Miss> {
        let Shared { core, slots, .. } = &*self.shared;
        let (hold, spare) = core.ring.attempt_quickly(demand, holder, flags)?;
        // SAFETY: the end is locked, with these slots available.
        unsafe { pace::fetch_ahead(slots, demand, hold.run, spare) };
        Ok(hold)
    }

    #[cold]
    #[inline(never)]
    fn transfer_slowly(
        &self,
        side: Side,
        least: usize,
        most: usize,
        miss: Miss,
        limit: WaitLimit,
        mut mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        let (demand, mut mover) = (Demand { side, least, most }, |run| mover(&self.slots, run));
        match self.core.take_turn(demand, miss, self.options(limit), Some(&mut mover))? {
            Turn::Served(run) => Ok(run),
            Turn::Holding(hold) => {
                mover(hold.run);
                self.core.publish(hold, hold.run.len).map(|()| hold.run)
            }
        }
    }

    /// Locks an end, for a caller that uses the slots itself.
    #[inline]
    pub(crate) fn reserve(
        &self,
        demand: Demand,
        limit: WaitLimit,
    ) -> Result<Reservation<'_>, Refusal> {
        Ok(Reservation::new(&self.core, self.lock(demand, limit, Flags::NONE)?))
    }

    /// Like [`reserve`](Self::reserve), for a guard that user code may hold for long.
    #[inline(always)]
    pub(crate) fn claim(
        &self,
        demand: Demand,
        limit: WaitLimit,
    ) -> Result<Reservation<'_>, Refusal> {
        Ok(Reservation::claiming(&self.core, self.lock(demand, limit, Flags::CLAIMED)?))
    }

    /// Locks an end. If it is idle, `flags` are set in the same step.
    #[inline(always)]
    fn lock(&self, demand: Demand, limit: WaitLimit, flags: Flags) -> Result<Hold, Refusal> {
        let hold = match self.attempt_quickly(demand, self.core.holder()?, flags) {
            Ok(hold) => hold,
            Err(miss) => {
                self.core.refuse_quickly(demand, limit)?;
                // Taken apart, as in `transfer`.
                let Demand { side, least, most } = demand;
                self.lock_slowly(Demand { side, least, most }, miss, limit)?
            }
        };
        // Put together again, so that the side is a constant and the rest stays in registers.
        let Hold { state, run: Run { start, slot, len }, .. } = hold;
        Ok(Hold { side: demand.side, state, run: Run { start, slot, len } })
    }

    #[cold]
    #[inline(never)]
    fn lock_slowly(&self, demand: Demand, miss: Miss, limit: WaitLimit) -> Result<Hold, Refusal> {
        Ok(self.core.take_turn(demand, miss, self.options(limit), None)?.into_hold())
    }
}

impl<T> Deref for Handle<T> {
    type Target = Shared<T>;

    #[inline]
    fn deref(&self) -> &Shared<T> {
        &self.shared
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        self.add_handle(self.side);
        Self { shared: Arc::clone(&self.shared), observer: None, ..*self }
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        self.observer = None;
        self.remove_handle(self.side);
    }
}
