//! What the handles of a queue share, and how it ends when they are dropped.

use crate::CapacityError;
use crate::memory::Allocation;
use crate::peers::Sharing;
use crate::ring::{End, Flags, Ring, Scope, Side, Slots, State, Storage, drop_runs};
use crate::sync::{AtomicU64, Wait};
use crate::wait::{Core, Lines, Order, Waiting};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// How a guard gives its user the slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    InPlace,
    /// In place, and without wiping what earlier messages have left there.
    #[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
    Trusted,
    /// Through a private copy, since another process could change them under a reference.
    Copy,
}

pub(crate) struct Shared<T> {
    pub(crate) core: Core,
    pub(crate) slots: Slots<T>,
    pub(crate) access: Access,
    /// The number of handles at each end.
    handles: [AtomicU64; 2],
    /// Invariant in `T`, as anything that can be written through `&` must be.
    _items: PhantomData<fn(T) -> T>,
}

impl<T> Shared<T> {
    /// A queue between threads, in memory of its own. A caller whose items are not in the
    /// slots passes the `array` that it uses instead.
    pub(super) fn allocate(
        capacity: usize,
        orders: [Order; 2],
        ends: [End; 2],
        array: Option<Storage>,
    ) -> Result<Self, CapacityError> {
        Ring::check_capacity(capacity)?;
        let (items, ends) = (Allocation::array::<T>(capacity)?, Arc::new(ends));
        // SAFETY: both blocks are new, and the queue keeps them.
        let (ring, slots) = unsafe {
            let ring = Ring::new(NonNull::from(&*ends), capacity, Scope::Threads);
            (ring, Slots::new(items.base().cast(), capacity))
        };
        let storage = array.unwrap_or_else(|| Storage::new((), items.base(), size_of::<T>()));
        let waiting = Waiting::Threads(Arc::new(Lines::new(orders)));
        let core = Core { ring, waiting, storage: storage.and((ends, items)) };
        Ok(Self::new(core, slots, Access::InPlace))
    }

    /// One seat's view of a queue between processes.
    pub(super) fn attach(
        ring: Ring,
        slots: Slots<T>,
        sharing: Sharing,
        access: Access,
        storage: Storage,
    ) -> Self {
        Self::new(Core { waiting: sharing.join(&ring), ring, storage }, slots, access)
    }

    fn new(core: Core, slots: Slots<T>, access: Access) -> Self {
        let handles = [1, 1].map(AtomicU64::new);
        Self { core, slots, access, handles, _items: PhantomData }
    }

    pub(super) fn add_handle(&self, side: Side) {
        self.handles[side as usize].fetch_add(1, Relaxed);
    }

    /// Between threads, the last handle of an end closes the queue, and the last consumer drops the
    /// items that nobody took. Processes come and go freely.
    pub(super) fn remove_handle(&self, side: Side) {
        // AcqRel: pairs with the same decrement in the end's other handles, so that the close comes
        // after all that they did.
        let is_last = self.handles[side as usize].fetch_sub(1, AcqRel) == 1;
        if !is_last || self.core.seat().is_some() || crate::sync::has_failed() {
            return;
        }
        self.core.close(Some(side));
        if side == Side::Consumer && std::mem::needs_drop::<T>() {
            self.wait_for_force_push();
            let (slot, len) = self.core.ring.remains();
            // SAFETY: these slots hold items, which no consumer is left to take, and the ring is
            // closed to producers.
            unsafe { drop_runs(self.slots.to_write(slot, len)) }
        }
    }

    /// Lets a `force_push` that locked the consumers' end before it was closed take its item. A holder
    /// that has claimed the end is a forgotten batch instead, and never lets go.
    fn wait_for_force_push(&self) {
        let is_held = |state: State| state.holder().is_some() && !state.has(Flags::CLAIMED);
        let mut wait = Wait::for_calls_in_progress();
        while is_held(self.core.ring.word(Side::Consumer).load()) {
            wait.pause();
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.core.ring.word(Side::Producer).load().has(Flags::CLOSED)
    }

    pub(super) fn is_deserted(&self, side: Side) -> bool {
        match self.core.seat() {
            None => self.core.ring.word(side).load().has(Flags::DESERTED),
            Some(seat) => seat.recovery.peers.is_deserted(side),
        }
    }

    /// A handle's `Debug`. A slot counts as `unit` towards its length and its capacity.
    pub(crate) fn describe(
        &self,
        name: &str,
        unit: usize,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        let core = &self.core;
        let kind = match (core.seat(), core.gate(Side::Consumer).order) {
            (Some(_), _) => "segment",
            (None, Order::Barging) => "bounded",
            (None, Order::Ticketed) => "ticketed",
        };
        f.debug_struct(name)
            .field("kind", &format_args!("{kind}"))
            .field("len", &(core.ring.len() * unit))
            .field("capacity", &(core.ring.capacity() * unit))
            .field("closed", &self.is_closed())
            .field("waiting_producers", &core.waiters(Side::Producer))
            .field("waiting_consumers", &core.waiters(Side::Consumer))
            .finish()
    }
}
