//! The end that items come out at.

use super::batch::Batch;
use super::handle::Handle;
use crate::ring::{Demand, Run, Side, Slots};
use crate::sync::{Call, WaitLimit};
use crate::wait::{AsConsumer, Source};
use crate::{Mask, Refusal};
use std::fmt;
use std::mem::MaybeUninit;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

const SIDE: Side = Side::Consumer;
const ONE: Demand = Demand { side: SIDE, least: 1, most: 1 };

/// The end of a queue that items come out at. Clone it, or share it by reference.
///
/// A call that waits has the same four forms as a [`Producer`](crate::Producer)'s. They fail with
/// [`Refusal::Closed`] only once a closed queue has been drained. A future that is dropped before it
/// completes has taken nothing. Dropping the last consumer closes the queue, and drops the items that
/// are left in it.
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
    #[cfg_attr(loom, track_caller)]
    pub fn pop(&self) -> Result<T, Refusal> {
        let _call = Call::begin("pop");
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

    /// Like [`pop`](Self::pop), as a future. On `ticketed` it takes a ticket at the first poll
    /// that cannot go ahead, and holds up later calls if its turn comes and it is not polled again.
    #[inline]
    pub async fn pop_async(&self) -> Result<T, Refusal> {
        let mut value = MaybeUninit::uninit();
        self.0.transfer_async(ONE, taking(&mut value)).await?;
        // SAFETY: a transfer that succeeds has run its mover.
        Ok(unsafe { value.assume_init() })
    }

    #[inline(always)]
    pub(crate) fn pop_within(&self, limit: WaitLimit) -> Result<T, Refusal> {
        let mut value = MaybeUninit::uninit();
        self.0.transfer(ONE, limit, taking(&mut value))?;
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
    #[cfg_attr(loom, track_caller)]
    pub fn pop_many(&self, out: &mut Vec<T>, most: usize) -> Result<usize, Refusal> {
        let _call = Call::begin("pop_many");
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

    /// Like [`pop_many`](Self::pop_many), as a future.
    pub async fn pop_many_async(&self, out: &mut Vec<T>, most: usize) -> Result<usize, Refusal> {
        let demand = self.0.up_to(SIDE, most);
        Ok(self.0.transfer_async(demand, appending(out, demand)).await?.len)
    }

    #[inline(always)]
    fn pop_many_within(
        &self,
        out: &mut Vec<T>,
        most: usize,
        limit: WaitLimit,
    ) -> Result<usize, Refusal> {
        let demand = self.0.up_to(SIDE, most);
        Ok(self.0.transfer(demand, limit, appending(out, demand))?.len)
    }

    /// Lends up to `most` items where they lie, waiting for at least one. They count as handled
    /// when the batch is dropped, and other consumers wait until then. From a segment they are a
    /// private copy, unless its peers are trusted.
    ///
    /// # Panics
    /// If `most` is zero.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn read(&self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        let _call = Call::begin("read");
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

    /// Like [`read`](Self::read), as a future.
    pub async fn read_async(&self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        let reservation = self.0.claim_async(self.batch_of(most)).await?;
        // SAFETY: the end is this ring's. Only a segment asks for copies, and its items are plain data.
        Ok(unsafe { Batch::of_queue(&self.0.slots, reservation, self.0.access) })
    }

    #[inline(always)]
    fn read_within(&self, most: usize, limit: WaitLimit) -> Result<Batch<'_, T>, Refusal> {
        let reservation = self.0.claim(self.batch_of(most), limit)?;
        // SAFETY: as in `read_async`.
        Ok(unsafe { Batch::of_queue(&self.0.slots, reservation, self.0.access) })
    }

    #[inline(always)]
    pub(crate) fn batch_of(&self, most: usize) -> Demand {
        assert!(most > 0, "a batch holds at least one item");
        self.0.up_to(SIDE, most)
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
    #[cfg_attr(loom, track_caller)]
    pub fn pop_slice(&self, out: &mut [T]) -> Result<usize, Refusal> {
        let _call = Call::begin("pop_slice");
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

    /// Like [`pop_slice`](Self::pop_slice), as a future.
    #[inline]
    pub async fn pop_slice_async(&self, out: &mut [T]) -> Result<usize, Refusal> {
        Ok(self.0.transfer_async(self.0.up_to(SIDE, out.len()), copying(out)).await?.len)
    }

    #[inline(always)]
    fn pop_slice_within(&self, out: &mut [T], limit: WaitLimit) -> Result<usize, Refusal> {
        Ok(self.0.transfer(self.0.up_to(SIDE, out.len()), limit, copying(out))?.len)
    }

    /// Pops one item into `out[lane]` for each active lane, with one reservation, in lane order.
    /// It waits until all can be served, and no smaller call overtakes it meanwhile.
    ///
    /// Returns the lanes served. That is all of `mask`, except that a closed queue's last items go
    /// to the lowest lanes, so that none is left behind. So do those that come before `Deserted`.
    ///
    /// If it waits for more items while a [`push_wave`](crate::Producer::push_wave) waits for more room,
    /// and neither has a timeout, it is refused with [`Refusal::Deadlock`]. That cannot happen if the
    /// capacity is at least the sum of their lanes, less one.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn pop_wave(&self, mask: Mask, out: &mut [T]) -> Result<Mask, Refusal> {
        let _call = Call::begin("pop_wave");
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

    /// Like [`pop_wave`](Self::pop_wave), as a future.
    pub async fn pop_wave_async(&self, mask: Mask, out: &mut [T]) -> Result<Mask, Refusal> {
        let mover = scattering(mask, out)?;
        Ok(mask.lowest(self.0.transfer_async(self.0.whole(SIDE, mask)?, mover).await?.len))
    }

    #[inline(always)]
    fn pop_wave_within(
        &self,
        mask: Mask,
        out: &mut [T],
        limit: WaitLimit,
    ) -> Result<Mask, Refusal> {
        let mover = scattering(mask, out)?;
        Ok(mask.lowest(self.0.transfer(self.0.whole(SIDE, mask)?, limit, mover)?.len))
    }
}

// The movers. `Handle` runs each once, on a run that it has reserved for the demand beside it, and
// then releases the slots. A consumer's release cannot fail.

#[inline(always)]
fn taking<T>(value: &mut MaybeUninit<T>) -> impl FnMut(&Slots<T>, Run) {
    // SAFETY: the slot is reserved, and is released next.
    |slots, run| _ = value.write(unsafe { slots.take(run.slot) })
}

#[inline(always)]
fn appending<T>(out: &mut Vec<T>, demand: Demand) -> impl FnMut(&Slots<T>, Run) {
    out.reserve(demand.most);
    // SAFETY: the slots are reserved, and are released next. `out` has room for them all.
    |slots, run| unsafe {
        slots.move_out(run.slot, run.len, out.spare_capacity_mut().as_mut_ptr().cast());
        out.set_len(out.len() + run.len);
    }
}

#[inline(always)]
fn copying<T: Copy>(out: &mut [T]) -> impl FnMut(&Slots<T>, Run) {
    // SAFETY: the slots are reserved, and are released next.
    |slots, run| unsafe { slots.copy_out(run.slot, &mut out[..run.len]) }
}

#[inline(always)]
fn scattering<T: Copy>(mask: Mask, out: &mut [T]) -> Result<impl FnMut(&Slots<T>, Run), Refusal> {
    mask.check_within(out.len())?;
    Ok(move |slots: &Slots<T>, run: Run| {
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
    })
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
        self.0.describe("Consumer", 1, f)
    }
}
