//! The cursor ring in shared memory: a header, the two ends, then the slots. Every kind of queue
//! between processes is one.
//!
//! Invariant: the region holds a whole ring of the capacity in the segment's own description.

use super::descriptor::Descriptor;
use super::error::Error;
use super::format::{Description, Header, Kind};
use super::pages::PAGE;
use super::region::Region;
use super::seat::{self, Seat};
use crate::CapacityError;
use crate::peers::Sharing;
use crate::queue::{self, Access, Ends};
use crate::ring::{End, Ring, Scope, Side, Slots, Storage};
use crate::sync::{AtomicU64, PerProcess, Words};
use crate::wait::Lines;
use std::alloc::Layout;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// All that comes before the slots.
#[repr(C)]
struct Front {
    header: Header,
    ends: [End; 2],
}

/// What a kind of ring holds.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) kind: Kind,
    /// Its size is a multiple of its alignment.
    pub(super) slot: Layout,
    /// How many slots the array has for a capacity, or why there can be no such ring.
    pub(super) array_len: fn(usize) -> Result<usize, CapacityError>,
    /// See [`Sharing::waves_hold_end`].
    pub(super) waves_hold_end: bool,
}

impl Shape {
    /// A queue with one item in each slot.
    pub(super) fn queue(slot: Layout) -> Self {
        Self { kind: Kind::QUEUE, slot, array_len: Ok, waves_hold_end: true }
    }

    /// The whole segment's layout, and the offset of its slots.
    pub(super) fn plan(self, capacity: usize) -> Result<(Layout, usize), Error> {
        Ring::check_capacity(capacity)?;
        if self.slot.align() > PAGE {
            return Err(Error::OverAligned(self.slot.align()));
        }
        (self.slot.size().checked_mul((self.array_len)(capacity)?))
            .and_then(|size| Layout::from_size_align(size, self.slot.align()).ok())
            .and_then(|slots| Layout::new::<Front>().extend(slots).ok())
            .ok_or(CapacityError::TooLarge(capacity).into())
    }
}

pub(super) struct RingSegment {
    region: Arc<Region>,
    description: Description,
    shape: Shape,
    fails_when_deserted: bool,
    pub(super) access: Access,
    threads: Arc<PerProcess<Lines>>,
}

impl RingSegment {
    /// Makes an empty ring in the region that `memory` gives for a length in bytes.
    pub(super) fn create(
        shape: Shape,
        capacity: usize,
        memory: impl FnOnce(usize) -> Result<Region, Error>,
    ) -> Result<Self, Error> {
        let (layout, description) = (shape.plan(capacity)?.0, Description::new(capacity)?);
        let region = memory(layout.size())?;
        let base = region.fit(layout)?;
        // SAFETY: the front fits, and is aligned. An early opener reads it, but only atomically.
        let words = unsafe { Words::<AtomicU64>::at(base, size_of::<Front>() / size_of::<u64>()) };
        words.iter().for_each(|word| word.store(0, Relaxed));
        description.publish(Header::of(&region)?, shape.kind, shape.slot);
        Ok(Self::new(region, description, shape))
    }

    /// Checks that `region` holds a sound ring of `shape`.
    pub(super) fn open(shape: Shape, region: Region) -> Result<Self, Error> {
        let description = Description::read(Header::of(&region)?, shape.kind, shape.slot)?;
        let (layout, _) = shape.plan(description.capacity).map_err(|error| match error {
            Error::Capacity(_) => Error::Damaged("its capacity is out of range"),
            error => error,
        })?;
        // SAFETY: the front fits, any bytes are one, and it is all atomics.
        let front = unsafe { region.fit(layout)?.cast::<Front>().as_ref() };
        if !End::agree(&front.ends, description.capacity) {
            return Err(Error::Damaged("its cursors are out of range"));
        }
        Ok(Self::new(region, description, shape))
    }

    fn new(region: Region, description: Description, shape: Shape) -> Self {
        let (region, threads) = (Arc::new(region), Arc::default());
        Self {
            region,
            description,
            shape,
            fails_when_deserted: false,
            access: Access::Copy,
            threads,
        }
    }

    pub(super) fn fail_when_deserted(self) -> Self {
        // Only the front of a line looks for deaths, so all in one must want the same.
        Self { fails_when_deserted: true, threads: Arc::default(), ..self }
    }

    pub(super) fn capacity(&self) -> usize {
        self.description.capacity
    }

    pub(super) fn file(&self) -> BorrowedFd<'_> {
        self.region.file().unchecked()
    }

    /// See [`Placeholder`](super::bindings::Placeholder).
    pub(super) fn placeholder(&self, side: Side) -> Result<Descriptor, Error> {
        seat::placeholder(&self.region, self.description, side)
    }

    /// The first slot. The array stays mapped while the segment or one of its handles lives.
    pub(super) fn array(&self) -> Result<NonNull<u8>, Error> {
        let (layout, offset) = self.shape.plan(self.capacity())?;
        // SAFETY: the offset is within the layout, which fits the region.
        Ok(unsafe { self.region.fit(layout)?.add(offset) })
    }

    /// Both handles of a new seat, of which only the one for `side` may be kept. With `()` for `T`
    /// they are the ring alone, for a caller that uses the [array](Self::array) itself.
    ///
    /// # Safety
    /// `T` is `()`, or plain data with the layout of a slot.
    pub(super) unsafe fn join<T>(&self, side: Side) -> Result<Ends<T>, Error> {
        let (front, array) = (self.region.fit(Layout::new::<Front>())?, self.array()?);
        let sharing = Sharing {
            peers: Box::new(Seat::take(
                &self.region,
                self.description,
                side,
                self.fails_when_deserted,
            )?),
            threads: Arc::clone(&self.threads),
            waves_hold_end: self.shape.waves_hold_end,
        };
        let storage = Storage::new(Arc::clone(&self.region), array, self.shape.slot.size());
        // SAFETY: the ends and the slots lie in the region, which the handles keep. Every ring over
        // them is made here, from the same header.
        unsafe {
            let ends = NonNull::from(&front.cast::<Front>().as_ref().ends);
            let ring = Ring::new(ends, self.capacity(), Scope::Processes);
            let slots = Slots::new(array.cast(), self.capacity());
            Ok(queue::attach(ring, slots, sharing, self.access, storage))
        }
    }
}
