//! The host's end of a stream from a GPU. `stream_producer.hpp` is the other.
//!
//! A call waits until items have arrived at the read cursor, uses them, and moves the cursors.
//! Invariant: a batch borrows the consumer, so no slot is freed while it can be read.

use super::arrivals::Arrivals;
use super::cursors::{CompleteError, Cursors};
use super::last_call::LastCall;
use super::layout::{ToHost, to_host};
use super::source::{Owner, source};
use super::wait::{Look, SPIN, until};
use super::watch::Watch;
use crate::device::CLOSED;
use crate::queue::Finish;
use crate::sync::{AtomicU64, Generation, WaitLimit, Words};
use crate::wait::{AsConsumer, Source};
use crate::{Batch, Position, Refusal};
use bytemuck::Pod;
use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

/// The host's end of a stream from a GPU. Its methods work like [`crate::Consumer`]'s namesakes.
///
/// The stream closes when a kernel closes it, or as [`close_when`](Self::close_when) says. Every
/// item comes out first. Dropping the consumer [aborts](Self::abort) the stream.
pub struct Consumer<T> {
    arrivals: Arrivals<T>,
    cursors: Cursors,
    aborted: Words<AtomicU64>,
    end: Words<AtomicU64>,
    is_aborted: bool,
    ending: Option<Refusal>,
    /// Whether others can write to the slots at any time, so that a batch must be a copy.
    pub(crate) copies: bool,
    /// Announces a forked child that begins to read. False if it cannot.
    pub(crate) rejoin: Option<Box<dyn Fn() -> bool + Send + Sync>>,
    pub(super) spin: Duration,
    watch: Watch,
    last_call: LastCall,
    owner: Owner,
}

/// When the items of a call count as handled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Completion {
    Now,
    Later,
}

/// Items that have come: the first one's ticket, and how many.
#[derive(Clone, Copy)]
pub(super) struct Run {
    start: u64,
    len: usize,
}

impl<T: Pod> Consumer<T> {
    /// # Safety
    /// `base` is the start of an initialised pinned block of this layout, which `owner` keeps
    /// alive. The stream has had no other consumer.
    pub(crate) unsafe fn at(base: NonNull<u8>, layout: ToHost<T>, owner: Owner) -> Self {
        // SAFETY: the layout's parts are aligned and within the block.
        unsafe {
            Self {
                cursors: Cursors::new(Words::at(base.add(to_host::CURSOR), 1)),
                aborted: Words::at(base.add(to_host::ABORTED), 1),
                end: Words::at(base.add(to_host::END), 1),
                arrivals: Arrivals::at(base, layout),
                is_aborted: false,
                ending: None,
                copies: false,
                rejoin: None,
                spin: SPIN,
                watch: Watch::default(),
                last_call: LastCall::default(),
                owner,
            }
        }
    }

    /// Pops one item, waiting for it.
    #[inline]
    pub fn pop(&mut self) -> Result<T, Refusal> {
        self.pop_within(WaitLimit::Forever)
    }

    /// Like [`pop`](Self::pop), without waiting.
    pub fn try_pop(&mut self) -> Result<T, Refusal> {
        self.pop_within(WaitLimit::Try)
    }

    /// Like [`pop`](Self::pop), waiting for `timeout` at most.
    pub fn pop_timeout(&mut self, timeout: Duration) -> Result<T, Refusal> {
        self.pop_within(WaitLimit::For(timeout))
    }

    #[inline]
    fn pop_within(&mut self, limit: WaitLimit) -> Result<T, Refusal> {
        let Run { start, .. } = self.wait(1, Completion::Now, limit)?;
        // SAFETY: the slot holds an item, and is this consumer's until the cursor passes it.
        let item = unsafe { self.arrivals.slots.take(self.arrivals.laps.slot(start)) };
        self.cursors.finish(Position(start + 1));
        Ok(item)
    }

    /// Pops into the front of `out`, waiting for at least one item, and returns how many came. An
    /// empty `out` gets none, at once.
    pub fn pop_slice(&mut self, out: &mut [T]) -> Result<usize, Refusal> {
        self.pop_slice_within(out, WaitLimit::Forever)
    }

    /// Like [`pop_slice`](Self::pop_slice), without waiting.
    pub fn try_pop_slice(&mut self, out: &mut [T]) -> Result<usize, Refusal> {
        self.pop_slice_within(out, WaitLimit::Try)
    }

    /// Like [`pop_slice`](Self::pop_slice), waiting for `timeout` at most.
    pub fn pop_slice_timeout(
        &mut self,
        out: &mut [T],
        timeout: Duration,
    ) -> Result<usize, Refusal> {
        self.pop_slice_within(out, WaitLimit::For(timeout))
    }

    fn pop_slice_within(&mut self, out: &mut [T], limit: WaitLimit) -> Result<usize, Refusal> {
        if out.is_empty() {
            return Ok(0);
        }
        let Run { start, len } = self.wait(out.len(), Completion::Now, limit)?;
        // SAFETY: the slots hold items, and are this consumer's until the cursor passes them.
        unsafe { self.arrivals.slots.copy_out(self.arrivals.laps.slot(start), &mut out[..len]) };
        self.cursors.finish(Position(start).after(len));
        Ok(len)
    }

    /// Lends up to `most` items where they lie, waiting for at least one. They count as handled,
    /// for a kernel's `wait_handled` and `quiet`, when the batch is dropped.
    ///
    /// # Panics
    /// If `most` is zero.
    pub fn read(&mut self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Completion::Now, WaitLimit::Forever)
    }

    /// Like [`read`](Self::read), without waiting.
    pub fn try_read(&mut self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Completion::Now, WaitLimit::Try)
    }

    /// Like [`read`](Self::read), waiting for `timeout` at most.
    pub fn read_timeout(
        &mut self,
        most: usize,
        timeout: Duration,
    ) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Completion::Now, WaitLimit::For(timeout))
    }

    /// Like [`read`](Self::read), but dropping the batch leaves its items *pending*. The next call
    /// reads on behind them, and they count as handled only at [`complete`](Self::complete).
    ///
    /// Pending items keep their slots, and kernels may be waiting for them. So while any are
    /// pending, use a form that does not wait for ever; with every slot pending, this one is refused
    /// with [`Refusal::Full`]. `read` and `pop` would complete pending items too, so while there
    /// are any they are refused with [`Refusal::Busy`].
    ///
    /// # Panics
    /// If `most` is zero.
    pub fn read_pending(&mut self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        if !self.is_aborted && self.cursors.pending() == self.capacity() {
            return Err(Refusal::Full);
        }
        self.read_within(most, Completion::Later, WaitLimit::Forever)
    }

    /// Like [`read_pending`](Self::read_pending), without waiting.
    pub fn try_read_pending(&mut self, most: usize) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Completion::Later, WaitLimit::Try)
    }

    /// Like [`read_pending`](Self::read_pending), waiting for `timeout` at most.
    pub fn read_pending_timeout(
        &mut self,
        most: usize,
        timeout: Duration,
    ) -> Result<Batch<'_, T>, Refusal> {
        self.read_within(most, Completion::Later, WaitLimit::For(timeout))
    }

    #[inline]
    fn read_within(
        &mut self,
        most: usize,
        completion: Completion,
        limit: WaitLimit,
    ) -> Result<Batch<'_, T>, Refusal> {
        let run = self.wait(most, completion, limit)?;
        // SAFETY: the run is this consumer's latest.
        Ok(unsafe { self.batch(run, completion) })
    }

    /// Pops items, waiting for each, until the stream has ended. [`ending`](Self::ending) then
    /// tells a close from a fault.
    pub fn iter(&mut self) -> Iter<'_, T> {
        Iter(self)
    }

    #[inline]
    fn wait(
        &mut self,
        most: usize,
        completion: Completion,
        limit: WaitLimit,
    ) -> Result<Run, Refusal> {
        until(limit, self.spin, |look| {
            if limit != WaitLimit::Try {
                self.arrivals.pace.rest();
            }
            self.look(most, completion, look)
        })
    }

    /// Finds up to `most` items at the read cursor, or says why there are none.
    #[inline]
    pub(super) fn look(
        &mut self,
        most: usize,
        completion: Completion,
        look: Look,
    ) -> Result<Run, Refusal> {
        assert!(most > 0, "a batch holds at least one item");
        if self.is_aborted {
            return Err(Refusal::Closed);
        } else if completion == Completion::Now && self.cursors.pending() > 0 {
            return Err(Refusal::Busy);
        }
        if self.cursors.is_inherited() {
            self.take_over()?;
        }
        let (other_end, start) = (self.watch.ask(look), self.cursors.read.get());
        self.ending = match self.arrivals.count(start, most) {
            0 if self.end[0].load(Relaxed) == CLOSED | start => Some(Refusal::Closed),
            0 => other_end.err(),
            len => {
                self.ending = self.last_call.pass(start, self.capacity(), &self.watch).err();
                return self.ending.map_or(Ok(Run { start, len }), Err);
            }
        };
        self.last_call.cancel();
        Err(self.ending.unwrap_or(Refusal::Empty))
    }

    /// Makes a forked child the reader.
    #[cold]
    fn take_over(&mut self) -> Result<(), Refusal> {
        if self.rejoin.as_ref().is_some_and(|rejoin| !rejoin()) {
            return Err(Refusal::NoSeat);
        }
        self.cursors.reader = Generation::current();
        Ok(())
    }

    /// # Safety
    /// `run` is what this consumer's last look returned.
    #[inline]
    pub(super) unsafe fn batch(&mut self, run: Run, completion: Completion) -> Batch<'_, T> {
        let items = self.arrivals.slots.to_read(self.arrivals.laps.slot(run.start), run.len);
        let cursors: &dyn Finish = match completion {
            Completion::Now => &self.cursors,
            Completion::Later => &self.cursors.read,
        };
        // SAFETY: the slots hold plain data, and the batch borrows the only way to free them.
        unsafe {
            let batch = Batch::new(items, Position(run.start), cursors);
            if self.copies { batch.copied() } else { batch }
        }
    }
}

impl<T> Consumer<T> {
    /// Makes the pending items up to `position` count as handled, and frees their slots. Kernels
    /// that wait for them then see all that this thread has written.
    ///
    /// A batch's [`position`](Batch::position) is that of its last item.
    ///
    /// # Errors
    /// If `position` has not been read, or a later one is complete.
    #[inline]
    pub fn complete(&mut self, position: Position) -> Result<(), CompleteError> {
        self.cursors.complete(position)
    }

    /// Why the last call found the stream at its end, if it did: [`Refusal::Closed`] after a close
    /// or an abort, and [`Refusal::Deserted`] if the kernel faulted or its process died.
    #[must_use]
    pub fn ending(&self) -> Option<Refusal> {
        if self.is_aborted { Some(Refusal::Closed) } else { self.ending }
    }

    /// Ends the stream, after its last item, once `has_finished` says that no kernel will push
    /// again. A query of an event behind the launch is such a check.
    ///
    /// `Ok(true)` ends it with [`Refusal::Closed`]. An error, by convention [`Refusal::Deserted`]
    /// for a fault, ends it with that. The check replaces any that was given before. It is called
    /// while the stream is empty, and now and then while it is not. So if other kernels keep the
    /// stream busy, the end still comes, and their later items stay in it for the next call.
    pub fn close_when(
        &mut self,
        has_finished: impl Fn() -> Result<bool, Refusal> + Send + Sync + 'static,
    ) {
        self.watch.set(has_finished);
        self.last_call = LastCall::default();
    }

    /// Makes the stream empty and open again, with no [`close_when`](Self::close_when). Positions
    /// start over. A stream that has been drained needs no reset between launches.
    ///
    /// # Safety
    /// No kernel is using the stream, and the device block is zeroed before one does.
    pub unsafe fn reset(&mut self) {
        self.arrivals.reset();
        self.cursors.finish(Position::default());
        self.aborted[0].store(0, Relaxed);
        self.end[0].store(0, Relaxed);
        (self.is_aborted, self.ending) = (false, None);
        self.watch.clear();
        self.last_call = LastCall::default();
    }

    /// Sets how long a call spins before it naps. [`Duration::MAX`] never naps, which suits a proxy
    /// thread on a core of its own.
    pub fn set_spin(&mut self, spin: Duration) {
        self.spin = spin;
    }

    /// The number of slots.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.arrivals.laps.capacity()
    }

    /// Gives up on the items that are left. Every kernel's wait ends with `Status::aborted`, and
    /// so do its pushes, within one ring's worth.
    pub fn abort(&mut self) {
        if !std::mem::replace(&mut self.is_aborted, true) {
            // Release: pairs with the load in the header's `HostCursor::read`.
            self.aborted[0].store(1, Release);
        }
    }
}

impl<T: Pod> AsConsumer for Consumer<T> {
    fn source(&self) -> Box<dyn Source> {
        let (read, has_come) = (self.cursors.read.clone(), self.arrivals.probe());
        let (aborted, end) = (self.aborted.clone(), self.end.clone());
        let has_news = move || {
            let ticket = read.get();
            has_come(ticket)
                || end[0].load(Relaxed) == CLOSED | ticket
                || aborted[0].load(Relaxed) != 0
        };
        source(has_news, &self.watch, &self.owner)
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        if !self.cursors.is_inherited() {
            self.abort();
        }
    }
}

impl<T> fmt::Debug for Consumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}

/// Pops a stream's items, waiting for each.
#[derive(Debug)]
#[must_use = "an iterator pops nothing until it is used"]
pub struct Iter<'a, T>(&'a mut Consumer<T>);

impl<T: Pod> Iterator for Iter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // The caller can ask about an end, with `ending`. Any other refusal would go unnoticed.
        match self.0.pop() {
            Err(refusal) if self.0.ending() != Some(refusal) => {
                panic!("the stream's items ended early: {refusal}")
            }
            result => result.ok(),
        }
    }
}

impl<'a, T: Pod> IntoIterator for &'a mut Consumer<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
