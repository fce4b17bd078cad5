//! The end that items come out at.

use super::batch::Batch;
use super::handle::Handle;
use super::ring::{Demand, Side};
use crate::sync::{AsConsumer, Source, WaitLimit};
use crate::{Mask, Refusal};
use std::fmt;
use std::mem::MaybeUninit;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

const SIDE: Side = Side::Consumer;

/// The end of a queue that items come out at. Clone it, or share it by reference.
///
/// Each call comes in three forms. The plain one waits, `try_` waits only for a call in progress at
/// this end, and `_timeout` waits that long, or for such a call if that is longer. They fail with
/// [`Refusal::Closed`] only once a closed queue has been drained. Dropping the last consumer closes
/// the queue, and drops the items that are left in it.
///
/// ```
/// let (tx, rx) = wavequeue::bounded(8);
/// tx.push_slice(&[1, 2, 3])?;
/// tx.close();
///
/// let mut items = [0; 2];
/// assert_eq!(rx.pop_slice(&mut items)?, 2);
/// assert_eq!(rx.pop(), Ok(3));
/// assert_eq!(rx.pop(), Err(wavequeue::Refusal::Closed));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Consumer<T>(pub(crate) Handle<T>);

impl<T> Consumer<T> {
    /// Pops one item, waiting for it.
    #[inline]
    pub fn pop(&self) -> Result<T, Refusal> {
        self.pop_within(WaitLimit::Forever)
    }

    /// Like [`pop`](Self::pop), without waiting.
    #[inline]
    pub fn try_pop(&self) -> Result<T, Refusal> {
        self.pop_within(WaitLimit::Try)
    }

    /// Like [`pop`](Self::pop), waiting for `timeout` at most.
    #[inline]
    pub fn pop_timeout(&self, timeout: Duration) -> Result<T, Refusal> {
        self.pop_within(WaitLimit::For(timeout))
    }

    #[inline(always)]
    pub(crate) fn pop_within(&self, limit: WaitLimit) -> Result<T, Refusal> {
        let mut value = MaybeUninit::uninit();
        self.0.transfer(Demand::exactly(SIDE, 1), limit, |slots, run| {
            // SAFETY: the slot is reserved, and is released next.
            value.write(unsafe { slots.take(run.slot) });
        })?;
        // SAFETY: a transfer that succeeds has run its mover.
        Ok(unsafe { value.assume_init() })
    }

    /// Pops up to `most` items onto the end of `out`, waiting for at least one, and returns how many
    /// came. If `most` is zero it gets none, at once.
    ///
    /// It first makes room in `out` for `most` items, or for the queue's capacity if that is less.
    ///
    /// ```
    /// let (tx, rx) = wavequeue::bounded(8);
    /// tx.push(String::from("a"))?;
    /// tx.push(String::from("b"))?;
    ///
    /// let mut words = Vec::new();
    /// assert_eq!(rx.pop_many(&mut words, 64)?, 2);
    /// assert_eq!(words, ["a", "b"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn pop_many(&self, out: &mut Vec<T>, most: usize) -> Result<usize, Refusal> {
        self.pop_many_within(out, most, WaitLimit::Forever)
    }

    /// Like [`pop_many`](Self::pop_many), without waiting.
    #[inline]
    pub fn try_pop_many(&self, out: &mut Vec<T>, most: usize) -> Result<usize, Refusal> {
        self.pop_many_within(out, most, WaitLimit::Try)
    }

    /// Like [`pop_many`](Self::pop_many), waiting for `timeout` at most.
    pub fn pop_many_timeout(
        &self,
        out: &mut Vec<T>,
        most: usize,
        timeout: Duration,
    ) -> Result<usize, Refusal> {
        self.pop_many_within(out, most, WaitLimit::For(timeout))
    }

    #[inline(always)]
    fn pop_many_within(
        &self,
        out: &mut Vec<T>,
        most: usize,
        limit: WaitLimit,
    ) -> Result<usize, Refusal> {
        if most == 0 {
            return Ok(0);
        }
        let demand = self.0.up_to(SIDE, most);
        out.reserve(demand.most);
        let spare = out.spare_capacity_mut();
        let run = self.0.transfer(demand, limit, |slots, run| {
            // SAFETY: the slots are reserved, and are released next. `spare` has room for them all.
            unsafe { slots.move_out(run.slot, run.len, spare.as_mut_ptr().cast()) }
        })?;
        // SAFETY: a transfer that succeeds has run its mover.
        unsafe { out.set_len(out.len() + run.len) };
        Ok(run.len)
    }

    /// Lends up to `most` items where they lie, waiting for at least one. They count as handled
    /// when the batch is dropped, and other consumers wait until then. From a segment they are a
    /// private copy, unless its peers are trusted.
    ///
    /// # Panics
    /// If `most` is zero.
    #[inline]
    pub fn read(&self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, WaitLimit::Forever)
    }

    /// Like [`read`](Self::read), without waiting.
    #[inline]
    pub fn try_read(&self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, WaitLimit::Try)
    }

    /// Like [`read`](Self::read), waiting for `timeout` at most.
    pub fn read_timeout(&self, most: usize, timeout: Duration) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, WaitLimit::For(timeout))
    }

    #[inline(always)]
    fn read_within(&self, most: usize, limit: WaitLimit) -> Result<Batch<'_, T>, Refusal> {
        assert!(most > 0, "a batch holds at least one item");
        let reservation = self.0.claim(self.0.up_to(SIDE, most), limit)?;
        // SAFETY: the end is this ring's. Only a segment asks for copies, and its items are plain data.
        Ok(unsafe { Batch::of_queue(&self.0.slots, reservation, self.0.access) })
    }

    /// Whether the producers are all gone. Between processes: whether there have been some, and
    /// there are none now.
    #[must_use]
    pub fn is_deserted(&self) -> bool {
        self.0.is_deserted(Side::Producer)
    }

    super::common::common_methods!();
}

impl<T: Copy> Consumer<T> {
    /// Pops into the front of `out`, waiting for at least one item, and returns how many came.
    /// Items that arrive during the call may be left for the next. An empty `out` gets none, at once.
    #[inline]
    pub fn pop_slice(&self, out: &mut [T]) -> Result<usize, Refusal> {
        self.pop_slice_within(out, WaitLimit::Forever)
    }

    /// Like [`pop_slice`](Self::pop_slice), without waiting.
    #[inline]
    pub fn try_pop_slice(&self, out: &mut [T]) -> Result<usize, Refusal> {
        self.pop_slice_within(out, WaitLimit::Try)
    }

    /// Like [`pop_slice`](Self::pop_slice), waiting for `timeout` at most.
    pub fn pop_slice_timeout(&self, out: &mut [T], timeout: Duration) -> Result<usize, Refusal> {
        self.pop_slice_within(out, WaitLimit::For(timeout))
    }

    #[inline(always)]
    fn pop_slice_within(&self, out: &mut [T], limit: WaitLimit) -> Result<usize, Refusal> {
        if out.is_empty() {
            return Ok(0);
        }
        let run = self.0.transfer(self.0.up_to(SIDE, out.len()), limit, |slots, run| {
            // SAFETY: the slots are reserved, and are released next.
            unsafe { slots.copy_out(run.slot, &mut out[..run.len]) }
        })?;
        Ok(run.len)
    }

    /// Pops one item into `out[lane]` for each active lane, with one reservation, in lane order.
    /// It waits until all can be served, and no smaller call overtakes it meanwhile.
    ///
    /// Returns the lanes served. That is all of `mask`, except that a closed queue's last items go
    /// to the lowest lanes, so that none is left behind. So do those that come before `Deserted`.
    ///
    /// A waiting `pop_wave` and a waiting [`push_wave`](crate::Producer::push_wave) block each other
    /// unless the capacity is at least the sum of their lanes, less one.
    #[inline]
    pub fn pop_wave(&self, mask: Mask, out: &mut [T]) -> Result<Mask, Refusal> {
        self.pop_wave_within(mask, out, WaitLimit::Forever)
    }

    /// Like [`pop_wave`](Self::pop_wave), without waiting.
    #[inline]
    pub fn try_pop_wave(&self, mask: Mask, out: &mut [T]) -> Result<Mask, Refusal> {
        self.pop_wave_within(mask, out, WaitLimit::Try)
    }

    /// Like [`pop_wave`](Self::pop_wave), waiting for `timeout` at most.
    pub fn pop_wave_timeout(
        &self,
        mask: Mask,
        out: &mut [T],
        timeout: Duration,
    ) -> Result<Mask, Refusal> {
        self.pop_wave_within(mask, out, WaitLimit::For(timeout))
    }

    #[inline(always)]
    fn pop_wave_within(
        &self,
        mask: Mask,
        out: &mut [T],
        limit: WaitLimit,
    ) -> Result<Mask, Refusal> {
        if mask.is_empty() {
            return Ok(mask);
        }
        mask.check_within(out.len())?;
        let run = self.0.transfer(self.0.whole(SIDE, mask)?, limit, |slots, run| {
            let served = mask.lowest(run.len);
            // SAFETY: there is a reserved slot for each lane served, and they are released next.
            unsafe {
                if served.is_prefix() {
                    slots.copy_out(run.slot, &mut out[..run.len]);
                } else {
                    for (rank, lane) in served.lanes().enumerate() {
                        out[lane] = slots.take(slots.after(run.slot, rank));
                    }
                }
            }
        })?;
        Ok(mask.lowest(run.len))
    }
}

impl<T> AsConsumer for Consumer<T> {
    fn source(&self) -> Box<dyn Source> {
        Box::new(self.0.observer())
    }
}

// A panic leaves the queue with whole items, and its ends unlocked.
impl<T> UnwindSafe for Consumer<T> {}
impl<T> RefUnwindSafe for Consumer<T> {}

impl<T> Clone for Consumer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Consumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Consumer", f)
    }
}
