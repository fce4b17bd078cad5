//! Streams between a GPU and its host: their memory, and the device's ends.
//!
//! Each handle here mirrors the C++ struct of the same name, word for word.

use super::memory::{DeviceMemory, PinnedMemory};
use super::{Error, Event, Gpu};
use crate::Refusal;
use crate::memory::LINE;
use crate::stream::{Consumer, Kind, Laps, Producer, ToDevice, ToHost};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A stream of `capacity` slots, which kernels push into and the host drains while they run.
///
/// `T` must have the layout of the kernel's item type. If their sizes differ, the kernel's calls are
/// refused with `Status::wrong_item`.
///
/// # Errors
/// Unless `capacity` is a power of two from 128 to 2^30, and there is memory for it.
pub fn stream_to_host<T: Pod>(
    gpu: &Gpu,
    capacity: usize,
) -> Result<(StreamProducer<T>, Consumer<T>), Error> {
    to_host(gpu, capacity, Kind::Ordered)
}

/// Like [`stream_to_host`], for a kernel's `wavequeue::StreamProducer<T, wavequeue::Relaxed>`.
///
/// Its pushes need no fence, which makes those of a single lane several times faster. In return they
/// **order nothing**: the host may get an item before anything else that the kernel wrote, so an item
/// must not refer to such data. Items still come in the order of their positions, and a kernel that
/// waits until one is handled still sees what the handler wrote.
///
/// # Errors
/// As for [`stream_to_host`].
pub fn relaxed_stream_to_host<T: Pod>(
    gpu: &Gpu,
    capacity: usize,
) -> Result<(StreamProducer<T>, Consumer<T>), Error> {
    to_host(gpu, capacity, Kind::Relaxed)
}

fn to_host<T: Pod>(
    gpu: &Gpu,
    capacity: usize,
    kind: Kind,
) -> Result<(StreamProducer<T>, Consumer<T>), Error> {
    let shape = ToHost::of_kind::<T>(Laps::new(capacity)?, kind)?;
    let host = Arc::new(PinnedMemory::zeroed(gpu, shape.bytes)?);
    let producer = StreamProducer::over(gpu, host.clone(), 0, shape)?;
    // SAFETY: the block is zeroed, starts a page, and has no other consumer.
    Ok((producer, unsafe { Consumer::at(host.base(), shape, host) }))
}

/// The device's end of the stream in `segment`, which another process may drain.
///
/// The stream closes when a kernel closes it, or when this end has been dropped and its memory
/// freed, as [`Gpu`] describes. If the consumer's process dies, the stream is aborted.
///
/// # Errors
/// If the segment has had a producer, or its pages cannot be pinned.
#[cfg(feature = "shm")]
pub fn stream_to_process<T: Pod>(
    gpu: &Gpu,
    segment: &crate::shm::StreamSegment<T>,
) -> Result<StreamProducer<T>, Error> {
    let feed = segment.feed().map_err(|error| Error::Segment(error.to_string()))?;
    let (offset, shape) = (feed.offset, feed.shape);
    StreamProducer::over(gpu, Arc::new(PinnedMemory::of_segment(gpu, feed)?), offset, shape)
}

/// A stream of `capacity` slots, which the host pushes into to feed running kernels.
///
/// # Errors
/// As for [`stream_to_host`].
pub fn stream_to_device<T: Pod>(
    gpu: &Gpu,
    capacity: usize,
) -> Result<(Producer<T>, StreamConsumer<T>), Error> {
    let shape = ToDevice::new::<T>(Laps::new(capacity)?)?;
    let host = Arc::new(PinnedMemory::zeroed(gpu, shape.bytes)?);
    let counters = DeviceMemory::zeroed(gpu, 3 * LINE)?;
    let consumer = StreamConsumer { counters, host: host.clone(), shape, items: PhantomData };
    // SAFETY: the block is zeroed, starts a page, and has no other producer.
    Ok((unsafe { Producer::at(host.base(), shape, host) }, consumer))
}

/// The device's end of a stream to the host.
pub struct StreamProducer<T> {
    counters: DeviceMemory,
    host: Arc<PinnedMemory>,
    /// Where the stream starts in `host`.
    offset: usize,
    shape: ToHost,
    items: PhantomData<fn(T)>,
}

impl<T> StreamProducer<T> {
    fn over(
        gpu: &Gpu,
        host: Arc<PinnedMemory>,
        offset: usize,
        shape: ToHost,
    ) -> Result<Self, Error> {
        Ok(Self {
            counters: DeviceMemory::zeroed(gpu, 2 * LINE)?,
            host,
            offset,
            shape,
            items: PhantomData,
        })
    }

    /// The argument for a parameter of type `wavequeue::StreamProducer<T>`, or
    /// `StreamProducer<T, Relaxed>` if the stream is relaxed. With the wrong one, a kernel's pushes
    /// are refused with `Status::wrong_item`.
    #[must_use]
    pub fn handle(&self) -> impl Pod + use<T> {
        let [tail, credit, last] =
            [0, LINE, LINE + 8].map(|at| self.counters.address() + at as u64);
        let [cursor, aborted, end, stamps, slots] =
            [ToHost::CURSOR, ToHost::ABORTED, ToHost::END, ToHost::STAMPS, self.shape.slots]
                .map(|at| self.host.address() + (self.offset + at) as u64);
        [tail, credit, last, cursor, aborted, end, stamps, slots, self.shape.laps_word::<T>()]
    }
}

/// The device's end of a stream from the host.
pub struct StreamConsumer<T> {
    counters: DeviceMemory,
    host: Arc<PinnedMemory>,
    shape: ToDevice,
    items: PhantomData<fn() -> T>,
}

impl<T> StreamConsumer<T> {
    /// The argument for a parameter of type `wavequeue::StreamConsumer<T>`.
    #[must_use]
    pub fn handle(&self) -> impl Pod + use<T> {
        let [end, words, receipts] = [ToDevice::END, self.shape.words, ToDevice::RECEIPTS]
            .map(|at| self.host.address() + at as u64);
        let [head, arrived, mirror] =
            [0, LINE, 2 * LINE].map(|at| self.counters.address() + at as u64);
        [head, arrived, mirror, end, words, receipts, self.shape.laps.word::<T>()]
    }
}

impl<T> Consumer<T> {
    /// Ends the stream when `launch` has finished and its items are out: with [`Refusal::Closed`],
    /// or [`Refusal::Deserted`] if it faulted. It replaces any launch given before.
    pub fn close_after(&mut self, launch: &Event) {
        self.watch.set(check(launch));
    }
}

impl<T> Producer<T> {
    /// Ends every wait once `launch` has finished: with [`Refusal::Closed`], or
    /// [`Refusal::Deserted`] if it faulted. It replaces any launch given before.
    pub fn close_after(&mut self, launch: &Event) {
        self.watch.set(check(launch));
    }
}

fn check(launch: &Event) -> impl Fn() -> Result<(), Refusal> + use<> {
    let launch = launch.clone();
    move || match launch.outcome() {
        None => Ok(()),
        Some(Ok(())) => Err(Refusal::Closed),
        Some(Err(_)) => Err(Refusal::Deserted),
    }
}

impl<T> fmt::Debug for StreamProducer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamProducer")
            .field("capacity", &self.shape.laps.capacity())
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for StreamConsumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamConsumer")
            .field("capacity", &self.shape.laps.capacity())
            .finish_non_exhaustive()
    }
}
