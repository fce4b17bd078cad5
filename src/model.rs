//! What this crate's own loom models need beyond its API. It exists only under `--cfg loom`, and
//! is not promised to anyone.
#![allow(missing_docs)]

use crate::lock::barging::Holder;
use crate::memory::{Allocation, LINE};
use crate::queue::{End, Guard, Ring, Roster, Shared, Side, Slots};
use crate::stream::{self, Laps, ToDevice, ToHost};
use crate::sync::Scope;
use crate::{Consumer, Producer};
use bytemuck::Pod;
use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use crate::sync::loom::mode::{Sleep, set_alone, set_sleep};
pub use crate::sync::loom::views::{Tracker, Words, touch_cell_at, word_at};
pub use crate::sync::loom::wait::poll;
pub use crate::sync::loom::{AtomicU32, AtomicU64};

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
        let guard = Guard::Barging {
            holder: Holder(seat),
            scope: Scope::Processes,
            roster: Some(Box::new(self.clone())),
        };
        // SAFETY: the clone keeps the ends and the slots, and `u64` is plain data.
        unsafe {
            let ring = Ring::new(NonNull::from(&self.0.ends), self.0.capacity, guard);
            Shared::new(ring, self.0.slots.clone(), Box::new(self.clone())).into_handles()
        }
    }

    /// Reports the process in `seat` dead. It must do nothing afterwards.
    pub fn kill(&self, seat: u16) {
        // Release: pairs with the load in `if_dead`, as a real death does through the kernel.
        self.0.dead.fetch_or(1 << seat, Release);
    }
}

impl Roster for Segment {
    fn if_dead(&self, _side: Side, holder: Holder, evict: &dyn Fn()) {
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
}

impl std::fmt::Debug for Segment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Segment").finish_non_exhaustive()
    }
}

/// A stream to the host, and the addresses of its cursor, abort flag, end, stamps and slots.
pub fn stream_to_host<T: Pod>(capacity: usize) -> (stream::Consumer<T>, [*mut u8; 5]) {
    let shape = ToHost::new::<T>(Laps { shift: capacity.ilog2() }).expect("a small stream");
    let (base, memory) = zeroes(shape.bytes);
    let parts = [ToHost::CURSOR, ToHost::ABORTED, ToHost::END, ToHost::STAMPS, shape.slots];
    // SAFETY: the memory is new, and of this shape.
    (
        unsafe { stream::Consumer::at(base, shape, memory) },
        parts.map(|at| base.as_ptr().wrapping_add(at)),
    )
}

/// A stream to the device, and the addresses of its end, words and receipts.
pub fn stream_to_device<T: Pod>(capacity: usize) -> (stream::Producer<T>, [*mut u8; 3]) {
    let shape = ToDevice::new::<T>(Laps { shift: capacity.ilog2() }).expect("a small stream");
    let (base, memory) = zeroes(shape.bytes);
    let parts = [ToDevice::END, shape.words, ToDevice::RECEIPTS];
    // SAFETY: the memory is new, and of this shape.
    (
        unsafe { stream::Producer::at(base, shape, memory) },
        parts.map(|at| base.as_ptr().wrapping_add(at)),
    )
}

fn zeroes(bytes: usize) -> (NonNull<u8>, stream::Keep) {
    let layout = Layout::from_size_align(bytes, LINE).expect("a small stream");
    let memory = Allocation::zeroed(layout).expect("a small stream");
    (memory.base(), Arc::new(memory))
}
