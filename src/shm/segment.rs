//! A queue of items in shared memory.
//!
//! Invariant: its ring's slots have the layout of `T`, which is plain data.

use super::constructors::constructors;
use super::error::Error;
use super::region::Region;
use super::ring::{RingSegment, Shape};
use crate::queue::{Access, Consumer, Producer};
use crate::ring::Side;
use bytemuck::Pod;
use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::NonNull;

/// A queue in memory that processes share. Its capacity is an exact number of items.
///
/// Any number of processes take a [`producer`](Self::producer) or a [`consumer`](Self::consumer)
/// from it. Those keep the memory mapped, so the segment itself may be dropped. Dropping handles
/// never closes the queue: items stay while nobody is attached, and only `close` ends it.
///
/// Nothing that a peer writes into the memory can make us touch memory outside it, or change what a
/// reference of ours points to: a [`Batch`](crate::Batch) is a private copy. But a peer that writes
/// there other than through this crate can spoil the items, and one that truncates a named segment's
/// file causes `SIGBUS`.
///
/// ```
/// use std::os::fd::AsFd;
/// use wavequeue::shm::Segment;
///
/// let segment = Segment::<u32>::anonymous(64)?;
/// let descriptor = segment.as_fd().try_clone_to_owned()?;
/// segment.producer()?.push(7)?;
/// assert_eq!(Segment::<u32>::from_fd(descriptor)?.consumer()?.pop()?, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Segment<T> {
    ring: RingSegment,
    _items: PhantomData<fn(T) -> T>,
}

impl<T: Pod> Segment<T> {
    constructors!();

    /// The size and alignment of the memory that [`init`](Self::init) needs.
    ///
    /// # Errors
    /// If `capacity` is zero or too large, or `T` is aligned to more than 4,096 bytes.
    pub fn layout(capacity: usize) -> Result<Layout, Error> {
        Ok(Self::shape().plan(capacity)?.0)
    }

    /// Makes a queue in `region`, which the caller owns.
    ///
    /// Deaths are detected through locks on `file`, which is neither read nor written. It is
    /// normally the file behind the memory, and one file serves any number of queues.
    ///
    /// # Errors
    /// If the memory is misaligned or shorter than [`layout`](Self::layout) says.
    ///
    /// # Safety
    /// The memory is initialised, and stays mapped for reading and writing until the segment and
    /// all its handles are dropped, and every `Select` that has one. Meanwhile it is used for nothing
    /// but this queue. Nobody is attached to an earlier queue there, or attaches during the call
    /// unless the memory was zeroed.
    ///
    /// ```
    /// use std::ptr::NonNull;
    /// use wavequeue::shm::Segment;
    ///
    /// let len = Segment::<u64>::layout(100)?.size();
    /// let file = tempfile::tempfile()?;
    /// file.set_len(len as u64)?;
    /// let maps = [memmap2::MmapRaw::map_raw(&file)?, memmap2::MmapRaw::map_raw(&file)?];
    /// let [here, there] = maps.each_ref().map(|map| {
    ///     NonNull::slice_from_raw_parts(NonNull::new(map.as_mut_ptr()).unwrap(), len)
    /// });
    ///
    /// // SAFETY: the file is new, and the mappings outlive the handles.
    /// let tx = unsafe { Segment::<u64>::init(here, 100, &file) }?.producer()?;
    /// // SAFETY: as above.
    /// let rx = unsafe { Segment::<u64>::attach(there, &file) }?.consumer()?;
    /// tx.push(7)?;
    /// assert_eq!(rx.pop()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub unsafe fn init(
        region: NonNull<[u8]>,
        capacity: usize,
        file: impl AsFd,
    ) -> Result<Self, Error> {
        // SAFETY: promised by the caller.
        let region = unsafe { Region::borrowed(region.cast(), region.len(), file.as_fd()) }?;
        Self::format(capacity, |_| Ok(region))
    }

    /// Like [`open`](Self::open), for a queue that [`init`](Self::init) made, perhaps in another
    /// process and at another address.
    ///
    /// # Safety
    /// The memory is initialised, and stays mapped for reading and writing until the segment and
    /// all its handles are dropped, and every `Select` that has one. Meanwhile it is used for nothing
    /// but this queue. `file` is the file that `init` was given, or else the living would be taken
    /// for dead.
    pub unsafe fn attach(region: NonNull<[u8]>, file: impl AsFd) -> Result<Self, Error> {
        // SAFETY: promised by the caller.
        Self::check(unsafe { Region::borrowed(region.cast(), region.len(), file.as_fd()) }?)
    }

    /// Makes the calls of handles taken from now on fail, with
    /// [`Refusal::Deserted`](crate::Refusal::Deserted), once the other end has had processes and has
    /// none, where they would otherwise wait for a successor or report `Full` or `Empty`. A consumer
    /// gets the items first.
    #[must_use]
    pub fn fail_when_deserted(self) -> Self {
        Self { ring: self.ring.fail_when_deserted(), ..self }
    }

    /// Makes the batches of handles taken from now on lend items where they lie, with no copy.
    ///
    /// # Safety
    /// While those handles live, no process writes to the segment's memory or its file except through
    /// this crate, and no child made by `fork` uses a batch or a draft that it has inherited.
    #[must_use]
    pub unsafe fn trust_peers(mut self) -> Self {
        self.ring.access = Access::Trusted;
        self
    }

    /// Joins the producers. The handle and its clones share one of the segment's 1,023 seats, and
    /// one file descriptor.
    ///
    /// A child made by `fork` does not share the seat. A handle that it inherits takes a new one when
    /// it is first used.
    ///
    /// # Errors
    /// If every seat is taken, or the file cannot be opened again through `/proc`.
    pub fn producer(&self) -> Result<Producer<T>, Error> {
        // SAFETY: the slots are of `T`, which is plain data.
        Ok(unsafe { self.ring.join(Side::Producer) }?.0)
    }

    /// Joins the consumers, as [`producer`](Self::producer) does the producers.
    pub fn consumer(&self) -> Result<Consumer<T>, Error> {
        // SAFETY: as in `producer`.
        Ok(unsafe { self.ring.join(Side::Consumer) }?.1)
    }

    /// The number of items that the queue holds when it is full.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.ring.capacity()
    }

    fn shape() -> Shape {
        Shape::queue(Layout::new::<T>())
    }

    fn format(
        capacity: usize,
        memory: impl FnOnce(usize) -> Result<Region, Error>,
    ) -> Result<Self, Error> {
        Ok(Self {
            ring: RingSegment::create(Self::shape(), capacity, memory)?,
            _items: PhantomData,
        })
    }

    fn check(region: Region) -> Result<Self, Error> {
        Ok(Self { ring: RingSegment::open(Self::shape(), region)?, _items: PhantomData })
    }
}

/// The segment's file. It is closed on exec, so give a child a duplicate.
impl<T> AsFd for Segment<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.file()
    }
}

impl<T> fmt::Debug for Segment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let capacity = self.ring.capacity();
        f.debug_struct("Segment").field("capacity", &capacity).finish_non_exhaustive()
    }
}
