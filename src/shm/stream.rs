//! A stream from a GPU in shared memory: a header, a line about its two ends, then the stream.
//!
//! Invariant: each end is taken once. The ticket counter is in the producer's GPU, and an abort
//! leaves holes, so no successor could carry on.

#[cfg(feature = "cuda")]
mod feed;

#[cfg(feature = "cuda")]
pub(crate) use feed::Feed;

use super::Error;
use super::format::{Description, Header, Kind};
use super::region::{PRIVATE, Region};
use super::seat::Seat;
use crate::memory::LINE;
use crate::queue::{Peers, Side};
use crate::stream::{Consumer, ToHost};
use crate::sync::AtomicU32;
use crate::{CapacityError, Refusal};
use bytemuck::Pod;
use std::alloc::Layout;
use std::fmt;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

#[repr(C)]
struct Front {
    header: Header,
    /// For each side, not zero once it has been taken.
    taken: [AtomicU32; 2],
    /// Not zero once the producer has left in good order, with no kernel running.
    finished: AtomicU32,
}

impl Front {
    fn of(region: &Region) -> &Self {
        let base = region.fit(Layout::new::<Self>()).expect("the segment's size was checked");
        // SAFETY: a front fits there, any bytes are one, and it is all atomics.
        unsafe { base.cast().as_ref() }
    }
}

/// A stream in shared memory, which kernels in one process push into and another process drains.
/// The consumer's process needs no CUDA, and either one may create the segment.
///
/// The producer is `cuda::stream_to_process`. Each end can be taken once.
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
    shape: ToHost<T>,
}

impl<T: Pod> StreamSegment<T> {
    /// A new segment that only this user can open. [`remove`](super::remove) takes the name away.
    ///
    /// # Errors
    /// If the name is bad or exists, `capacity` is not a power of two from 128 to 2^30, or there is
    /// no space.
    pub fn create(name: &str, capacity: usize) -> Result<Self, Error> {
        Self::format(capacity, |len| Region::create(name, PRIVATE, len))
    }

    /// A new segment with no name, to pass by its descriptor.
    ///
    /// # Errors
    /// As for [`create`](Self::create).
    pub fn anonymous(capacity: usize) -> Result<Self, Error> {
        Self::format(capacity, Region::anonymous)
    }

    /// An existing segment.
    ///
    /// # Errors
    /// If there is none, or it is not a whole stream of `T`.
    pub fn open(name: &str) -> Result<Self, Error> {
        Self::check(Region::open(name)?)
    }

    /// The segment behind a descriptor.
    ///
    /// # Errors
    /// If it is not a whole stream of `T`.
    pub fn from_fd(file: OwnedFd) -> Result<Self, Error> {
        Self::check(Region::of_file(file)?)
    }

    /// The end that items come out at. After the last item it reports [`Refusal::Closed`], or
    /// [`Refusal::Deserted`] if the producer's process died.
    ///
    /// # Errors
    /// If the stream has had a consumer.
    pub fn consumer(&self) -> Result<Consumer<T>, Error> {
        let (seat, region) = (Arc::new(self.join(Side::Consumer)?), Arc::clone(&self.region));
        // The consumer keeps its seat even if its watch is replaced.
        let kept = Arc::new((Arc::clone(&seat), Arc::clone(&region)));
        // SAFETY: the stream fits behind the front, the region keeps it, and this end is taken once.
        let mut consumer =
            unsafe { Consumer::at(self.base()?.add(size_of::<Front>()), self.shape, kept) };
        consumer.close_when(move || {
            let is_deserted = seat.is_deserted(Side::Producer);
            // Acquire: pairs with the store in `Feed::finish`.
            // Unchecked: it orders what a kernel wrote, across processes.
            match Front::of(&region).finished.load(Acquire) {
                0 if is_deserted => Err(Refusal::Deserted),
                finished => Ok(finished != 0),
            }
        });
        Ok(consumer)
    }

    /// The number of slots.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.description.capacity
    }

    fn plan(capacity: usize) -> Result<(ToHost<T>, Layout), CapacityError> {
        let shape = ToHost::new(capacity)?;
        let layout = Layout::from_size_align(size_of::<Front>() + shape.pinned_bytes(), LINE);
        Ok((shape, layout.map_err(|_| CapacityError::TooLarge(capacity))?))
    }

    fn base(&self) -> Result<NonNull<u8>, Error> {
        self.region.fit(Self::plan(self.capacity())?.1)
    }

    fn format(
        capacity: usize,
        zeroes: impl FnOnce(usize) -> Result<Region, Error>,
    ) -> Result<Self, Error> {
        let ((shape, layout), description) = (Self::plan(capacity)?, Description::new(capacity)?);
        let region = Arc::new(zeroes(layout.size())?);
        description.publish(Header::of(&region)?, Kind::STREAM, Layout::new::<T>());
        Ok(Self { region, description, shape })
    }

    fn check(region: Region) -> Result<Self, Error> {
        let description =
            Description::read(Header::of(&region)?, Kind::STREAM, Layout::new::<T>())?;
        let (shape, layout) = Self::plan(description.capacity)
            .map_err(|_| Error::Damaged("its capacity is out of range"))?;
        region.fit(layout)?;
        Ok(Self { region: Arc::new(region), description, shape })
    }

    /// Sits down before it claims, so that an end which is taken is never thought to be unborn.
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
        self.region.file()
    }
}

impl<T> fmt::Debug for StreamSegment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let capacity = self.description.capacity;
        f.debug_struct("StreamSegment").field("capacity", &capacity).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shm::Segment;
    use std::fs::File;
    use std::os::unix::fs::FileExt;
    use std::thread;
    use std::time::Duration;

    fn file_of(segment: &impl AsFd) -> File {
        segment.as_fd().try_clone_to_owned().unwrap().into()
    }

    /// Writes what a kernel would, at the offsets that `docs/gpu.md` gives.
    fn push(file: &File, tickets: std::ops::Range<u64>) {
        for ticket in tickets {
            let (slot, stamp) = (ticket % 128, ticket as u32 / 128 + 1);
            file.write_all_at(&ticket.to_ne_bytes(), 1024 + 8 * slot).unwrap();
            file.write_all_at(&stamp.to_ne_bytes(), 512 + 4 * slot).unwrap();
        }
    }

    fn word(file: &File, offset: u64) -> u64 {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, offset).unwrap();
        u64::from_ne_bytes(bytes)
    }

    #[test]
    fn the_layout_is_fixed_and_a_hole_holds_back_later_items() {
        let segment = StreamSegment::<u64>::anonymous(128).unwrap();
        let (file, mut rx, mut out) = (file_of(&segment), segment.consumer().unwrap(), [0; 200]);
        for start in (0..1000).step_by(100) {
            push(&file, start + 1..start + 100);
            assert_eq!(rx.try_pop(), Err(Refusal::Empty));
            push(&file, start..start + 1);
            assert_eq!(rx.pop_slice(&mut out), Ok(100));
            assert!(out[..100].iter().copied().eq(start..start + 100));
            assert_eq!(word(&file, 256), start + 100);
        }
        file.write_all_at(&(1u64 << 63 | 1000).to_ne_bytes(), 384).unwrap();
        assert_eq!((rx.pop(), word(&file, 264)), (Err(Refusal::Closed), 0));
        drop(rx);
        assert_eq!(word(&file, 264), 1);
    }

    #[test]
    fn a_dead_producer_is_reported_after_its_items() {
        let segment = StreamSegment::<u64>::anonymous(128).unwrap();
        let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
        assert_eq!(rx.pop_timeout(Duration::from_millis(5)), Err(Refusal::TimedOut));
        push(&file_of(&segment), 0..1);
        drop(seat);
        assert_eq!((rx.pop(), rx.pop()), (Ok(0), Err(Refusal::Deserted)));
    }

    #[test]
    fn a_consumer_keeps_its_seat_without_its_watch() {
        let segment = StreamSegment::<u64>::anonymous(128).unwrap();
        let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
        rx.close_when(|| Ok(false));
        assert!(!seat.is_deserted(Side::Consumer));
        drop(rx);
        assert!(seat.is_deserted(Side::Consumer));
    }

    #[test]
    fn other_segments_are_refused() {
        let queue = file_of(&Segment::<u64>::anonymous(128).unwrap());
        assert!(matches!(StreamSegment::<u64>::from_fd(queue.into()), Err(Error::Kind("stream"))));
        for (capacity, cause) in [(100u64, "capacity"), (256, "too short")] {
            let file = file_of(&StreamSegment::<u64>::anonymous(128).unwrap());
            file.write_all_at(&capacity.to_ne_bytes(), 32).unwrap();
            assert!(
                StreamSegment::<u64>::from_fd(file.into()).unwrap_err().to_string().contains(cause)
            );
        }
    }

    #[test]
    fn a_select_sleeps_on_a_stream_beside_a_queue() {
        let segment = StreamSegment::<u64>::anonymous(128).unwrap();
        let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
        let (mut select, queue) = (crate::Select::new(), crate::bounded::<u8>(1));
        assert_eq!([select.consumer(&queue.1), select.consumer(&rx)], [0, 1]);
        let (moment, file) = (Duration::from_millis(20), file_of(&segment));
        for ticket in 0..2 {
            assert_eq!(select.ready_timeout(moment), Err(Refusal::TimedOut));
            thread::scope(|s| {
                s.spawn(|| (thread::sleep(moment), push(&file, ticket..ticket + 1)));
                assert_eq!((select.ready(), rx.try_pop()), (Ok(1), Ok(ticket)));
            });
        }
        drop(seat);
        assert_eq!((select.ready(), rx.try_pop()), (Ok(1), Err(Refusal::Deserted)));
    }

    #[test]
    fn a_consumer_that_spins_for_ever_still_learns_of_a_death() {
        let segment = StreamSegment::<u64>::anonymous(128).unwrap();
        let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
        rx.set_spin(Duration::MAX);
        drop(seat);
        assert_eq!(rx.pop(), Err(Refusal::Deserted));
    }

    #[test]
    fn select_takes_turns() {
        let segments = [(); 3].map(|()| StreamSegment::<u64>::anonymous(128).unwrap());
        let mut select: crate::stream::Select<_> =
            segments.iter().map(|s| s.consumer().unwrap()).collect();
        push(&file_of(&segments[0]), 0..40);
        push(&file_of(&segments[2]), 0..20);
        let turns = std::iter::from_fn(|| select.try_read(10).ok().map(|(index, _)| index));
        assert_eq!(turns.collect::<Vec<_>>(), [0, 2, 0, 2, 0, 0]);
        select.streams_mut()[..2].iter_mut().for_each(Consumer::abort);
        assert_eq!(select.try_read(1).unwrap_err(), Refusal::Empty);
        select.streams_mut()[2].abort();
        assert_eq!(select.read(1).unwrap_err(), Refusal::Closed);
    }
}
