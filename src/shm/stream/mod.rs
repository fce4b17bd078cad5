//! A stream from a GPU in shared memory. The header comes first, then a cache line with the state of
//! the two ends, and then the stream.
//!
//! Invariant: each end is taken only once. No successor could carry on, because the ticket counter
//! is in the producer's GPU, and an abort leaves slots that were reserved but never written.

mod front;
#[cfg(feature = "cuda")]
mod producer;
#[cfg(test)]
mod tests;

#[cfg(feature = "cuda")]
pub(crate) use producer::ProducerSeat;

use super::constructors::constructors;
use super::error::Error;
use super::format::{Description, Header, Kind};
use super::region::Region;
use super::seat::Seat;
use crate::memory::LINE;
use crate::peers::Peers;
use crate::ring::Side;
use crate::stream::{Consumer, ToHost};
use crate::{CapacityError, Refusal};
use bytemuck::Pod;
use front::Front;
use std::alloc::Layout;
use std::fmt;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// A stream in shared memory, which kernels in one process push into and another process drains.
/// The consumer's process needs no CUDA, and either one may create the segment.
///
/// The producer is `cuda::stream_to_process`. Each end can be taken once. The capacity is a number of
/// items, and a power of two from 128 to 2^30.
///
/// ```
/// use wavequeue::{Refusal, shm::StreamSegment};
///
/// let segment = StreamSegment::<u64>::anonymous(1024)?;
/// let mut rx = segment.consumer()?;
/// assert_eq!(rx.try_pop(), Err(Refusal::Empty));
/// assert!(segment.consumer().is_err());
/// # Ok::<(), wavequeue::shm::Error>(())
/// ```
pub struct StreamSegment<T> {
    region: Arc<Region>,
    description: Description,
    layout: ToHost<T>,
    trusts_peers: bool,
}

impl<T: Pod> StreamSegment<T> {
    constructors!();

    /// Makes this value's consumer read batches in place. Otherwise each batch is a private copy,
    /// because whoever can write to the segment's file could change the items under a reference.
    ///
    /// # Safety
    /// While the consumer lives, nothing writes to the segment but this crate, and kernels through
    /// the stream's handle.
    #[must_use]
    pub unsafe fn trust_peers(self) -> Self {
        Self { trusts_peers: true, ..self }
    }

    /// The end that items come out at. After the last item it reports [`Refusal::Closed`], or
    /// [`Refusal::Deserted`] if the producer's process died.
    ///
    /// A child made by `fork` may drop its copy, which does nothing, or take over by reading from it.
    /// The parent must then neither use nor drop its own, and must outlive the child's first call.
    ///
    /// # Errors
    /// If the stream has had a consumer.
    pub fn consumer(&self) -> Result<Consumer<T>, Error> {
        let (seat, region) = (Arc::new(self.join(Side::Consumer)?), Arc::clone(&self.region));
        // The consumer keeps its seat even if `close_when` replaces the check below.
        let kept = Arc::new((Arc::clone(&seat), Arc::clone(&region)));
        // SAFETY: the stream fits behind the front, the region keeps it, and this end is taken once.
        let mut consumer =
            unsafe { Consumer::at(self.base()?.add(size_of::<Front>()), self.layout, kept) };
        consumer.copies = !self.trusts_peers;
        let own = Arc::clone(&seat);
        consumer.rejoin = Some(Box::new(move || own.seat(&mut |_| {}).is_some()));
        consumer.close_when(move || {
            let is_deserted = seat.is_deserted(Side::Producer);
            // Acquire: pairs with the store in `ProducerSeat::finish`.
            // Unchecked: it orders what a kernel wrote, across processes.
            match Front::of(&region).finished.load(Acquire) {
                0 if is_deserted => Err(Refusal::Deserted),
                finished => Ok(finished != 0),
            }
        });
        Ok(consumer)
    }

    /// Takes the producer's end.
    #[cfg(feature = "cuda")]
    pub(crate) fn producer(&self) -> Result<(ProducerSeat, ToHost<T>), Error> {
        let bytes = size_of::<Front>() + self.layout.pinned_bytes();
        let pages = NonNull::slice_from_raw_parts(self.base()?, bytes);
        // SAFETY: `base` has checked that the segment fits in the region.
        let seat = unsafe { ProducerSeat::new(&self.region, pages, self.join(Side::Producer)?) }?;
        Ok((seat, self.layout))
    }

    /// The number of slots.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.description.capacity
    }

    fn plan(capacity: usize) -> Result<(ToHost<T>, Layout), CapacityError> {
        let layout = ToHost::new(capacity)?;
        let block = Layout::from_size_align(size_of::<Front>() + layout.pinned_bytes(), LINE);
        Ok((layout, block.map_err(|_| CapacityError::TooLarge(capacity))?))
    }

    fn base(&self) -> Result<NonNull<u8>, Error> {
        self.region.fit(Self::plan(self.capacity())?.1)
    }

    fn format(
        capacity: usize,
        zeroes: impl FnOnce(usize) -> Result<Region, Error>,
    ) -> Result<Self, Error> {
        let ((layout, block), description) = (Self::plan(capacity)?, Description::new(capacity)?);
        let region = Arc::new(zeroes(block.size())?);
        description.publish(Header::of(&region)?, Kind::STREAM, Layout::new::<T>());
        Ok(Self { region, description, layout, trusts_peers: false })
    }

    fn check(region: Region) -> Result<Self, Error> {
        let description =
            Description::read(Header::of(&region)?, Kind::STREAM, Layout::new::<T>())?;
        let (layout, block) = Self::plan(description.capacity)
            .map_err(|_| Error::Damaged("its capacity is out of range"))?;
        region.fit(block)?;
        Ok(Self { region: Arc::new(region), description, layout, trusts_peers: false })
    }

    /// Takes one end. The seat comes first, so that a failure to get one does not use the end up.
    fn join(&self, side: Side) -> Result<Seat, Error> {
        let seat = Seat::take(&self.region, self.description, side, true)?;
        match Front::of(&self.region).taken[side as usize].swap(1, Relaxed) {
            0 => Ok(seat),
            _ => Err(Error::Taken),
        }
    }
}

impl<T> AsFd for StreamSegment<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.region.file().unchecked()
    }
}

impl<T> fmt::Debug for StreamSegment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let capacity = self.description.capacity;
        f.debug_struct("StreamSegment").field("capacity", &capacity).finish_non_exhaustive()
    }
}
