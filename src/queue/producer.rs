//! The end that items go in at.

use super::handle::Handle;
use super::slice::Pushed;
use crate::ring::{Demand, Flags, Holder, Position, Run, Side, Slots};
use crate::sync::{Budget, Call, WaitLimit};
use crate::wait::{AsProducer, Source};
use crate::{Mask, PushError, PushSliceError, Refusal};
use std::fmt;
use std::mem::ManuallyDrop;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

const SIDE: Side = Side::Producer;
const ONE: Demand = Demand { side: SIDE, least: 1, most: 1 };

/// The end of a queue that items go in at. Clone it, or share it by reference.
///
/// A call that waits has four forms. The plain one waits as long as it takes, `try_` waits only for a
/// call in progress at this end, `_timeout` waits that long and then does as `try_` does, and `_async`
/// is a future. All fail with [`Refusal::Closed`] once the queue is closed, and give back whatever did
/// not go in; a push of nothing always succeeds. Dropping the last producer closes the queue.
///
/// ```
/// let (tx, rx) = wavequeue::bounded(2);
/// let position = tx.push("put")?;
/// let proxy = std::thread::spawn(move || rx.pop());
/// tx.wait_handled(position)?;
/// assert_eq!(proxy.join().unwrap()?, "put");
/// assert_eq!(tx.push("late").unwrap_err().into_inner(), "late");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A short-lived item cannot be passed off as a long-lived one:
///
/// ```compile_fail,E0597
/// let (tx, rx) = wavequeue::bounded::<&'static str>(1);
/// let local = String::from("gone");
/// tx.push(&local);
/// ```
pub struct Producer<T>(pub(crate) Handle<T>);

impl<T> Producer<T> {
    /// Pushes one item, waiting for room.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn push(&self, value: T) -> Result<Position, PushError<T>> {
        let _call = Call::begin("push");
        self.push_within(value, WaitLimit::Forever)
    }

    /// Like [`push`](Self::push), without waiting.
    #[inline]
    pub fn try_push(&self, value: T) -> Result<Position, PushError<T>> {
        self.push_within(value, WaitLimit::Try)
    }

    /// Like [`push`](Self::push), waiting for `timeout` at most.
    #[inline]
    pub fn push_timeout(&self, value: T, timeout: Duration) -> Result<Position, PushError<T>> {
        self.push_within(value, WaitLimit::For(timeout))
    }

    /// Like [`push`](Self::push), as a future. On `ticketed` it takes a ticket at the first poll
    /// that cannot go ahead, and holds up later calls if its turn comes and it is not polled again.
    ///
    /// If it is dropped before it completes, nothing has been pushed, and `value` is dropped with it.
    ///
    /// ```
    /// async fn double(from: &wavequeue::Consumer<u32>, to: &wavequeue::Producer<u32>) {
    ///     while let Ok(item) = from.pop_async().await {
    ///         if to.push_async(2 * item).await.is_err() {
    ///             break;
    ///         }
    ///     }
    /// }
    /// ```
    #[inline]
    pub async fn push_async(&self, value: T) -> Result<Position, PushError<T>> {
        if let Some(hold) = self.0.lock_at_once(ONE) {
            let value = ManuallyDrop::new(value);
            return give_back_unless(self.0.complete(hold, copying_one(&value)), value);
        }
        let hold = self.0.lock_async(ONE, Holder::copying::<T>(1), Flags::NONE).await;
        let value = ManuallyDrop::new(value);
        let pushed = hold.and_then(|hold| self.0.complete(hold, copying_one(&value)));
        give_back_unless(pushed, value)
    }

    #[inline(always)]
    pub(crate) fn push_within(&self, value: T, limit: WaitLimit) -> Result<Position, PushError<T>> {
        let value = ManuallyDrop::new(value);
        give_back_unless(self.0.transfer(ONE, limit, copying_one(&value)), value)
    }

    /// The demand for exactly `count` slots.
    #[inline]
    pub(super) fn room_for(&self, count: usize) -> Result<Demand, Refusal> {
        (count <= self.capacity()).then(|| Demand::exactly(SIDE, count)).ok_or(Refusal::TooLarge)
    }

    /// Pushes bitwise copies of `items`, in as many reservations as it takes. The caller must
    /// forget those that went in, unless they are `Copy`.
    #[inline(always)]
    pub(super) fn push_copies(
        &self,
        items: &[T],
        budget: &mut Budget,
    ) -> Result<Position, PushSliceError> {
        Pushed::all(
            items.len(),
            budget,
            #[inline(always)]
            |count, limit| {
                let rest = &items[count..];
                self.0
                    .transfer(self.0.up_to(SIDE, rest.len()), limit, copying(rest))
                    .map(Run::pushed)
            },
        )
    }

    /// Whether the item at `position` has been popped, or its [`Batch`](crate::Batch) released. If
    /// so, all that its consumer did until then is visible to the caller.
    #[must_use]
    pub fn is_handled(&self, position: Position) -> bool {
        self.0.core.is_handled(position)
    }

    /// Waits until [`is_handled`](Self::is_handled). A close does not end the wait, since consumers
    /// drain a closed queue; losing the last consumer does, with [`Refusal::Deserted`]. Between
    /// processes that takes `Segment::fail_when_deserted`.
    #[cfg_attr(loom, track_caller)]
    pub fn wait_handled(&self, position: Position) -> Result<(), Refusal> {
        let _call = Call::begin("wait_handled");
        self.wait_handled_within(position, WaitLimit::Forever)
    }

    /// Like [`wait_handled`](Self::wait_handled), waiting for `timeout` at most.
    pub fn wait_handled_timeout(
        &self,
        position: Position,
        timeout: Duration,
    ) -> Result<(), Refusal> {
        self.wait_handled_within(position, WaitLimit::For(timeout))
    }

    /// Like [`wait_handled`](Self::wait_handled), as a future. Dropping it changes nothing.
    pub async fn wait_handled_async(&self, position: Position) -> Result<(), Refusal> {
        self.0.core.await_handled(position).await
    }

    fn wait_handled_within(&self, position: Position, limit: WaitLimit) -> Result<(), Refusal> {
        self.0.core.wait_handled(position, self.0.options(limit))
    }

    /// Whether every item pushed so far, by any producer, is handled.
    #[must_use]
    pub fn is_quiet(&self) -> bool {
        self.is_handled(self.0.core.ring.last_position())
    }

    /// Waits until every item pushed so far, by any producer, is handled.
    #[cfg_attr(loom, track_caller)]
    pub fn quiet(&self) -> Result<(), Refusal> {
        let _call = Call::begin("quiet");
        self.wait_handled(self.0.core.ring.last_position())
    }

    /// Like [`quiet`](Self::quiet), waiting for `timeout` at most.
    pub fn quiet_timeout(&self, timeout: Duration) -> Result<(), Refusal> {
        self.wait_handled_timeout(self.0.core.ring.last_position(), timeout)
    }

    /// Like [`quiet`](Self::quiet), as a future. It waits for the items that were pushed before its
    /// first poll. Dropping it changes nothing.
    pub async fn quiet_async(&self) -> Result<(), Refusal> {
        self.wait_handled_async(self.0.core.ring.last_position()).await
    }

    /// Whether the consumers are all gone. Between processes: whether there have been some, and
    /// there are none now.
    #[must_use]
    pub fn is_deserted(&self) -> bool {
        self.0.is_deserted(Side::Consumer)
    }

    super::common::common_methods!();
}

impl<T: Copy> Producer<T> {
    /// Pushes all of `items` in order, waiting for room. If they do not fit at once, other
    /// producers' items may come between them: [`push_all`](Self::push_all) keeps them together.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn push_slice(&self, items: &[T]) -> Result<Position, PushSliceError> {
        let _call = Call::begin("push_slice");
        self.push_copies(items, &mut Budget::new(WaitLimit::Forever))
    }

    /// Like [`push_slice`](Self::push_slice), for as many as fit without waiting.
    #[inline]
    pub fn try_push_slice(&self, items: &[T]) -> Result<Position, PushSliceError> {
        self.push_copies(items, &mut Budget::new(WaitLimit::Try))
    }

    /// Like [`push_slice`](Self::push_slice), for as many as go in within `timeout`.
    pub fn push_slice_timeout(
        &self,
        items: &[T],
        timeout: Duration,
    ) -> Result<Position, PushSliceError> {
        self.push_copies(items, &mut Budget::new(WaitLimit::For(timeout)))
    }

    /// Like [`push_slice`](Self::push_slice), as a future.
    ///
    /// If it is dropped before it completes, some first part of `items` may have been pushed. Use
    /// [`push_all_async`](Self::push_all_async) to push all of them or none.
    pub async fn push_slice_async(&self, items: &[T]) -> Result<Position, PushSliceError> {
        let mut pushed = Pushed::default();
        while let rest @ [_, ..] = &items[pushed.count..] {
            let run = self.0.transfer_async(self.0.up_to(SIDE, rest.len()), copying(rest)).await;
            pushed.add(run.map(Run::pushed))?;
        }
        Ok(pushed.last)
    }

    /// Pushes `items` with one reservation: contiguous, all or nothing. It waits for room as
    /// [`push_wave`](Self::push_wave) does, and no smaller call overtakes it.
    ///
    /// More than the capacity is refused at once, with [`Refusal::TooLarge`].
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn push_all(&self, items: &[T]) -> Result<Position, Refusal> {
        let _call = Call::begin("push_all");
        self.push_all_within(items, WaitLimit::Forever)
    }

    /// Like [`push_all`](Self::push_all), without waiting.
    #[inline]
    pub fn try_push_all(&self, items: &[T]) -> Result<Position, Refusal> {
        self.push_all_within(items, WaitLimit::Try)
    }

    /// Like [`push_all`](Self::push_all), waiting for `timeout` at most.
    pub fn push_all_timeout(&self, items: &[T], timeout: Duration) -> Result<Position, Refusal> {
        self.push_all_within(items, WaitLimit::For(timeout))
    }

    /// Like [`push_all`](Self::push_all), as a future. If it is dropped before it completes, nothing has
    /// been pushed.
    pub async fn push_all_async(&self, items: &[T]) -> Result<Position, Refusal> {
        Ok(self
            .0
            .transfer_async(self.room_for(items.len())?, copying(items))
            .await?
            .last_position())
    }

    #[inline(always)]
    fn push_all_within(&self, items: &[T], limit: WaitLimit) -> Result<Position, Refusal> {
        Ok(self.0.transfer(self.room_for(items.len())?, limit, copying(items))?.last_position())
    }

    /// Pushes `values[lane]` for each active lane, with one reservation: contiguous, in lane order,
    /// all or nothing. While it waits for room, no smaller call overtakes it.
    ///
    /// A wave wider than the queue is refused at once.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn push_wave(&self, mask: Mask, values: &[T]) -> Result<Position, Refusal> {
        let _call = Call::begin("push_wave");
        self.push_wave_within(mask, values, WaitLimit::Forever)
    }

    /// Like [`push_wave`](Self::push_wave), without waiting.
    #[inline]
    pub fn try_push_wave(&self, mask: Mask, values: &[T]) -> Result<Position, Refusal> {
        self.push_wave_within(mask, values, WaitLimit::Try)
    }

    /// Like [`push_wave`](Self::push_wave), waiting for `timeout` at most.
    pub fn push_wave_timeout(
        &self,
        mask: Mask,
        values: &[T],
        timeout: Duration,
    ) -> Result<Position, Refusal> {
        self.push_wave_within(mask, values, WaitLimit::For(timeout))
    }

    /// Like [`push_wave`](Self::push_wave), as a future. If it is dropped before it completes, nothing
    /// has been pushed.
    pub async fn push_wave_async(&self, mask: Mask, values: &[T]) -> Result<Position, Refusal> {
        let mover = compacting(mask, values)?;
        Ok(self.0.transfer_async(self.0.whole(SIDE, mask)?, mover).await?.last_position())
    }

    #[inline(always)]
    fn push_wave_within(
        &self,
        mask: Mask,
        values: &[T],
        limit: WaitLimit,
    ) -> Result<Position, Refusal> {
        let mover = compacting(mask, values)?;
        Ok(self.0.transfer(self.0.whole(SIDE, mask)?, limit, mover)?.last_position())
    }
}

// The movers. `Handle` runs each once, on a run that it has reserved for the demand beside it.

/// A close can still refuse the item, so the slot gets a copy and the caller keeps the original.
#[inline(always)]
fn copying_one<T>(value: &ManuallyDrop<T>) -> impl FnMut(&Slots<T>, Run) {
    // SAFETY: the slot is reserved. The copy counts only if it is published, and then the original does not.
    |slots, run| unsafe { slots.put(run.slot, std::ptr::read(&**value)) }
}

#[inline(always)]
fn give_back_unless<T>(
    pushed: Result<Run, Refusal>,
    value: ManuallyDrop<T>,
) -> Result<Position, PushError<T>> {
    match pushed {
        Ok(run) => Ok(run.last_position()),
        Err(refusal) => Err(PushError::new(refusal, ManuallyDrop::into_inner(value))),
    }
}

#[inline(always)]
fn copying<T>(items: &[T]) -> impl FnMut(&Slots<T>, Run) {
    // SAFETY: the slots are reserved.
    |slots, run| unsafe { slots.copy_in(run.slot, &items[..run.len]) }
}

#[inline(always)]
fn compacting<T: Copy>(mask: Mask, values: &[T]) -> Result<impl FnMut(&Slots<T>, Run), Refusal> {
    mask.check_within(values.len())?;
    // SAFETY: there is a reserved slot for each active lane, and `values` reaches them all.
    Ok(move |slots: &Slots<T>, run: Run| unsafe { slots.compact_in(run.slot, mask, values) })
}

impl<T> AsProducer for Producer<T> {
    fn source(&self) -> Box<dyn Source> {
        Box::new(self.0.observer())
    }
}

// A panic leaves the queue with whole items, and its ends unlocked.
impl<T> UnwindSafe for Producer<T> {}
impl<T> RefUnwindSafe for Producer<T> {}

impl<T> Clone for Producer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Producer", 1, f)
    }
}
