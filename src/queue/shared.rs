//! What the handles of a queue share, and how it ends when they are dropped.

use super::core::{Core, Waiting};
use super::processes::{Notifiers, Processes, Sharing};
use super::ring::{End, Ring, Side, Slots, drop_runs};
use super::storage::Storage;
use super::threads::{Order, Threads};
use crate::CapacityError;
use crate::lock::{Flags, Scope, State};
use crate::memory::Allocation;
use crate::sync::{AtomicU64, Wait};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// How a guard gives its user the slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    InPlace,
    /// Through a private copy, since another process could change them under a reference.
    Copy,
}

pub(crate) struct Shared<T> {
    pub(super) core: Core,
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
            let ring = Ring::new(NonNull::from(&*ends), capacity);
            (ring, Slots::new(items.base().cast(), capacity))
        };
        let storage = array.unwrap_or_else(|| Storage::new((), items.base(), size_of::<T>()));
        let waiting = Waiting::Threads(Arc::new(Threads::new(orders)));
        let core = Core::new(ring, waiting, storage.and((ends, items)));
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
        let processes = Arc::new(Processes::new(&ring, sharing));
        let notifiers = Arc::new(Notifiers::new(&ring, &processes));
        Self::new(Core::new(ring, Waiting::Processes(processes, notifiers), storage), slots, access)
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
        if !is_last || self.core.scope() == Scope::Processes || crate::sync::has_failed() {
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
        match &self.core.waiting {
            Waiting::Threads(_) => self.core.ring.word(side).load().has(Flags::DESERTED),
            Waiting::Processes(processes, _) => processes.recovery.peers.is_deserted(side),
        }
    }

    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("len", &self.core.len())
            .field("capacity", &self.core.ring.capacity())
            .field("closed", &self.is_closed())
            .finish()
    }
}
