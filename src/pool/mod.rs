//! A pool of wave-sized buffers, lent first come, first served.
//!
//! Invariant: the number of each buffer is either in the queue, or held by one wave's leases. The
//! last of them to be dropped puts it back.

mod convoy;

use crate::memory::Allocation;
use crate::queue;
use crate::sync::{self, AtomicU32, Call, Tracker, WaitLimit};
use crate::wait::Order;
use crate::wave::{Lane, Operation, Width};
use crate::{CapacityError, Consumer, Mask, Producer, PushError, Refusal};
use convoy::Convoy;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Duration;
use std::{fmt, ptr};

/// Room in the queue beyond the pool's capacity. In a queue that is nearly full, every return would
/// have to read the takers' cursor.
const SPARE_SLOTS: usize = if sync::TUNED { 128 } else { 0 };

/// Buffers of one cell for each lane, lent to one wave at a time.
///
/// The host fills the pool. A wave's leader takes a buffer's base from a ticket-locked queue, and
/// the lane of each rank gets the cell at `base + rank`. Cells keep their values between leases.
///
/// ```
/// use wavequeue::{Mask, Pool, wave::Width};
///
/// let mut pool = Pool::new(1, Width::WAVE32)?;
/// pool.fill(vec![0u64; 32])?;
///
/// let mut lease = pool.take(Mask::from_bits(0b101))?;
/// lease.copy_from_slice(&[7, 9]);
/// assert!(pool.try_take(Mask::first(1)).is_err());
/// drop(lease);
/// assert_eq!(pool.available(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A cell cannot be read after its buffer has gone back:
///
/// ```compile_fail,E0505
/// # let pool = wavequeue::Pool::<u64>::new(1, wavequeue::wave::Width::WAVE32).unwrap();
/// let lease = pool.take(wavequeue::Mask::first(1)).unwrap();
/// let reply = &lease[0];
/// drop(lease);
/// println!("{reply}");
/// ```
///
/// Nor can a lease outlive its pool:
///
/// ```compile_fail,E0505
/// # let pool = wavequeue::Pool::<u64>::new(1, wavequeue::wave::Width::WAVE32).unwrap();
/// let lease = pool.take(wavequeue::Mask::first(1));
/// drop(pool);
/// ```
pub struct Pool<T> {
    give: Producer<usize>,
    take: Consumer<usize>,
    convoy: Convoy,
    cells: Allocation,
    tracker: Tracker,
    /// For each buffer that has been filled, the number of lanes that have a lease on it.
    holders: Vec<AtomicU32>,
    capacity: usize,
    width: Width,
    /// Owns the cells, and is invariant in `T`.
    _cells: PhantomData<*mut T>,
}

// SAFETY: the pool owns its cells.
unsafe impl<T: Send> Send for Pool<T> {}
// SAFETY: a cell is reached through one lease at a time, as if through a mutex.
unsafe impl<T: Send> Sync for Pool<T> {}

impl<T> Pool<T> {
    /// An empty pool, with room for `capacity` buffers of `width` cells.
    ///
    /// # Errors
    /// If `capacity` is zero or too large, or there is no memory for it.
    pub fn new(capacity: usize, width: Width) -> Result<Self, CapacityError> {
        if capacity == 0 {
            return Err(CapacityError::Zero);
        }
        let len = capacity.checked_mul(width.get()).ok_or(CapacityError::TooLarge(capacity))?;
        let cells = Allocation::array::<T>(len)?;
        // Only takers need an order: there is always room to give a buffer back.
        let orders = [Order::Barging, Order::Ticketed];
        let (give, take) = queue::with_orders(capacity.saturating_add(SPARE_SLOTS), orders, None)
            .map_err(|error| match error {
            CapacityError::TooLarge(_) => CapacityError::TooLarge(capacity),
            error => error,
        })?;
        let tracker = Tracker::new(cells.base().cast::<T>(), len);
        Ok(Self {
            give,
            take,
            convoy: Convoy::default(),
            cells,
            tracker,
            holders: Vec::new(),
            capacity,
            width,
            _cells: PhantomData,
        })
    }

    /// Adds a buffer, and returns its base: 0 for the first, the width for the second, and so on.
    ///
    /// # Errors
    /// Gives the buffer back if the pool is [`Full`](Refusal::Full), or with
    /// [`WrongWidth`](Refusal::WrongWidth) unless it has one cell for each lane.
    pub fn fill(&mut self, buffer: Vec<T>) -> Result<usize, PushError<Vec<T>>> {
        if buffer.len() != self.width.get() {
            return Err(PushError::new(
                Refusal::WrongWidth { width: self.width.get() as u8 },
                buffer,
            ));
        } else if self.holders.len() == self.capacity() {
            return Err(PushError::new(Refusal::Full, buffer));
        }
        let base = self.holders.len() * self.width.get();
        self.holders.push(AtomicU32::new(0));
        for (index, cell) in (base..).zip(buffer) {
            // SAFETY: the cell is in the array, and was never filled.
            unsafe { self.cells(index..index + 1).cast::<T>().write(cell) };
        }
        self.give_back(self.holders.len() - 1);
        Ok(base)
    }

    /// Takes a buffer for a wave that one thread drives, waiting for one to come back. The lease
    /// has a cell for each active lane, in order of rank.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn take(&self, mask: Mask) -> Result<Lease<'_, T>, Refusal> {
        let _call = Call::begin("take");
        self.take_within(mask, WaitLimit::Forever)
    }

    /// Like [`take`](Self::take), without waiting.
    pub fn try_take(&self, mask: Mask) -> Result<Lease<'_, T>, Refusal> {
        self.take_within(mask, WaitLimit::Try)
    }

    /// Like [`take`](Self::take), waiting for `timeout` at most.
    pub fn take_timeout(&self, mask: Mask, timeout: Duration) -> Result<Lease<'_, T>, Refusal> {
        self.take_within(mask, WaitLimit::For(timeout))
    }

    /// Like [`take`](Self::take), as a future. It takes a ticket at the first poll that cannot go ahead,
    /// and holds up later calls if its turn comes and it is not polled again.
    ///
    /// If it is dropped before it completes, no buffer has been taken.
    pub async fn take_async(&self, mask: Mask) -> Result<Lease<'_, T>, Refusal> {
        mask.check_fits(self.width.get())?;
        Ok(self.lease(self.take.pop_async().await?, 0..mask.count(), false))
    }

    #[inline(always)]
    fn take_within(&self, mask: Mask, limit: WaitLimit) -> Result<Lease<'_, T>, Refusal> {
        let buffer = self.take_buffer(mask, limit)?;
        Ok(self.lease(buffer, 0..mask.count(), false))
    }

    /// [`take`](Self::take) for lanes that are threads. Every lane in `mask` calls it, and gets a
    /// lease on its own cell. The lanes may then part: the buffer goes back with the last lease.
    ///
    /// # Panics
    /// As [`Lane::ballot`] does.
    #[cfg_attr(loom, track_caller)]
    pub fn take_lane(&self, lane: &mut Lane, mask: Mask) -> Result<LaneLease<'_, T>, Refusal> {
        let _call = Call::begin("take_lane");
        self.take_lane_within(lane, mask, WaitLimit::Forever)
    }

    /// Like [`take_lane`](Self::take_lane), waiting only for the other lanes.
    pub fn try_take_lane(&self, lane: &mut Lane, mask: Mask) -> Result<LaneLease<'_, T>, Refusal> {
        self.take_lane_within(lane, mask, WaitLimit::Try)
    }

    /// Like [`take_lane`](Self::take_lane), waiting for a buffer for the leader's `timeout` at most.
    pub fn take_lane_timeout(
        &self,
        lane: &mut Lane,
        mask: Mask,
        timeout: Duration,
    ) -> Result<LaneLease<'_, T>, Refusal> {
        self.take_lane_within(lane, mask, WaitLimit::For(timeout))
    }

    fn take_lane_within(
        &self,
        lane: &mut Lane,
        mask: Mask,
        limit: WaitLimit,
    ) -> Result<LaneLease<'_, T>, Refusal> {
        let operation = Operation::Take(ptr::from_ref(self).addr());
        let [buffer, _] = lane.elect(mask, operation, || {
            let buffer = self.take_buffer(mask, limit)?;
            self.holders[buffer].store(mask.count() as u32, Relaxed);
            Ok([buffer as u64, 0])
        })?;
        let rank = mask.rank(lane.id());
        Ok(LaneLease(self.lease(buffer as usize, rank..rank + 1, true)))
    }

    #[inline(always)]
    fn take_buffer(&self, mask: Mask, limit: WaitLimit) -> Result<usize, Refusal> {
        mask.check_fits(self.width.get())?;
        self.convoy.arrive(&self.take, limit);
        self.take.pop_within(limit)
    }

    #[inline]
    fn lease(&self, buffer: usize, ranks: Range<usize>, is_shared: bool) -> Lease<'_, T> {
        let base = buffer * self.width.get();
        let cells = base + ranks.start..base + ranks.end;
        self.tracker.write(cells.clone());
        let holders = is_shared.then(|| &self.holders[buffer]);
        Lease { pool: self, buffer, cells, holders, _cells: PhantomData }
    }

    #[inline]
    fn give_back(&self, buffer: usize) {
        let pushed = self.give.push_within(buffer, WaitLimit::Uncancellable);
        pushed.expect("the queue has room for every buffer, and is never closed");
    }

    fn cells(&self, range: Range<usize>) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(
            self.cells.base().cast::<T>().as_ptr().wrapping_add(range.start),
            range.len(),
        )
    }

    /// Sets how long a call spins before it sleeps, as [`Consumer::set_spin`] does.
    pub fn set_spin(&mut self, spin: Duration) {
        self.take.set_spin(spin);
    }

    /// The number of buffers that are not lent out.
    #[must_use]
    pub fn available(&self) -> usize {
        self.take.len()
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

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        // SAFETY: these are the cells that were filled, and no lease is left.
        unsafe { self.cells(0..self.holders.len() * self.width.get()).drop_in_place() }
    }
}

impl<T> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("available", &self.available())
            .field("capacity", &self.capacity())
            .field("width", &self.width)
            .finish()
    }
}

/// A wave's cells in a [`Pool`], indexed by rank. Dropping it gives the buffer back.
#[must_use = "dropping a lease gives the buffer back at once"]
pub struct Lease<'a, T> {
    pool: &'a Pool<T>,
    buffer: usize,
    cells: Range<usize>,
    /// The number of leases on the buffer, if each lane has its own.
    holders: Option<&'a AtomicU32>,
    /// Makes the lease `Sync` only if `T` is.
    _cells: PhantomData<&'a mut [T]>,
}

impl<T> Lease<'_, T> {
    /// The buffer's base, which is the index of its first cell in the pool.
    #[must_use]
    pub fn base(&self) -> usize {
        self.buffer * self.pool.width.get()
    }
}

impl<T> Deref for Lease<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.pool.tracker.read(self.cells.clone());
        // SAFETY: the cells are filled, and no other lease covers them.
        unsafe { &*self.pool.cells(self.cells.clone()) }
    }
}

impl<T> DerefMut for Lease<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.pool.tracker.write(self.cells.clone());
        // SAFETY: as in `deref`, and the lease is borrowed uniquely.
        unsafe { &mut *self.pool.cells(self.cells.clone()) }
    }
}

impl<T> Drop for Lease<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // AcqRel: pairs with the same decrement in the buffer's other leases, so that the base goes
        // back after every lane's last access.
        let is_last = self.holders.is_none_or(|holders| holders.fetch_sub(1, AcqRel) == 1);
        if is_last && !sync::has_failed() {
            self.pool.give_back(self.buffer);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Lease<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease").field("base", &self.base()).field("cells", &&**self).finish()
    }
}

/// One lane's cell in a [`Pool`]. The buffer goes back when all its lanes have dropped theirs.
#[derive(Debug)]
#[must_use = "dropping a lease gives up the cell at once"]
pub struct LaneLease<'a, T>(Lease<'a, T>);

impl<T> LaneLease<'_, T> {
    /// The buffer's base, as the leader broadcast it.
    #[must_use]
    pub fn base(&self) -> usize {
        self.0.base()
    }

    /// The cell's index in the pool: `base + rank`.
    #[must_use]
    pub fn index(&self) -> usize {
        self.0.cells.start
    }
}

impl<T> Deref for LaneLease<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0[0]
    }
}

impl<T> DerefMut for LaneLease<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0[0]
    }
}
