//! The owners of streams between a GPU and its host. They allocate the two blocks of each.

use super::memory::{DeviceMemory, PinnedMemory};
use super::{error::Error, event::Event, gpu::Gpu};
use crate::Refusal;
use crate::device::{self, CLOSED, COUNT};
use crate::stream::{Blocks, Consumer, Producer, ToDevice, ToHost};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
    to_host(gpu, ToHost::new(capacity)?)
}

/// Like [`stream_to_host`], for a kernel's `wavequeue::StreamProducer<T, wavequeue::Relaxed>`.
///
/// Its pushes need no fence, which makes those of single lanes up to three times as fast. In return they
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
    to_host(gpu, ToHost::relaxed(capacity)?)
}

fn to_host<T: Pod>(
    gpu: &Gpu,
    layout: ToHost<T>,
) -> Result<(StreamProducer<T>, Consumer<T>), Error> {
    let memory = Memory::new(gpu, layout.pinned_bytes(), layout.device_bytes())?;
    // SAFETY: the blocks are new, and the consumer keeps the pinned one.
    let (handle, rx) = unsafe { layout.at(memory.blocks(), memory.pinned.clone()) }.expect(ALIGNED);
    Ok((StreamProducer { memory, handle, items: PhantomData }, rx))
}

const ALIGNED: &str = "the driver aligns its blocks";

struct Memory {
    pinned: Arc<PinnedMemory>,
    device: DeviceMemory,
}

impl Memory {
    fn new(gpu: &Gpu, pinned: usize, device: usize) -> Result<Self, Error> {
        let pinned = Arc::new(PinnedMemory::new(gpu, pinned)?);
        Ok(Self { pinned, device: DeviceMemory::zeroed(gpu, device)? })
    }

    fn blocks(&self) -> Blocks {
        Blocks {
            pinned: self.pinned.base().as_ptr(),
            pinned_on_device: self.pinned.address(),
            device: self.device.address(),
        }
    }
}

/// The device's end of the stream in `segment`, which another process may drain.
///
/// The stream closes when a kernel or the [host](StreamProducer::close) closes it, or when this end
/// has been dropped and released, as [`Gpu`] describes. If the consumer's process dies, the stream is aborted.
///
/// # Errors
/// If the segment has had a producer, or its pages cannot be pinned.
#[cfg(feature = "shm")]
pub fn stream_to_process<T: Pod>(
    gpu: &Gpu,
    segment: &crate::shm::StreamSegment<T>,
) -> Result<StreamProducer<T>, Error> {
    use super::{error::Cause, reclaim::Resource};
    use crate::shm::ProducerSeat;

    let (seat, layout) =
        segment.producer().map_err(|error| Error::Segment(Cause(Arc::new(error))))?;
    let device = DeviceMemory::zeroed(gpu, layout.device_bytes())?;
    // SAFETY: the seat keeps its pages mapped.
    let pinned =
        Arc::new(unsafe { PinnedMemory::in_place(gpu, seat.pages, Resource::Segment(seat)) }?);
    let handle = layout.handle(pinned.address() + ProducerSeat::STREAM as u64, device.address());
    Ok(StreamProducer { memory: Memory { pinned, device }, handle, items: PhantomData })
}

/// A stream of `capacity` slots, which the host pushes into to feed running kernels.
///
/// # Errors
/// As for [`stream_to_host`].
pub fn stream_to_device<T: Pod>(
    gpu: &Gpu,
    capacity: usize,
) -> Result<(Producer<T>, StreamConsumer<T>), Error> {
    let layout = ToDevice::new(capacity)?;
    let memory = Memory::new(gpu, layout.pinned_bytes(), layout.device_bytes())?;
    // SAFETY: the blocks are new, and the producer keeps the pinned one.
    let (tx, handle) = unsafe { layout.at(memory.blocks(), memory.pinned.clone()) }.expect(ALIGNED);
    Ok((tx, StreamConsumer { memory, handle, items: PhantomData }))
}

/// The device's end of a stream to the host.
pub struct StreamProducer<T> {
    memory: Memory,
    handle: device::StreamProducer,
    items: PhantomData<fn(T)>,
}

impl<T> StreamProducer<T> {
    /// The argument for a kernel.
    #[must_use]
    pub fn handle(&self) -> device::StreamProducer {
        self.handle
    }

    /// Closes the stream from the host, as a kernel's `close` would: its consumer, in this process
    /// or another, gets the items that are left and then [`Refusal::Closed`].
    ///
    /// # Errors
    /// [`Error::InUse`] if a launch that was given the stream is still running after a second.
    /// [`Consumer::close_after`] ends the stream when a launch does.
    pub fn close(&self) -> Result<(), Error> {
        let Memory { pinned, device } = &self.memory;
        let [tail, last] = [self.handle.tail, self.handle.last].map(|at| device.offset_of(at));
        let _idle = device.exclude_launches()?;
        let claims = device.load(tail)?;
        if claims & CLOSED == 0 {
            let count = claims & COUNT;
            device.store(last, CLOSED | count)?;
            device.store(tail, CLOSED | count)?;
            let offset = (self.handle.end - pinned.address()) as usize;
            // SAFETY: the word is in the pinned block, aligned, and only ever accessed atomically.
            let end: &AtomicU64 = unsafe { pinned.base().add(offset).cast().as_ref() };
            end.store(CLOSED | count, Relaxed);
        }
        Ok(())
    }

    /// Makes the stream empty and open again, as [`Consumer::reset`] says. The handle stays the same.
    ///
    /// # Safety
    /// `rx` is this stream's other end, and no kernel is using the stream.
    pub unsafe fn reset(&self, rx: &mut Consumer<T>) -> Result<(), Error> {
        self.memory.device.fill(0)?;
        // SAFETY: promised by the caller, and the device block is zeroed.
        unsafe { rx.reset() };
        Ok(())
    }
}

/// The device's end of a stream from the host.
pub struct StreamConsumer<T> {
    memory: Memory,
    handle: device::StreamConsumer,
    items: PhantomData<fn() -> T>,
}

impl<T> StreamConsumer<T> {
    /// The argument for a kernel.
    #[must_use]
    pub fn handle(&self) -> device::StreamConsumer {
        self.handle
    }

    /// Makes the stream empty and open again, as [`Producer::reset`] says. The handle stays the same.
    ///
    /// # Safety
    /// `tx` is this stream's other end, and no kernel is using the stream.
    pub unsafe fn reset(&self, tx: &mut Producer<T>) -> Result<(), Error> {
        self.memory.device.fill(0)?;
        // SAFETY: promised by the caller, and the device block is zeroed.
        unsafe { tx.reset() };
        Ok(())
    }
}

impl<T> Consumer<T> {
    /// Ends the stream when `launch` has finished and its items are out: with [`Refusal::Closed`],
    /// or [`Refusal::Deserted`] if it faulted. It replaces any launch given before.
    pub fn close_after(&mut self, launch: &Event) {
        self.close_when(has_finished(launch));
    }
}

impl<T> Producer<T> {
    /// Ends every wait once `launch` has finished: with [`Refusal::Closed`], or
    /// [`Refusal::Deserted`] if it faulted. It replaces any launch given before.
    pub fn close_after(&mut self, launch: &Event) {
        self.close_when(has_finished(launch));
    }
}

fn has_finished(launch: &Event) -> impl Fn() -> Result<bool, Refusal> + use<> {
    let end = Arc::clone(&launch.end);
    move || end.ending().map_or(Ok(false), |time| time.map(|_| true).map_err(|_| Refusal::Deserted))
}

impl<T> fmt::Debug for StreamProducer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamProducer")
            .field("gpu", self.memory.device.gpu())
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for StreamConsumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamConsumer")
            .field("gpu", self.memory.device.gpu())
            .finish_non_exhaustive()
    }
}
