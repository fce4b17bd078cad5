//! How far a stream's consumer has read, and how much of that is complete.
//!
//! Invariant: `complete <= read`, and neither goes back. Kernels see only `complete`, which is the
//! stream's one cursor: it frees slots and ends their waits. The items between the two are pending.

use crate::Position;
use crate::queue::Finish;
use crate::sync::{AtomicU64, Generation, Words};
use std::sync::Arc;
use std::sync::atomic::AtomicU64 as Count;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// Why [`complete`](super::Consumer::complete) refused a position. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompleteError {
    /// The position lies beyond what has been read.
    #[error("cannot complete position {}: only {} items have been read", .position.get(), .read.get())]
    Unread {
        /// What was asked for.
        position: Position,
        /// The last item that has been read.
        read: Position,
    },
    /// A later position is complete already.
    #[error("cannot go back to position {}: {} items are complete", .position.get(), .complete.get())]
    Backwards {
        /// What was asked for.
        position: Position,
        /// The last item that is complete.
        complete: Position,
    },
}

/// The number of items read. Only the consumer moves it, and a select's notifier has a clone.
#[derive(Clone, Default)]
pub(super) struct ReadCursor(Arc<Count>);

impl ReadCursor {
    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The items are read, and pending.
impl Finish for ReadCursor {
    #[inline]
    fn finish(&self, last: Position) {
        self.0.store(last.get(), Relaxed);
    }
}

pub(super) struct Cursors {
    pub(super) read: ReadCursor,
    complete: Count,
    /// The kernels' copy of `complete`. It is never read back, since another process may write it.
    published: Words<AtomicU64>,
    /// The process that last read. A forked child's copy moves nothing until the child reads.
    pub(super) reader: Generation,
}

impl Cursors {
    pub(super) fn new(published: Words<AtomicU64>) -> Self {
        Self {
            read: ReadCursor::default(),
            complete: Count::new(0),
            published,
            reader: Generation::current(),
        }
    }

    #[inline]
    pub(super) fn is_inherited(&self) -> bool {
        self.reader != Generation::current()
    }

    #[inline]
    pub(super) fn pending(&self) -> usize {
        (self.read.get() - self.complete.load(Relaxed)) as usize
    }

    #[inline]
    pub(super) fn complete(&self, position: Position) -> Result<(), CompleteError> {
        let (read, complete) = (Position(self.read.get()), Position(self.complete.load(Relaxed)));
        if position > read {
            return Err(CompleteError::Unread { position, read });
        } else if position < complete {
            return Err(CompleteError::Backwards { position, complete });
        } else if position > complete {
            self.publish(position);
        }
        Ok(())
    }

    #[inline]
    fn publish(&self, position: Position) {
        self.complete.store(position.get(), Relaxed);
        // Release: pairs with the load of the cursor in the header's `HostCursor::handled`.
        self.published[0].store(position.get(), Release);
    }
}

/// The items are read, and complete.
impl Finish for Cursors {
    #[inline]
    fn finish(&self, last: Position) {
        if !self.is_inherited() {
            self.read.finish(last);
            self.publish(last);
        }
    }
}
