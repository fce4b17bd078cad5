//! A [`Segment`](super::Segment) whose item layout is chosen at run time, for the C API. It is the ring
//! alone, with items moved as bytes. None of it is part of the crate's API.
//!
//! A call's `timeout` is `None` for the `try_` form, and [`Duration::MAX`] for the one that waits.
//!
//! Invariant: the ring's slot `n` is the `n`th run of `size` bytes in the array.

use super::constructors::constructors;
use super::error::Error;
use super::region::Region;
use super::ring::{RingSegment, Shape};
use crate::error::{PushSliceError, Refusal};
use crate::queue;
use crate::ring::{Position, Side, Slots};
use crate::sync::{Budget, WaitLimit};
use crate::wave::Mask;
use std::alloc::Layout;
use std::fmt;
use std::num::NonZeroUsize;
use std::time::Duration;

/// The size and alignment of an item. The size is not zero, and is a multiple of the alignment.
#[derive(Clone, Copy, Debug)]
pub struct Item(Layout);

impl Item {
    /// `None` if no type that holds something has this layout.
    pub fn new(size: usize, alignment: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size, alignment).ok()?;
        (size > 0 && size.is_multiple_of(alignment)).then_some(Self(layout))
    }
}

/// As [`Segment`](super::Segment).
pub struct Segment {
    ring: RingSegment,
    item: Item,
}

impl Segment {
    constructors!(item: Item);

    #[must_use]
    pub fn fail_when_deserted(self) -> Self {
        Self { ring: self.ring.fail_when_deserted(), ..self }
    }

    pub fn capacity(&self) -> usize {
        self.ring.capacity()
    }

    pub fn item_size(&self) -> usize {
        self.item.0.size()
    }

    pub fn producer(&self) -> Result<Producer, Error> {
        // SAFETY: the handles are the ring alone.
        Ok(Producer { ring: unsafe { self.ring.join(Side::Producer) }?.0, items: self.items()? })
    }

    pub fn consumer(&self) -> Result<Consumer, Error> {
        // SAFETY: the handles are the ring alone.
        Ok(Consumer { ring: unsafe { self.ring.join(Side::Consumer) }?.1, items: self.items()? })
    }

    fn format(
        item: Item,
        capacity: usize,
        memory: impl FnOnce(usize) -> Result<Region, Error>,
    ) -> Result<Self, Error> {
        Ok(Self { ring: RingSegment::create(Shape::queue(item.0), capacity, memory)?, item })
    }

    fn check(item: Item, region: Region) -> Result<Self, Error> {
        Ok(Self { ring: RingSegment::open(Shape::queue(item.0), region)?, item })
    }

    fn items(&self) -> Result<Items, Error> {
        let size = self.item_size();
        // SAFETY: the array has this length, and the ring's handle beside the result keeps it mapped.
        Ok(Items { bytes: unsafe { Slots::new(self.ring.array()?, self.capacity() * size) }, size })
    }
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segment").field("item", &self.item).finish_non_exhaustive()
    }
}

/// The ring's array.
struct Items {
    bytes: Slots<u8>,
    size: usize,
}

impl Items {
    /// The first byte of the item `rank` places after `slot`.
    fn start(&self, slot: usize, rank: usize) -> usize {
        self.bytes.after(slot * self.size, rank * self.size)
    }
}

impl fmt::Debug for Items {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").field("size", &self.size).finish_non_exhaustive()
    }
}

fn limit(timeout: Option<Duration>) -> WaitLimit {
    match timeout {
        None => WaitLimit::Try,
        Some(Duration::MAX) => WaitLimit::Forever,
        Some(timeout) => WaitLimit::For(timeout),
    }
}

/// As [`crate::Producer`]. Bytes after the last whole item of a slice are ignored.
#[derive(Debug)]
pub struct Producer {
    ring: queue::Producer<()>,
    items: Items,
}

impl Producer {
    pub fn item_size(&self) -> usize {
        self.items.size
    }

    pub fn push_slice(
        &self,
        items: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Position, PushSliceError> {
        let Items { bytes, size } = &self.items;
        let count = items.len() / size;
        queue::Pushed::all(count, &mut Budget::new(limit(timeout)), |pushed, limit| {
            let (rest, demand) =
                (&items[pushed * size..], self.ring.0.up_to(Side::Producer, count - pushed));
            let run = self.ring.0.transfer(demand, limit, |_, run| {
                // SAFETY: the slots are reserved.
                unsafe { bytes.copy_in(run.slot * size, &rest[..run.len * size]) }
            })?;
            Ok(run.pushed())
        })
    }

    pub fn push_wave(
        &self,
        mask: Mask,
        values: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Position, Refusal> {
        let Items { bytes, size } = &self.items;
        if mask.is_empty() {
            return Ok(Position::default());
        }
        mask.check_within(values.len() / size)?;
        let demand = self.ring.0.whole(Side::Producer, mask)?;
        let run = self.ring.0.transfer(demand, limit(timeout), |_, run| {
            for (rank, span) in spans(mask, *size) {
                // SAFETY: there is a reserved slot for each active lane.
                unsafe { bytes.copy_in(self.items.start(run.slot, rank), &values[span]) }
            }
        })?;
        Ok(run.last_position())
    }

    /// The ring alone, for the calls that move no items.
    pub fn ring(&self) -> &queue::Producer<()> {
        &self.ring
    }
}

/// As [`crate::Consumer`]. Bytes after the last whole item of a slice are left alone.
#[derive(Debug)]
pub struct Consumer {
    ring: queue::Consumer<()>,
    items: Items,
}

impl Consumer {
    pub fn item_size(&self) -> usize {
        self.items.size
    }

    pub fn pop_slice(&self, out: &mut [u8], timeout: Option<Duration>) -> Result<usize, Refusal> {
        let Items { bytes, size } = &self.items;
        if out.len() < *size {
            return Ok(0);
        }
        let demand = self.ring.0.up_to(Side::Consumer, out.len() / size);
        let run = self.ring.0.transfer(demand, limit(timeout), |_, run| {
            // SAFETY: the slots are reserved, and are released next.
            unsafe { bytes.copy_out(run.slot * size, &mut out[..run.len * size]) }
        })?;
        Ok(run.len)
    }

    pub fn pop_wave(
        &self,
        mask: Mask,
        out: &mut [u8],
        timeout: Option<Duration>,
    ) -> Result<Mask, Refusal> {
        let Items { bytes, size } = &self.items;
        if mask.is_empty() {
            return Ok(mask);
        }
        mask.check_within(out.len() / size)?;
        let demand = self.ring.0.whole(Side::Consumer, mask)?;
        let run = self.ring.0.transfer(demand, limit(timeout), |_, run| {
            for (rank, span) in spans(mask.lowest(run.len), *size) {
                // SAFETY: there is a reserved slot for each lane served, and they are released next.
                unsafe { bytes.copy_out(self.items.start(run.slot, rank), &mut out[span]) }
            }
        })?;
        Ok(mask.lowest(run.len))
    }

    /// Shows `handler` up to `most` items where they lie, until it returns false. Those for which it
    /// returned true then count as handled, and the rest stay in the queue.
    pub fn handle(
        &self,
        most: NonZeroUsize,
        timeout: Option<Duration>,
        mut handler: impl FnMut(*const u8) -> bool,
    ) -> Result<(), Refusal> {
        let demand = self.ring.0.up_to(Side::Consumer, most.get());
        let mut reservation = self.ring.0.claim(demand, limit(timeout))?;
        let (Items { bytes, size }, run) = (&self.items, reservation.run());
        let item = |rank| bytes.to_read(self.items.start(run.slot, rank), *size)[0].cast();
        reservation.publish((0..run.len).take_while(|&rank| handler(item(rank))).count())
    }

    /// The ring alone, for the calls that move no items.
    pub fn ring(&self) -> &queue::Consumer<()> {
        &self.ring
    }
}

/// For each run of neighbouring active lanes: the rank of its first, and its bytes among the wave's
/// values.
fn spans(mask: Mask, size: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let firsts = Mask::from_bits(mask.bits() & !(mask.bits() << 1));
    firsts.lanes().map(move |first| {
        let lanes = (mask.bits() >> first).trailing_ones() as usize;
        (mask.rank(first), first * size..(first + lanes) * size)
    })
}
