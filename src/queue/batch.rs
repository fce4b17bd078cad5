//! Items that a consumer reads where they lie.
//!
//! Invariant: the items are the batch's until it is dropped. It then drops those that count as handled,
//! and no others.

use super::loan::{BatchIter, Finish, Loan, Origin, Progress};
use super::reservation::Reservation;
use super::shared::Access;
use crate::ring::{Position, Run, Slots, drop_runs};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::{fmt, iter, ptr, slice};

type Items<'a, T> = iter::Chain<slice::Iter<'a, T>, slice::Iter<'a, T>>;

/// Items read in place. Dropping the batch drops them, frees their slots and makes them count as
/// handled, so a proxy thread finishes its work on them first.
///
/// If a loop over the batch ends early, only the items that it was given count as handled, and the rest
/// stay in the queue. If a thread panics or a process dies holding a batch, all its items stay.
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
    /// The items before and after the wrap, including any that `truncate` has cut off.
    items: [*mut [T]; 2],
    /// Dropped after the items, even if one of them panics.
    loan: Loan<Origin<'a>>,
    progress: Progress,
    /// Where the items are, if the batch has a copy of its own.
    copy: Vec<MaybeUninit<T>>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a `&mut [T]`, and its origin is `Send` and `Sync`.
unsafe impl<T: Send> Send for Batch<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Batch<'_, T> {}
impl<T> Unpin for Batch<'_, T> {}

impl<'a, T> Batch<'a, T> {
    /// # Safety
    /// `reservation` holds the consumers' end of the ring of `slots`. For a copy, `T` is plain data.
    #[inline(always)]
    pub(super) unsafe fn of_queue(
        slots: &'a Slots<T>,
        reservation: Reservation<'a>,
        access: Access,
    ) -> Self {
        let Run { start, slot, len } = reservation.run();
        let (items, copy) = match access {
            Access::InPlace | Access::Trusted => (slots.to_read(slot, len), Vec::new()),
            // SAFETY: promised by the caller.
            Access::Copy => unsafe { copy_of(slots.to_read(slot, len)) },
        };
        Self::over(items, copy, start, Origin::Reservation(reservation))
    }

    /// The items that follow position `start`.
    ///
    /// # Safety
    /// They are initialised, and are the batch's for `'a`.
    #[cfg_attr(wavequeue_shuttle, allow(dead_code, reason = "shuttle runs only queues"))]
    pub(crate) unsafe fn new(
        items: [*mut [T]; 2],
        start: Position,
        origin: &'a dyn Finish,
    ) -> Self {
        Self::over(items, Vec::new(), start, Origin::Other(origin))
    }

    #[inline(always)]
    fn over(
        items: [*mut [T]; 2],
        copy: Vec<MaybeUninit<T>>,
        start: Position,
        origin: Origin<'a>,
    ) -> Self {
        let loan = Loan::new(origin, start, items[0].len() + items[1].len());
        Self { items, loan, progress: Progress::default(), copy, borrow: PhantomData }
    }

    /// Moves the items into a buffer of the batch's own, where nobody else can change them.
    ///
    /// # Safety
    /// `T` is plain data.
    #[cfg_attr(wavequeue_shuttle, allow(dead_code, reason = "shuttle runs only queues"))]
    pub(crate) unsafe fn copied(mut self) -> Self {
        // SAFETY: the items are the batch's, and the caller promises the rest.
        (self.items, self.copy) = unsafe { copy_of(self.runs()) };
        self
    }

    /// The items that have not been cut off.
    fn runs(&self) -> [*mut [T]; 2] {
        let [first, second] = self.items;
        let len = first.len().min(self.len());
        [(first, len), (second, self.len() - len)]
            .map(|(run, len)| ptr::slice_from_raw_parts_mut(run.cast(), len))
    }

    /// The items in order: those before the ring wraps, and those after. They all count as read.
    #[must_use]
    pub fn as_slices(&self) -> (&[T], &[T]) {
        self.progress.complete();
        let [first, second] = self.slices();
        (first, second)
    }

    /// The items in order.
    #[inline]
    pub fn iter(&self) -> BatchIter<'_, Items<'_, T>> {
        let [first, second] = self.slices();
        self.progress.follow(first.iter().chain(second), self.len())
    }

    #[inline]
    fn slices(&self) -> [&[T]; 2] {
        // SAFETY: the slots hold items, and are this batch's until it is dropped.
        self.runs().map(|run| unsafe { &*run })
    }

    /// The number of items.
    #[must_use]
    pub fn len(&self) -> usize {
        self.loan.len()
    }

    /// Whether the batch has been truncated to nothing.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the last item.
    #[must_use]
    pub fn position(&self) -> Position {
        self.loan.position()
    }

    /// Keeps the first `len` items, and leaves the rest in the queue for the next call.
    pub fn truncate(&mut self, len: usize) {
        self.loan.truncate(len);
    }
}

/// The same items in a new buffer, and that buffer.
///
/// # Safety
/// The runs can be read, and any bytes are a `T`.
#[inline(always)]
unsafe fn copy_of<T>([first, second]: [*mut [T]; 2]) -> ([*mut [T]; 2], Vec<MaybeUninit<T>>) {
    let len = first.len() + second.len();
    let mut copy = Vec::<MaybeUninit<T>>::with_capacity(len);
    let base = copy.as_mut_ptr().cast::<T>();
    // SAFETY: the buffer has room for both runs.
    unsafe {
        base.copy_from_nonoverlapping(first.cast(), first.len());
        base.add(first.len()).copy_from_nonoverlapping(second.cast(), second.len());
    }
    ([len, 0].map(|len| ptr::slice_from_raw_parts_mut(base, len)), copy)
}

impl<T> Drop for Batch<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.loan.truncate(self.progress.reached());
        self.loan.undo_if_panicking();
        // SAFETY: the slots hold items, and the loan frees them next.
        unsafe { drop_runs(self.runs()) }
    }
}

// As for a shared reference to the items, which the next consumer gets after a panic.
impl<T: RefUnwindSafe> UnwindSafe for Batch<'_, T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Batch<'_, T> {}

impl<'b, T> IntoIterator for &'b Batch<'_, T> {
    type Item = &'b T;
    type IntoIter = BatchIter<'b, Items<'b, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Batch<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.slices().into_iter().flatten()).finish()
    }
}
