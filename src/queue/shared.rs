//! What the handles of a queue share, and how it ends when they are dropped.

use super::end::{End, Side};
use super::guard::Guard;
use super::ring::{Demand, Ring};
use super::slots::Slots;
use super::{Consumer, Producer};
use crate::memory::Allocation;
use crate::sync::{Arc, AtomicU64};
use crate::{CapacityError, Mask, Refusal};
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

pub(crate) struct Shared<T> {
    pub(super) ring: Ring,
    pub(super) slots: Slots<T>,
    /// The number of handles at each end.
    handles: [AtomicU64; 2],
    /// Keeps the ends and the slots where they are.
    _storage: Box<dyn Any + Send + Sync>,
    /// Invariant in `T`, as anything that can be written through `&` must be.
    _items: PhantomData<fn(T) -> T>,
}

impl<T> Shared<T> {
    /// A queue in memory of its own.
    pub(super) fn allocate(
        capacity: usize,
        guard: Guard,
        ends: [End; 2],
    ) -> Result<Self, CapacityError> {
        Ring::check_capacity(capacity)?;
        let items = Allocation::array::<T>(capacity)?;
        let ends = std::sync::Arc::new(ends);
        // SAFETY: both blocks are new, and the queue keeps them.
        unsafe {
            let ring = Ring::new(NonNull::from(&*ends), capacity, guard);
            Ok(Self::new(ring, Slots::new(items.base().cast(), capacity), Box::new((ends, items))))
        }
    }

    /// # Safety
    /// `slots` is the ring's array. `storage` keeps that and the ring's ends alive. If other
    /// queues share them, `T` is plain data.
    pub(crate) unsafe fn new(
        ring: Ring,
        slots: Slots<T>,
        storage: Box<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            ring,
            slots,
            handles: [1, 1].map(AtomicU64::new),
            _storage: storage,
            _items: PhantomData,
        }
    }

    pub(crate) fn into_handles(self) -> (Producer<T>, Consumer<T>) {
        let shared = Arc::new(self);
        let producer = Handle { shared: Arc::clone(&shared), side: Side::Producer };
        (Producer(producer), Consumer(Handle { shared, side: Side::Consumer }))
    }

    /// The demand of a slice of `len` items, which is not empty.
    #[inline]
    pub(super) fn up_to(&self, len: usize) -> Demand {
        Demand { least: 1, most: len.min(self.ring.capacity()) }
    }

    /// The demand of a wave, which is not empty.
    #[inline]
    pub(super) fn whole(&self, mask: Mask) -> Result<Demand, Refusal> {
        mask.check_fits(self.ring.capacity())?;
        Ok(Demand { least: mask.count(), most: mask.count() })
    }

    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ring = &self.ring;
        f.debug_struct(name)
            .field("len", &ring.len())
            .field("capacity", &ring.capacity())
            .field("closed", &ring.is_closed())
            .finish()
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        if std::mem::needs_drop::<T>() {
            let (slot, len) = self.ring.remains();
            // SAFETY: the last handle is gone, and these slots hold the items nobody took.
            unsafe { drop_runs(self.slots.to_write(slot, len)) }
        }
    }
}

/// Drops every item once, also if one of them panics.
///
/// # Safety
/// The runs hold items, which nobody uses afterwards.
pub(super) unsafe fn drop_runs<T>(runs: [*mut [T]; 2]) {
    struct Run<T>(*mut [T]);

    impl<T> Drop for Run<T> {
        fn drop(&mut self) {
            // SAFETY: promised by the caller of `drop_runs`.
            unsafe { self.0.drop_in_place() }
        }
    }

    drop(runs.map(Run));
}

/// A counted reference to one end. The last of an end closes the queue.
pub(super) struct Handle<T> {
    shared: Arc<Shared<T>>,
    side: Side,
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
        self.handles[self.side as usize].fetch_add(1, Relaxed);
        Self { shared: Arc::clone(&self.shared), side: self.side }
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // AcqRel: pairs with the same decrement in the end's other handles, so that the close comes
        // after all that they did.
        if self.handles[self.side as usize].fetch_sub(1, AcqRel) == 1 {
            self.ring.desert(self.side);
        }
    }
}

/// The methods that both handles have.
macro_rules! common_methods {
    () => {
        /// Closes the queue for good, and wakes all who wait on it. Later pushes are refused.
        /// Consumers still get every item that was accepted.
        pub fn close(&self) {
            self.0.ring.close();
        }

        /// Whether the queue is closed. It may still hold items.
        #[must_use]
        pub fn is_closed(&self) -> bool {
            self.0.ring.is_closed()
        }

        /// The number of items in the queue. While others use it, this may count some that were
        /// popped during the call.
        #[must_use]
        pub fn len(&self) -> usize {
            self.0.ring.len()
        }

        /// Whether [`len`](Self::len) is zero.
        #[must_use]
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The number of items that the queue holds when it is full.
        #[must_use]
        pub fn capacity(&self) -> usize {
            self.0.ring.capacity()
        }

        /// The queue's depth, and how often its ends had to wait.
        #[must_use]
        pub fn stats(&self) -> Stats {
            self.0.ring.stats()
        }
    };
}
pub(super) use common_methods;
