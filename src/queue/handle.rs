//! A counted reference to one end of a queue, and the path that every call takes from it: lock, move
//! the items, publish. [`Handle::transfer`] is a whole push or pop.
//!
//! Invariant: an end that is locked here is released before the call returns, or by its guard.

use super::reservation::Reservation;
use super::shared::Shared;
use crate::ring::{Claim, Cursor, Demand, Flags, Hold, Holder, Run, Side, Slots, pace};
use crate::sync::{Call, Scope, TUNED, WaitLimit, each_poll_a_call, summarize};
use crate::wait::{Observer, Turn, WaitOptions, yield_now};
use crate::{Mask, Refusal};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub(crate) struct Handle<T> {
    shared: Arc<Shared<T>>,
    side: Side,
    pub(crate) spin: Option<Duration>,
    #[cfg(feature = "stream")]
    subscriber: crate::wait::Subscriber,
}

impl<T> Handle<T> {
    /// The first handle of each end.
    pub(super) fn pair(shared: Shared<T>) -> [Self; 2] {
        let shared = Arc::new(shared);
        Side::BOTH.map(|side| Self::new(&shared, side, None))
    }

    fn new(shared: &Arc<Shared<T>>, side: Side, spin: Option<Duration>) -> Self {
        Self {
            shared: Arc::clone(shared),
            side,
            spin,
            #[cfg(feature = "stream")]
            subscriber: Default::default(),
        }
    }

    /// The demand of a slice of `len` items.
    #[inline]
    pub(crate) fn up_to(&self, side: Side, len: usize) -> Demand {
        Demand { side, least: 1, most: len.min(self.core.ring.capacity()) }
    }

    /// The demand of a wave.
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

    pub(super) fn options(&self, limit: WaitLimit) -> WaitOptions {
        WaitOptions { limit, spin: self.spin }
    }

    /// Locks an end, has `mover` move items through the slots, and publishes them all. If the call
    /// has to wait, another thread may do that for it, so `mover` must only copy bytes. A call for
    /// nothing succeeds at once.
    #[inline(always)]
    pub(crate) fn transfer(
        &self,
        demand: Demand,
        limit: WaitLimit,
        mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        if demand.most == 0 {
            return Ok(Run::default());
        }
        let _call = Call::begin("transfer");
        self.refuse_quickly(demand, limit)?;
        if let Some(hold) =
            self.attempt_quickly(demand, Holder::copying::<T>(demand.most), Flags::NONE)
        {
            return self.complete(hold, mover);
        }
        // Taken apart, so that the usual path need not keep it in memory.
        let Demand { side, least, most } = demand;
        self.transfer_slowly(side, least, most, limit, mover)
    }

    #[cold]
    #[inline(never)]
    fn transfer_slowly(
        &self,
        side: Side,
        least: usize,
        most: usize,
        limit: WaitLimit,
        mut mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        let demand = Demand { side, least, most };
        let claim = Claim::new(self.core.holder()?, Flags::NONE);
        let served = &mut |run| mover(&self.slots, run);
        match self.core.take_turn(demand, claim, self.options(limit), Some(served))? {
            Turn::Served(run) => Ok(run),
            Turn::Holding(hold) => self.complete(hold, mover),
        }
    }

    /// [`transfer`](Self::transfer), as a future.
    #[inline]
    pub(crate) async fn transfer_async(
        &self,
        demand: Demand,
        mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        if demand.most == 0 {
            return Ok(Run::default());
        } else if let Some(hold) = self.lock_at_once(demand) {
            return self.complete(hold, mover);
        }
        let holder = Holder::copying::<T>(demand.most);
        let transfer =
            async { self.complete(self.lock_async(demand, holder, Flags::NONE).await?, mover) };
        each_poll_a_call(transfer).await
    }

    /// What a future tries first, before it has built any state: the usual case of `transfer`.
    #[inline(always)]
    pub(super) fn lock_at_once(&self, demand: Demand) -> Option<Hold> {
        if !TUNED || !self.core.gate(demand.side).streak.goes_on() {
            return None;
        }
        self.attempt_quickly(demand, Holder::copying::<T>(demand.most), Flags::NONE)
    }

    /// The second half of a transfer, whose end is locked.
    #[inline(always)]
    pub(super) fn complete(
        &self,
        hold: Hold,
        mut mover: impl FnMut(&Slots<T>, Run),
    ) -> Result<Run, Refusal> {
        mover(&self.slots, hold.run);
        self.core.release(hold.side, hold.state, hold.run.len).map(|()| hold.run)
    }

    /// Locks an end, for a caller that uses the slots itself, and soon.
    #[inline]
    pub(crate) fn reserve(
        &self,
        demand: Demand,
        limit: WaitLimit,
    ) -> Result<Reservation<'_>, Refusal> {
        self.lock(demand, limit, Flags::NONE)
    }

    /// Like [`reserve`](Self::reserve), for a guard that user code may hold for long.
    #[inline(always)]
    pub(crate) fn claim(
        &self,
        demand: Demand,
        limit: WaitLimit,
    ) -> Result<Reservation<'_>, Refusal> {
        self.lock(demand, limit, Flags::CLAIMED)
    }

    /// [`claim`](Self::claim), as a future.
    #[inline]
    pub(crate) async fn claim_async(&self, demand: Demand) -> Result<Reservation<'_>, Refusal> {
        let hold =
            each_poll_a_call(self.lock_async(demand, Holder::THREAD, Flags::CLAIMED)).await?;
        Ok(Reservation::new(&self.core, hold))
    }

    #[inline(always)]
    fn lock(
        &self,
        demand: Demand,
        limit: WaitLimit,
        flags: Flags,
    ) -> Result<Reservation<'_>, Refusal> {
        let _call = Call::begin("lock");
        self.refuse_quickly(demand, limit)?;
        let Hold { state, run: Run { start, slot, len }, .. } =
            match self.attempt_quickly(demand, Holder::THREAD, flags) {
                Some(hold) => hold,
                None => {
                    // Taken apart, as in `transfer`.
                    let Demand { side, least, most } = demand;
                    self.lock_slowly(Demand { side, least, most }, flags, limit)?
                }
            };
        // Put together again, so that the side is a constant and the rest stays in registers.
        Ok(Reservation::new(
            &self.core,
            Hold { side: demand.side, state, run: Run { start, slot, len } },
        ))
    }

    #[cold]
    #[inline(never)]
    fn lock_slowly(&self, demand: Demand, flags: Flags, limit: WaitLimit) -> Result<Hold, Refusal> {
        let claim = Claim::new(self.core.holder()?, flags);
        Ok(self.core.take_turn(demand, claim, self.options(limit), None)?.into_hold())
    }

    /// Locks an end as a future. Between threads, it does so in the name of `thread`.
    #[inline]
    pub(super) async fn lock_async(
        &self,
        demand: Demand,
        thread: Holder,
        flags: Flags,
    ) -> Result<Hold, Refusal> {
        if self.core.must_yield(demand) {
            yield_now().await;
        }
        match self.poll_newcomer(demand, thread, flags, self.spin) {
            Some(hold) => Ok(hold),
            None => self.core.await_turn(demand, flags).await,
        }
    }

    /// Locks the next item for a `Stream`, with `flags`.
    #[cfg(feature = "stream")]
    pub(crate) fn poll_next(
        &mut self,
        flags: Flags,
        waker: &std::task::Waker,
    ) -> std::task::Poll<Result<Hold, Refusal>> {
        let Self { shared, spin, subscriber, .. } = self;
        let newcomer = |demand| shared.poll_newcomer(demand, Holder::THREAD, flags, *spin);
        subscriber.poll(&shared.core, flags, waker, newcomer)
    }

    /// Answers a `try_` call that plainly finds too little, which is what a poller mostly does.
    #[inline(always)]
    fn refuse_quickly(&self, demand: Demand, limit: WaitLimit) -> Result<(), Refusal> {
        let is_refused = limit == WaitLimit::Try
            && self.core.ring.is_short(demand)
            && self.core.seat().is_none_or(|seat| seat.recovery.is_shortage_plain());
        if is_refused { Err(demand.shortage()) } else { Ok(()) }
    }
}

impl<T> Shared<T> {
    /// Locks the end if nobody else is there, and there are enough slots.
    #[inline(always)]
    fn attempt_quickly(&self, demand: Demand, thread: Holder, flags: Flags) -> Option<Hold> {
        let scope = Scope::enter();
        let locked = match self.core.admit(demand.side, thread) {
            Some(holder) => self.core.ring.attempt_quickly(demand, Claim::new(holder, flags)),
            None => None,
        };
        scope.leave(&locked);
        let (hold, spare) = locked?;
        // SAFETY: the end is locked, with these slots available.
        unsafe { pace::fetch_ahead(&self.slots, demand, hold.run, spare) };
        Some(hold)
    }

    /// All that a task tries before it takes a ticket.
    #[inline(always)]
    fn poll_newcomer(
        &self,
        demand: Demand,
        thread: Holder,
        flags: Flags,
        spin: Option<Duration>,
    ) -> Option<Hold> {
        let claim = || self.core.holder().ok().map(|holder| Claim::new(holder, flags));
        summarize(|| {
            self.attempt_quickly(demand, thread, flags)
                .or_else(|| self.core.poll_turn(demand, claim()?, spin))
        })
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
        Self::new(&self.shared, self.side, self.spin)
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        self.remove_handle(self.side);
    }
}
