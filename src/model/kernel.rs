//! A ring that modelled processes share, and the kernel's word on which of them are dead.
//!
//! Invariant: a process that has been reported dead makes no further call.

use crate::error::CapacityError;
use crate::memory::Allocation;
use crate::peers::{Bitset, Peers, Sharing};
use crate::queue::{self, Access, Ends};
use crate::ring::Holder;
use crate::ring::{End, Ring, Side, Slots, Storage};
use crate::sync::loom::futex;
use crate::sync::{Alarm, AtomicU64, Mutex, lock};
use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) struct Kernel<T> {
    ends: [End; 2],
    slots: Slots<T>,
    capacity: usize,
    /// A bit for each dead seat.
    dead: AtomicU64,
    /// For each side, a bit for each seat that has joined it.
    joined: [std::sync::atomic::AtomicU64; 2],
    /// Held while a dead process's seat is occupied.
    evicting: Mutex<()>,
    _memory: (Allocation, Box<dyn Any + Send + Sync>),
}

/// What a process has chosen for its handles.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) fails_when_deserted: bool,
    pub(crate) waves_hold_end: bool,
    pub(crate) access: Access,
}

impl Options {
    pub(crate) const QUEUE: Self =
        Self { fails_when_deserted: false, waves_hold_end: true, access: Access::Copy };
}

impl<T: bytemuck::Pod + Send> Kernel<T> {
    /// An empty ring, which owns `kept`.
    pub(crate) fn new(
        capacity: usize,
        kept: impl Any + Send + Sync,
    ) -> Result<Arc<Self>, CapacityError> {
        Ring::check_capacity(capacity)?;
        let items = Allocation::array::<T>(capacity)?;
        // SAFETY: the block is new, and kept beside the slots.
        let slots = unsafe { Slots::new(items.base().cast(), capacity) };
        let (ends, dead, joined, evicting) = Default::default();
        let _memory = (items, Box::new(kept) as _);
        Ok(Arc::new(Self { ends, slots, capacity, dead, joined, evicting, _memory }))
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The handles of a process in a seat that none has had, which dies when they are dropped. `None`
    /// if there have been 63.
    pub(crate) fn join(self: &Arc<Self>, side: Side, options: Options) -> Option<Ends<T>> {
        let taken = self.joined.iter().fold(1, |taken, side| taken | side.load(Relaxed));
        let bit = 1u64.checked_shl(taken.trailing_ones())?;
        self.joined[side as usize].fetch_or(bit, Relaxed);
        Some(self.attach(Holder(bit.ilog2() as u16), options, true))
    }

    pub(crate) fn attach(
        self: &Arc<Self>,
        holder: Holder,
        options: Options,
        dies_on_drop: bool,
    ) -> Ends<T> {
        let Options { fails_when_deserted, waves_hold_end, access } = options;
        let peers =
            Box::new(Seat { kernel: Arc::clone(self), holder, fails_when_deserted, dies_on_drop });
        let sharing = Sharing { peers, threads: Arc::default(), waves_hold_end };
        let storage = Storage::new(Arc::clone(self), NonNull::dangling(), 0);
        // SAFETY: the clone keeps the ends and the slots, and `T` is plain data.
        unsafe {
            let ring =
                Ring::new(NonNull::from(&self.ends), self.capacity, crate::ring::Scope::Processes);
            queue::attach(ring, self.slots.clone(), sharing, access, storage)
        }
    }
}

impl<T> Kernel<T> {
    pub(crate) fn kill(&self, holder: Holder) {
        // Release: pairs with the loads in `Seat`, as a real death does through the kernel.
        self.dead.fetch_or(1 << holder.0, Release);
    }
}

struct Seat<T> {
    kernel: Arc<Kernel<T>>,
    holder: Holder,
    fails_when_deserted: bool,
    dies_on_drop: bool,
}

impl<T: Send> Peers for Seat<T> {
    fn seat(&self, clear: &mut dyn FnMut(Holder)) -> Option<Holder> {
        clear(self.holder);
        Some(self.holder)
    }

    fn if_dead(&self, holder: Holder, evict: &mut dyn FnMut()) {
        // Acquire: pairs with the update in `kill`.
        if self.kernel.dead.load(Acquire) >> holder.0 & 1 == 1 {
            let _seat = lock(&self.kernel.evicting);
            evict();
        }
    }

    fn is_deserted(&self, side: Side) -> bool {
        // Acquire: pairs with the update in `kill`.
        let dead = self.kernel.dead.load(Acquire);
        let joined = self.kernel.joined[side as usize].load(Relaxed);
        joined != 0 && joined & !dead == 0
    }

    fn fails_when_deserted(&self) -> bool {
        self.fails_when_deserted
    }

    fn sleep(&self, word: &AtomicU64, seen: u32, bitset: Bitset, alarm: Alarm) {
        futex::wait(word, seen, bitset.0.get(), alarm, &self.kernel.dead);
    }

    fn wake(&self, word: &AtomicU64, bitset: Bitset, count: u32) {
        futex::wake(word, bitset.0.get(), count);
    }
}

impl<T> Drop for Seat<T> {
    fn drop(&mut self) {
        if self.dies_on_drop && !crate::sync::has_failed() {
            self.kernel.kill(self.holder);
        }
    }
}
