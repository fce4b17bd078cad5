//! The owner of a pool in device memory.
//!
//! Invariant: the host writes the ring only while no kernel uses the pool.

use super::memory::DeviceMemory;
use super::{buffer::Buffer, error::Error, gpu::Gpu};
use crate::device::COUNT;
use crate::device::pool::{ABORTED, GIVE, Offsets, RING, Slot, TAKE};
use crate::wave::Width;
use crate::{Refusal, device};
use bytemuck::Pod;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

/// Buffers of one cell for each lane on a GPU, lent to one wave at a time. It is the device's
/// [`wavequeue::Pool`](crate::Pool): the host fills it, and kernels take leases.
///
/// ```no_run
/// use wavequeue::cuda::{Gpu, Pool};
/// use wavequeue::launch::{Args, Grid};
/// use wavequeue::wave::Width;
///
/// let gpu = Gpu::new(0)?;
/// let source = r#"
///     #include <wavequeue/wavequeue.hpp>
///     extern "C" __global__ void count(wavequeue::Pool<unsigned> pool) {
///         if (auto lease = pool.take(wavequeue::Wave::active())) *lease += 1;
///     }"#;
/// let kernel = gpu.compile(source)?.kernel("count")?;
/// let mut pool = Pool::new(&gpu, 1, Width::WAVE32)?;
/// pool.fill(&[0u32; 32])?;
/// let mut args = Args::new();
/// args.set(0, &pool.handle())?;
/// // SAFETY: the kernel takes a pool of `u32`, and uses only its leases.
/// unsafe { kernel.launch(Grid::new([4], [256])?, &args) }?.wait()?;
/// assert_eq!(pool.cells()?.iter().sum::<u32>(), 1024);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Pool<T> {
    state: DeviceMemory,
    cells: DeviceMemory,
    offsets: Offsets,
    capacity: usize,
    filled: usize,
    width: Width,
    _cells: PhantomData<Buffer<T>>,
}

impl<T: Pod> Pool<T> {
    /// An empty pool, with room for `capacity` buffers of `width` cells.
    ///
    /// # Errors
    /// If the pool would have no bytes, over 2^31 buffers or 2^32 cells, or the GPU has no room.
    pub fn new(gpu: &Gpu, capacity: usize, width: Width) -> Result<Self, Error> {
        Self::empty(gpu, capacity, width, |bytes| DeviceMemory::zeroed(gpu, bytes))
    }

    /// A full pool, whose cells are the `capacity * width` items at the address `cells`, as they
    /// are. In [`Pinned`](super::Pinned) memory, a proxy thread can write its replies to them.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    ///
    /// # Safety
    /// The GPU reaches that many aligned items there, for as long as the pool or its handle is used.
    pub unsafe fn over(
        gpu: &Gpu,
        cells: u64,
        capacity: usize,
        width: Width,
    ) -> Result<Self, Error> {
        // SAFETY: promised by the caller.
        let cells = |bytes| Ok(unsafe { DeviceMemory::borrowed(gpu, cells, bytes) });
        let mut pool = Self::empty(gpu, capacity, width, cells)?;
        let laps = pool.offsets.laps;
        let slot =
            |nth| [(nth * width.get()) as u32, laps.full_stamp(nth as u64), 0, 0, 0, 0, 0, 0];
        pool.state.write(RING, &(0..capacity).map(slot).collect::<Vec<Slot>>())?;
        pool.state.store(GIVE, capacity as u64)?;
        pool.filled = capacity;
        Ok(pool)
    }

    /// The host's calls on a pool in memory of your own, as `handle` describes it.
    ///
    /// # Errors
    /// If the handle was made for cells of another size.
    ///
    /// # Safety
    /// The handle is from `at`, its memory has been zeroed, and nothing has filled it. That stays
    /// allocated on this GPU until the result is dropped. No launch of your own uses the pool during
    /// a [`fill`](Self::fill).
    pub unsafe fn from_handle(gpu: &Gpu, handle: device::Pool) -> Result<Self, Error> {
        Error::check_item::<T>(handle.laps)?;
        let capacity = handle.capacity as usize;
        let width = Width::new(handle.width as usize).expect("`at` was given a width");
        let offsets = Offsets::new::<T>(capacity, width)?;
        // SAFETY: promised by the caller.
        let [state, cells] =
            [(handle.state, offsets.cells), (handle.cells, offsets.bytes - offsets.cells)]
                .map(|(address, bytes)| unsafe { DeviceMemory::borrowed(gpu, address, bytes) });
        Ok(Self { state, cells, offsets, capacity, filled: 0, width, _cells: PhantomData })
    }

    fn empty(
        gpu: &Gpu,
        capacity: usize,
        width: Width,
        cells: impl FnOnce(usize) -> Result<DeviceMemory, Error>,
    ) -> Result<Self, Error> {
        let offsets = Offsets::new::<T>(capacity, width)?;
        let state = DeviceMemory::zeroed(gpu, offsets.cells)?;
        let cells = cells(offsets.bytes - offsets.cells)?;
        Ok(Self { state, cells, offsets, capacity, filled: 0, width, _cells: PhantomData })
    }

    /// Adds a copy of `buffer`, and returns its base: 0 for the first, the width for the second,
    /// and so on.
    ///
    /// # Errors
    /// [`Error::Refused`] if the pool is full, or `buffer` does not have one cell for each lane.
    /// [`Error::InUse`] if a launch that was given the pool is still running after a second.
    pub fn fill(&mut self, buffer: &[T]) -> Result<usize, Error> {
        if buffer.len() != self.width.get() {
            return Err(Refusal::WrongWidth { width: self.width.get() as u8 }.into());
        } else if self.filled == self.capacity {
            return Err(Refusal::Full.into());
        }
        let _idle = self.state.exclude_launches()?;
        let (base, ticket) = (self.filled * self.width.get(), self.state.load(GIVE)?);
        self.cells.write(base * size_of::<T>(), buffer)?;
        let word = [base as u32, self.offsets.laps.full_stamp(ticket)];
        self.state.write(RING + self.offsets.laps.slot(ticket) * size_of::<Slot>(), &word)?;
        self.state.store(GIVE, ticket + 1)?;
        self.filled += 1;
        Ok(base)
    }

    /// The argument for a kernel's `wavequeue::Pool<T>` parameter.
    #[must_use]
    pub fn handle(&self) -> device::Pool {
        let handle = device::Pool::at::<T>(self.state.address(), self.capacity, self.width);
        device::Pool { cells: self.cells.address(), ..handle.expect("it is aligned") }
    }

    /// Ends every wait for a buffer, now and later, with `Status::aborted`. Leases stay valid.
    pub fn abort(&self) -> Result<(), Error> {
        self.state.store(ABORTED, 1)
    }

    /// The number of buffers that are not lent. It is an estimate while a kernel uses the pool.
    pub fn len(&self) -> Result<usize, Error> {
        let (claims, given) = (self.state.load(TAKE)? & COUNT, self.state.load(GIVE)?);
        Ok(given.saturating_sub(claims).min(self.capacity as u64) as usize)
    }

    /// Whether every buffer is lent.
    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.len()? == 0)
    }

    /// The bases that are not lent, next first. It is exact while no kernel uses the pool.
    pub fn bases(&self) -> Result<Vec<usize>, Error> {
        let mut ring = vec![Slot::default(); self.offsets.laps.capacity()];
        let mut holders = vec![0u32; self.filled];
        self.state.read(RING, &mut ring)?;
        self.state.read(self.offsets.holders, &mut holders)?;
        let mut tickets = HashMap::new();
        for ticket in (self.state.load(TAKE)? & COUNT..self.state.load(GIVE)?).take(ring.len()) {
            let [base, stamp, ..] = ring[self.offsets.laps.slot(ticket)];
            tickets.extend(
                (stamp == self.offsets.laps.full_stamp(ticket)).then_some((base as usize, ticket)),
            );
        }
        let free = (0..self.filled).filter(|&buffer| holders[buffer] == 0);
        let mut bases: Vec<_> = free.map(|buffer| buffer * self.width.get()).collect();
        // After an abort, a base may have no ticket to come.
        bases.sort_by_key(|base| tickets.get(base).unwrap_or(&u64::MAX));
        Ok(bases)
    }

    /// A copy of the cells that have been filled.
    pub fn cells(&self) -> Result<Vec<T>, Error> {
        let mut cells = vec![T::zeroed(); self.filled * self.width.get()];
        self.cells.read(0, &mut cells)?;
        Ok(cells)
    }

    /// The number of buffers that the pool has room for.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The number of cells in a buffer.
    #[must_use]
    pub fn width(&self) -> Width {
        self.width
    }
}

impl<T> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("capacity", &self.capacity)
            .field("width", &self.width)
            .finish_non_exhaustive()
    }
}
