//! What the host does to a queue in device memory. `ring.hpp` has the protocol.
//!
//! The host ends a queue in two ways at once. It sets a request, which any waiting lane carries
//! out, and it launches a kernel that closes the queue, which runs unless the GPU is full.
//! Invariant: only a request is written while kernels use the queue.

use super::builtin;
use super::error::Error;
use super::event::Event;
use super::gpu::Gpu;
use super::kernel::Kernel;
use super::memory::DeviceMemory;
use crate::Refusal;
use crate::device::queue::{END, HEAD, REQUEST, ROOM, STAMPS, STOCK, TAIL, stamp_stride};
use crate::device::{self, CLOSED, Laps};
use crate::launch::{Args, Grid};
use bytemuck::Pod;
use parking_lot::Mutex;
use std::panic::RefUnwindSafe;
use std::thread;

/// The offset of each half of the `request` word.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(super) enum Request {
    Close = REQUEST,
    Abort = REQUEST + 4,
}

pub(super) struct Ring {
    memory: DeviceMemory,
    pub(super) laps: Laps,
    pub(super) handle: device::TryQueue,
    closer: Kernel,
    /// The launches of `closer` that may not have run yet.
    closing: Mutex<Vec<Event>>,
    /// Whether the memory is the crate's, so that a drop is the queue's end.
    is_owned: bool,
}

// No code of the caller's runs under its lock.
impl RefUnwindSafe for Ring {}

impl Ring {
    pub(super) fn new<T: Pod>(gpu: &Gpu, capacity: usize, closer: &str) -> Result<Self, Error> {
        let (laps, bytes) = (Laps::new(capacity)?, device::Queue::bytes::<T>(capacity)?);
        // Loaded now, because loading would wait for the very kernel that a close is to end.
        let closer = builtin::kernel(gpu, closer)?;
        let memory = DeviceMemory::zeroed(gpu, bytes)?;
        let handle = device::TryQueue::at::<T>(memory.address(), capacity).expect("it is aligned");
        Ok(Self { memory, laps, handle, closer, closing: Mutex::default(), is_owned: true })
    }

    /// # Safety
    /// The GPU reaches the queue's memory for as long as this value lives.
    pub(super) unsafe fn borrowed<T: Pod>(
        gpu: &Gpu,
        ring: device::Queue,
        closer: &str,
    ) -> Result<Self, Error> {
        Error::check_item::<T>(ring.laps)?;
        let laps = Laps::new(1usize.checked_shl(ring.laps[0]).unwrap_or(0))?;
        let (address, bytes) = (ring.tail, device::Queue::bytes::<T>(laps.capacity())?);
        let [room, stock] = [ROOM, STOCK].map(|offset| address + offset as u64);
        Ok(Self {
            // SAFETY: promised by the caller.
            memory: unsafe { DeviceMemory::borrowed(gpu, address, bytes) },
            laps,
            handle: device::TryQueue { ring, room, stock },
            closer: builtin::kernel(gpu, closer)?,
            closing: Mutex::default(),
            is_owned: false,
        })
    }

    pub(super) fn end(&self, request: Request) -> Result<(), Error> {
        self.memory.write(request as usize, &[1u32])?;
        let mut args = Args::new();
        args.set(0, &self.handle.ring)?;
        // SAFETY: the kernel touches only this ring's counters.
        let launch =
            unsafe { self.closer.launch(Grid::new([1], [1]).expect("one thread"), &args) }?;
        let mut closing = self.closing.lock();
        closing.retain(|launch| !launch.is_finished());
        closing.push(launch);
        drop(closing);
        while self.memory.load(END)? == 0 {
            thread::yield_now();
        }
        Ok(())
    }

    pub(super) fn len(&self) -> Result<usize, Error> {
        let load = |offset| self.memory.load(offset);
        let (head, tail, end) = (load(HEAD)?, load(TAIL)?, load(END)?);
        let last = if end == 0 { tail } else { end };
        let len = (last & !CLOSED).saturating_sub(head & !CLOSED);
        Ok(len.min(self.laps.capacity() as u64) as usize)
    }

    /// Leaves the words as a kernel's push of `items` would.
    pub(super) fn seed<T: Pod>(&mut self, items: &[T]) -> Result<(), Error> {
        let (memory, capacity) = (&self.memory, self.laps.capacity());
        if items.len() > capacity {
            return Err(Refusal::TooLarge.into());
        } else if memory.load(END)? != 0 {
            return Err(Refusal::Closed.into());
        }
        let _idle = memory.exclude_launches()?;
        if memory.load(END)? != 0 {
            return Err(Refusal::Closed.into());
        } else if items.len() > capacity - self.len()? {
            return Err(Refusal::Full.into());
        }
        let (mut ticket, slots) = (memory.load(TAIL)?, memory.offset_of(self.handle.ring.slots));
        let (first, second) = items.split_at(items.len().min(capacity - self.laps.slot(ticket)));
        for run in [first, second] {
            let (slot, stamp) = (self.laps.slot(ticket), self.laps.full_stamp(ticket));
            memory.write(slots + slot * size_of::<T>(), run)?;
            let stride = stamp_stride::<T>();
            memory.write(
                STAMPS + slot * stride * size_of::<u32>(),
                &vec![stamp; run.len() * stride],
            )?;
            ticket += run.len() as u64;
        }
        memory.store(ROOM, memory.load(ROOM)?.wrapping_sub(items.len() as u64))?;
        memory.store(STOCK, memory.load(STOCK)?.wrapping_add(items.len() as u64))?;
        memory.store(TAIL, ticket)
    }

    pub(super) fn reset(&mut self) -> Result<(), Error> {
        // One that ran later would close the queue again.
        self.closing.get_mut().drain(..).try_for_each(|launch| launch.wait().map(drop))?;
        let _idle = self.memory.exclude_launches()?;
        self.memory.fill(0)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.is_owned {
            // Only a faulted GPU refuses, and nothing waits on that one.
            _ = self.memory.write(Request::Abort as usize, &[1u32]);
        } else {
            // The caller may free the memory next.
            self.closing.get_mut().iter().for_each(|launch| _ = launch.wait());
        }
    }
}
