//! The owner of a pool in device memory.
//!
//! Invariant: the host writes the ring only while no kernel uses the pool.

use super::memory::DeviceMemory;
use super::queue::SPACING;
use super::{Buffer, Error, Gpu};
use crate::memory::LINE;
use crate::stream::Laps;
use crate::wave::Width;
use crate::{CapacityError, Refusal};
use bytemuck::Pod;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

/// The words of the header's `PoolState`. The ring and the holders follow.
#[derive(Clone, Copy)]
enum Word {
    Take,
    Give,
    Aborted,
}

const RING: usize = Word::Aborted as usize * SPACING + LINE;

/// The header's `PoolSlot`: a base, its stamp, and padding.
type Slot = [u32; 8];

fn holders_offset(laps: Laps) -> usize {
    RING + laps.capacity() * size_of::<Slot>()
}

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
    capacity: usize,
    /// The ring's slots, which are at least `capacity`.
    laps: Laps,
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
        let slot =
            |nth| [(nth * width.get()) as u32, pool.full_stamp(nth as u64), 0, 0, 0, 0, 0, 0];
        pool.state.write(RING, &(0..capacity).map(slot).collect::<Vec<Slot>>())?;
        pool.store(Word::Give, capacity as u64)?;
        pool.filled = capacity;
        Ok(pool)
    }

    fn empty(
        gpu: &Gpu,
        capacity: usize,
        width: Width,
        cells: impl FnOnce(usize) -> Result<DeviceMemory, Error>,
    ) -> Result<Self, Error> {
        let bytes = u32::try_from(capacity.saturating_mul(width.get()))
            .ok()
            .filter(|_| capacity <= 1 << 31)
            .and_then(|cells| size_of::<T>().checked_mul(cells as usize))
            .ok_or(CapacityError::TooLarge(capacity))?;
        if bytes == 0 {
            return Err(CapacityError::Zero.into());
        }
        let laps = Laps { shift: capacity.next_power_of_two().ilog2() };
        let state = DeviceMemory::zeroed(gpu, holders_offset(laps) + capacity * size_of::<u32>())?;
        let cells = cells(bytes)?;
        Ok(Self { state, cells, capacity, laps, filled: 0, width, _cells: PhantomData })
    }

    /// Adds a copy of `buffer`, and returns its base: 0 for the first, the width for the second,
    /// and so on. Call it only while no kernel uses the pool.
    ///
    /// # Errors
    /// [`Error::Refused`] if the pool is full, or `buffer` does not have one cell for each lane.
    pub fn fill(&mut self, buffer: &[T]) -> Result<usize, Error> {
        if buffer.len() != self.width.get() {
            return Err(Refusal::WrongWidth { width: self.width.get() as u8 }.into());
        } else if self.filled == self.capacity {
            return Err(Refusal::Full.into());
        }
        let (base, ticket) = (self.filled * self.width.get(), self.load(Word::Give)?);
        self.cells.write(base * size_of::<T>(), buffer)?;
        let word = [base as u32, self.full_stamp(ticket)];
        self.state.write(RING + self.laps.slot(ticket) * size_of::<Slot>(), &word)?;
        self.store(Word::Give, ticket + 1)?;
        self.filled += 1;
        Ok(base)
    }

    /// The argument for a kernel's `wavequeue::Pool<T>` parameter.
    #[must_use]
    pub fn handle(&self) -> impl Pod + use<T> {
        let state = self.state.address();
        let [ring, holders] = [RING, holders_offset(self.laps)].map(|at| state + at as u64);
        let shape = bytemuck::cast([self.capacity as u32, self.width.get() as u32]);
        [state, ring, holders, self.cells.address(), shape, self.laps.word::<T>()]
    }

    /// Ends every wait for a buffer, now and later, with `Status::aborted`. Leases stay valid.
    pub fn abort(&self) -> Result<(), Error> {
        self.store(Word::Aborted, 1)
    }

    /// The bases that are not lent, next first. It is exact while no kernel uses the pool.
    pub fn bases(&self) -> Result<Vec<usize>, Error> {
        let mut ring = vec![Slot::default(); self.laps.capacity()];
        let mut holders = vec![0u32; self.filled];
        self.state.read(RING, &mut ring)?;
        self.state.read(holders_offset(self.laps), &mut holders)?;
        let mut tickets = HashMap::new();
        for ticket in (self.load(Word::Take)?..self.load(Word::Give)?).take(ring.len()) {
            let [base, stamp, ..] = ring[self.laps.slot(ticket)];
            tickets.extend((stamp == self.full_stamp(ticket)).then_some((base as usize, ticket)));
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

    /// The stamp of a slot that holds this ticket's base.
    fn full_stamp(&self, ticket: u64) -> u32 {
        ((ticket >> self.laps.shift) as u32) << 1 | 1
    }

    fn load(&self, word: Word) -> Result<u64, Error> {
        let mut value = [0];
        self.state.read(word as usize * SPACING, &mut value)?;
        Ok(value[0])
    }

    fn store(&self, word: Word, value: u64) -> Result<(), Error> {
        self.state.write(word as usize * SPACING, &[value])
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
