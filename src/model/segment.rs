//! A segment whose processes are threads of the model.

use crate::lock::Holder;
use crate::memory::Allocation;
use crate::queue::{self, End, Peers, Ring, Shared, Side, Sleepers, Slots};
use crate::sync::loom::futex;
use crate::sync::{Alarm, AtomicU64};
use crate::{Consumer, Producer};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A queue of `u64` that modelled processes share, with their deaths in the model's hands.
#[derive(Clone)]
pub struct Segment(Arc<Memory>);

struct Memory {
    ends: [End; 2],
    slots: Slots<u64>,
    capacity: usize,
    /// The kernel's part: a bit for each dead process.
    dead: AtomicU64,
    /// Held while a dead process's seat is occupied.
    seats: loom::sync::Mutex<()>,
    _items: Allocation,
}

impl Segment {
    pub fn new(capacity: usize) -> Self {
        let items = Allocation::array::<u64>(capacity).expect("a small queue");
        // SAFETY: the block is new, and kept beside the slots.
        let slots = unsafe { Slots::new(items.base().cast(), capacity) };
        let (ends, dead, seats) = Default::default();
        Self(Arc::new(Memory { ends, slots, capacity, dead, seats, _items: items }))
    }

    /// The handles of the process in `seat`.
    pub fn attach(&self, seat: u16) -> (Producer<u64>, Consumer<u64>) {
        let (peers, storage) = (Box::new(self.clone()), Arc::new(self.clone()));
        // SAFETY: the clone keeps the ends and the slots, and `u64` is plain data.
        unsafe {
            let ring = Ring::new(NonNull::from(&self.0.ends), self.0.capacity, Holder(seat));
            queue::handles(Shared::attach(
                ring,
                self.0.slots.clone(),
                peers,
                Arc::default(),
                storage,
            ))
        }
    }

    /// The first half of a push: locks the end and writes the item. The process must die next.
    pub fn begin_push(producer: &Producer<u64>, item: u64) {
        producer.begin_push(item);
    }

    /// Reports the process in `seat` dead. It must do nothing afterwards.
    pub fn kill(&self, seat: u16) {
        // Release: pairs with the load in `if_dead`, as a real death does through the kernel.
        self.0.dead.fetch_or(1 << seat, Release);
    }
}

impl Peers for Segment {
    fn if_dead(&self, holder: Holder, evict: &mut dyn FnMut()) {
        // Acquire: pairs with the update in `kill`.
        if self.0.dead.load(Acquire) >> holder.0 & 1 == 1 {
            let _seat = self.0.seats.lock();
            evict();
        }
    }

    fn is_deserted(&self, _side: Side) -> bool {
        self.0.dead.load(Relaxed) != 0
    }

    fn ends_waits(&self) -> bool {
        false
    }

    fn sleep(&self, word: &AtomicU64, seen: u32, sleepers: Sleepers, alarm: Alarm) {
        futex::wait(word, seen, sleepers.0.get(), alarm, &self.0.dead);
    }

    fn wake(&self, word: &AtomicU64, sleepers: Sleepers, count: u32) {
        futex::wake(word, sleepers.0.get(), count);
    }
}

impl std::fmt::Debug for Segment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Segment").finish_non_exhaustive()
    }
}
