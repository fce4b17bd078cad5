//! Slots that a producer fills where they lie.
//!
//! Invariant: the first `len` slots of a draft hold items that it owns. Safe code gets no reference
//! to a slot, since in a segment another process could change what it refers to.

use super::producer::Producer;
use super::reservation::Reservation;
use crate::ring::{Position, Slots, drop_runs};
use crate::sync::{Call, WaitLimit};
use crate::{PushError, PushSliceError, Refusal};
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

impl<T> Producer<T> {
    /// Reserves exactly `count` slots to fill in place, waiting until there is room for them all. No
    /// smaller call overtakes it meanwhile, as with [`push_wave`](Self::push_wave).
    ///
    /// More than the capacity is refused at once, with [`Refusal::TooLarge`].
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn write(&self, count: usize) -> Result<Draft<'_, T>, Refusal> {
        let _call = Call::begin("write");
        self.write_within(count, WaitLimit::Forever)
    }

    /// Like [`write`](Self::write), without waiting.
    #[inline]
    pub fn try_write(&self, count: usize) -> Result<Draft<'_, T>, Refusal> {
        self.write_within(count, WaitLimit::Try)
    }

    /// Like [`write`](Self::write), waiting for `timeout` at most.
    pub fn write_timeout(&self, count: usize, timeout: Duration) -> Result<Draft<'_, T>, Refusal> {
        self.write_within(count, WaitLimit::For(timeout))
    }

    /// Like [`write`](Self::write), as a future. Dropping it before it completes changes nothing.
    pub async fn write_async(&self, count: usize) -> Result<Draft<'_, T>, Refusal> {
        Ok(match count {
            0 => self.draft(None, 0),
            _ => self.draft(Some(self.0.claim_async(self.room_for(count)?).await?), count),
        })
    }

    #[inline(always)]
    fn write_within(&self, count: usize, limit: WaitLimit) -> Result<Draft<'_, T>, Refusal> {
        Ok(match count {
            0 => self.draft(None, 0),
            _ => self.draft(Some(self.0.claim(self.room_for(count)?, limit)?), count),
        })
    }

    #[inline(always)]
    fn draft<'a>(&'a self, reservation: Option<Reservation<'a>>, count: usize) -> Draft<'a, T> {
        let slot = reservation.as_ref().map_or(0, |reserved| reserved.run().slot);
        let slots = &self.0.slots;
        Draft { slots, slot, len: 0, capacity: count, reservation, items: PhantomData }
    }
}

/// Slots that are filled in place, from the first on. [`commit`](Self::commit) sends the items
/// written so far. Dropping the draft, as a panic does, drops them and sends nothing.
///
/// Other producers wait until then, and their `try_` calls report [`Refusal::Busy`]. So a thread that
/// holds a draft and pushes to the same queue waits for itself.
///
/// ```
/// let (tx, rx) = wavequeue::bounded(8);
///
/// let mut draft = tx.write(5)?;
/// draft.push(1)?;
/// draft.fill([2, 3]);
/// assert!(rx.is_empty());
/// draft.commit()?;
/// assert!(rx.try_iter().eq([1, 2, 3]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A short-lived item cannot be passed off as a long-lived one:
///
/// ```compile_fail,E0597
/// let (tx, rx) = wavequeue::bounded::<&'static str>(1);
/// let local = String::from("gone");
/// tx.write(1).unwrap().push(&local);
/// ```
#[must_use = "a draft sends nothing until it is committed"]
pub struct Draft<'a, T> {
    slots: &'a Slots<T>,
    slot: usize,
    len: usize,
    capacity: usize,
    /// Absent if the draft has no slots. Dropped after the items, even if one of them panics.
    reservation: Option<Reservation<'a>>,
    /// Invariant in `T`, as the queue is.
    items: PhantomData<&'a mut [T]>,
}

impl<T> Draft<'_, T> {
    /// Writes `value` to the next slot, or gives it back with [`Refusal::Full`] if none is left.
    #[inline]
    pub fn push(&mut self, value: T) -> Result<(), PushError<T>> {
        if self.room() == 0 {
            return Err(PushError::new(self.shortage(), value));
        }
        // SAFETY: the slot is reserved, and comes after those that hold items.
        unsafe { self.slots.put(self.next_slot(), value) };
        self.len += 1;
        Ok(())
    }

    /// Writes what `items` yields until it ends or no slot is left, and returns how many that was.
    /// It draws no item that does not fit, so pass `&mut items` to keep the rest.
    #[inline]
    pub fn fill(&mut self, items: impl IntoIterator<Item = T>) -> usize {
        let (mut items, before) = (items.into_iter(), self.len);
        for run in self.spare_runs() {
            for index in 0..run.len() {
                let Some(item) = items.next() else { return self.len - before };
                // SAFETY: the slot is reserved, and is the next after those that hold items.
                unsafe { run.cast::<T>().add(index).write(item) };
                self.len += 1;
            }
        }
        self.len - before
    }

    /// The slots that are left: those before the ring wraps, and those after. Write items to the
    /// first of them, and then call [`set_len`](Self::set_len).
    ///
    /// # Safety
    /// For a queue between threads, nothing. In a segment, no process writes the memory except through
    /// this crate while the slices are in use, and the caller writes no uninitialised byte.
    ///
    /// ```
    /// let (tx, rx) = wavequeue::bounded(8);
    /// let mut draft = tx.write(2)?;
    /// // SAFETY: the queue is not in a segment, and both slots are written before they count.
    /// unsafe {
    ///     let (first, second) = draft.spare_slots();
    ///     first.iter_mut().chain(second).for_each(|slot| _ = slot.write(7));
    ///     draft.set_len(2);
    /// }
    /// draft.commit()?;
    /// assert!(rx.try_iter().eq([7, 7]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub unsafe fn spare_slots(&mut self) -> (&mut [MaybeUninit<T>], &mut [MaybeUninit<T>]) {
        let [first, second] = self.spare_runs().map(|run| run as *mut [MaybeUninit<T>]);
        // SAFETY: the runs are reserved and apart, and the caller answers for other processes.
        unsafe { (&mut *first, &mut *second) }
    }

    /// Counts the first `len` slots as written, and drops nothing.
    ///
    /// # Safety
    /// Those slots hold items.
    ///
    /// # Panics
    /// If `len` is more than the draft's [`capacity`](Self::capacity).
    #[inline]
    pub unsafe fn set_len(&mut self, len: usize) {
        assert!(len <= self.capacity, "a draft of {} slots cannot hold {len} items", self.capacity);
        self.len = len;
    }

    /// Keeps the first `len` items, and drops the rest. Their slots can be written again.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        if len < self.len {
            let surplus = mem::replace(&mut self.len, len) - len;
            // SAFETY: the slots hold items, which the draft no longer counts.
            unsafe { drop_runs(self.slots.to_write(self.next_slot(), surplus)) }
        }
    }

    /// Sends the items written so far, together, and frees the other slots. Returns the position of
    /// the last item. With no items it always succeeds, as a push of nothing does.
    ///
    /// If the queue has been closed meanwhile, the error holds the items, and allocates to do so.
    #[inline]
    pub fn commit(mut self) -> Result<Position, PushError<Vec<T>>> {
        if self.is_inherited() {
            return Err(PushError::new(Refusal::NoSeat, Vec::new()));
        }
        let Some(reservation) = self.reservation.as_mut().filter(|_| self.len > 0) else {
            return Ok(Position::default());
        };
        let (start, len) = (reservation.run().start, mem::take(&mut self.len));
        match reservation.publish(len) {
            Ok(()) => Ok(start.after(len)),
            // SAFETY: the items were not published, and no producer locks a closed end, so their
            // slots are still the draft's.
            Err(refusal) => Err(unsafe { take_back(self.slots, self.slot, len, refusal) }),
        }
    }

    /// The number of items written.
    #[must_use]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no item has been written.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of slots reserved.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The slots that are left. A forked child has none: they are its parent's.
    #[inline]
    fn room(&self) -> usize {
        if self.is_inherited() { 0 } else { self.capacity - self.len }
    }

    fn shortage(&self) -> Refusal {
        if self.is_inherited() { Refusal::NoSeat } else { Refusal::Full }
    }

    #[inline]
    fn is_inherited(&self) -> bool {
        self.reservation.as_ref().is_some_and(Reservation::is_inherited)
    }

    #[inline]
    fn next_slot(&self) -> usize {
        self.slots.after(self.slot, self.len)
    }

    #[inline]
    fn spare_runs(&self) -> [*mut [T]; 2] {
        self.slots.to_write(self.next_slot(), self.room())
    }
}

impl<T: Copy> Draft<'_, T> {
    /// Copies `items` to the next slots. If they do not all fit, it copies as many as do, and reports
    /// [`Refusal::Full`].
    #[inline]
    pub fn push_slice(&mut self, items: &[T]) -> Result<(), PushSliceError> {
        let count = items.len().min(self.room());
        // SAFETY: the slots are reserved, and come after those that hold items.
        unsafe { self.slots.copy_in(self.next_slot(), &items[..count]) };
        self.len += count;
        if count < items.len() { Err(PushSliceError::new(self.shortage(), count)) } else { Ok(()) }
    }
}

/// The error of a refused commit.
///
/// # Safety
/// The `len` slots from `slot` on are the caller's, and hold items that nobody else will take.
#[cold]
unsafe fn take_back<T>(
    slots: &Slots<T>,
    slot: usize,
    len: usize,
    refusal: Refusal,
) -> PushError<Vec<T>> {
    // SAFETY: promised by the caller.
    let items = (0..len).map(|index| unsafe { slots.take(slots.after(slot, index)) });
    PushError::new(refusal, items.collect())
}

impl<T> Drop for Draft<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.truncate(0);
    }
}

// A panic leaves a draft with whole items, and they cannot be borrowed.
impl<T> UnwindSafe for Draft<'_, T> {}
impl<T> RefUnwindSafe for Draft<'_, T> {}

impl<T> fmt::Debug for Draft<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("len", &self.len).field("capacity", &self.capacity).finish()
    }
}
