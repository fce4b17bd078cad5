//! Items that a consumer reads where they lie.

use super::reservation::Reservation;
use super::ring::Run;
use super::shared::drop_runs;
use super::{Position, Slots};
use crate::sync::AtomicU64;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::Release;
use std::thread::panicking;
use std::{fmt, iter, slice};

/// Items read in place. Dropping the batch drops them, frees their slots and makes them count as
/// handled, so a proxy thread finishes its work on them first.
///
/// If a thread panics or a process dies holding a batch, the items are not handled, and the next
/// consumer gets them.
///
/// ```
/// let (tx, rx) = wavequeue::bounded(8);
/// let position = tx.push_slice(&[1, 2, 3])?;
///
/// let batch = rx.read(8)?;
/// assert_eq!(batch.iter().sum::<i32>(), 6);
/// assert!(!tx.is_handled(position));
/// drop(batch);
/// assert!(tx.is_handled(position));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// An item cannot be read after its slot is free:
///
/// ```compile_fail,E0505
/// # let (tx, rx) = wavequeue::bounded::<u8>(1);
/// let batch = rx.read(1).unwrap();
/// let item = batch.iter().next().unwrap();
/// drop(batch);
/// println!("{item}");
/// ```
#[must_use = "dropping a batch discards its items"]
pub struct Batch<'a, T> {
    slots: &'a Slots<T>,
    slot: usize,
    /// Dropped after the items, even if one of them panics.
    loan: Loan<'a>,
    /// Whether the thread was already unwinding when it took the batch.
    was_panicking: bool,
    /// Makes the batch `Sync` only if `T` is.
    items: PhantomData<&'a mut [T]>,
}

/// Frees `len` slots when dropped.
struct Loan<'a> {
    lender: Option<Lender<'a>>,
    start: Position,
    len: usize,
}

enum Lender<'a> {
    Queue(Reservation<'a>),
    /// A stream's consumer, by its cursor.
    #[cfg_attr(
        not(any(feature = "cuda", feature = "shm")),
        allow(dead_code, reason = "for streams")
    )]
    Stream(&'a AtomicU64),
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        match self.lender.take() {
            Some(Lender::Queue(reservation)) => drop(reservation.publish(self.len)),
            // Release: pairs with the load of the cursor in the header's `HostCursor::handled`.
            Some(Lender::Stream(cursor)) => cursor.store(self.start.after(self.len).get(), Release),
            None => {}
        }
    }
}

impl<'a, T> Batch<'a, T> {
    pub(super) fn of_queue(slots: &'a Slots<T>, reservation: Reservation<'a>) -> Self {
        reservation.claim();
        let Run { start, slot, len } = reservation.run();
        Self {
            slots,
            slot,
            loan: Loan { lender: Some(Lender::Queue(reservation)), start, len },
            was_panicking: panicking(),
            items: PhantomData,
        }
    }

    /// # Safety
    /// The `len` slots from `slot` on hold items, and are the caller's until `cursor` passes them.
    #[cfg_attr(
        not(any(feature = "cuda", feature = "shm")),
        allow(dead_code, reason = "for streams")
    )]
    pub(crate) unsafe fn of_stream(
        slots: &'a Slots<T>,
        slot: usize,
        cursor: &'a AtomicU64,
        start: Position,
        len: usize,
    ) -> Self {
        Self {
            slots,
            slot,
            loan: Loan { lender: Some(Lender::Stream(cursor)), start, len },
            was_panicking: panicking(),
            items: PhantomData,
        }
    }

    /// The items in order: those before the ring wraps, and those after.
    #[must_use]
    pub fn as_slices(&self) -> (&[T], &[T]) {
        let [first, second] = self.slots.to_read(self.slot, self.len());
        // SAFETY: the slots hold items, and are this batch's until it is dropped.
        unsafe { (&*first, &*second) }
    }

    /// The items in order.
    pub fn iter(&self) -> iter::Chain<slice::Iter<'_, T>, slice::Iter<'_, T>> {
        let (first, second) = self.as_slices();
        first.iter().chain(second)
    }

    /// The number of items.
    #[must_use]
    pub fn len(&self) -> usize {
        self.loan.len
    }

    /// Whether the batch has been truncated to nothing.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the last item.
    #[must_use]
    pub fn position(&self) -> Position {
        self.loan.start.after(self.len())
    }

    /// Keeps the first `len` items, and leaves the rest in the queue for the next call.
    pub fn truncate(&mut self, len: usize) {
        self.loan.len = self.loan.len.min(len);
    }
}

impl<T> Drop for Batch<'_, T> {
    fn drop(&mut self) {
        if panicking() && !self.was_panicking {
            self.truncate(0);
        }
        // SAFETY: the slots hold items, and the loan frees them next.
        unsafe { drop_runs(self.slots.to_read(self.slot, self.len())) }
    }
}

// As for a shared reference to the items, which the next consumer gets after a panic.
impl<T: RefUnwindSafe> UnwindSafe for Batch<'_, T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Batch<'_, T> {}

impl<'b, T> IntoIterator for &'b Batch<'_, T> {
    type Item = &'b T;
    type IntoIter = iter::Chain<slice::Iter<'b, T>, slice::Iter<'b, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Batch<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}
