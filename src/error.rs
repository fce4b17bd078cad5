//! Why a call was refused. An error that refuses a value carries it back.

use std::fmt;

/// Why a queue, stream or pool refused a call. A refused call has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// A `try_` call found too little room.
    #[error("the queue is full")]
    Full,
    /// A `try_` call found too few items.
    #[error("the queue is empty")]
    Empty,
    /// A `try_` call could have gone ahead, but another caller has this end for now: a
    /// [`Batch`](crate::Batch) or a [`Draft`](crate::Draft), a caller that is waiting for one, a
    /// wave that is waiting, a future whose turn has come, or a process that is not running.
    #[error("another caller holds this end of the queue")]
    Busy,
    /// The time ran out.
    #[error("the call timed out")]
    TimedOut,
    /// The queue is closed. A consumer sees this only after the last item.
    #[error("the queue is closed")]
    Closed,
    /// The call was waiting for the other end, and nobody is left there.
    #[error("nobody is left at the other end of the queue")]
    Deserted,
    /// The caller is a software kernel, and another wave of its launch has panicked.
    #[error("the launch was cancelled by a panic")]
    Cancelled,
    /// Another process has written cursors, or a message's length, that cannot be right.
    #[error("the queue's cursors are out of range, or a message's length is")]
    Damaged,
    /// The wave could never fit.
    #[error("a wave of {lanes} lanes is wider than the capacity of {capacity}")]
    TooWide {
        /// The number of active lanes.
        lanes: u8,
        /// The most that would fit.
        capacity: u8,
    },
    /// The mask names a lane that the slice of values does not reach.
    #[error("lane {lane} is active, but the slice has only {len} values")]
    MissingLane {
        /// The highest active lane.
        lane: u8,
        /// The length of the slice.
        len: u8,
    },
    /// A buffer for a [`Pool`](crate::Pool) does not have one cell for each lane.
    #[error("a buffer of this pool has exactly {width} cells")]
    WrongWidth {
        /// The pool's width.
        width: u8,
    },
    /// The call needs more room at once than the queue has when it is empty.
    #[error("the request is larger than the queue's capacity")]
    TooLarge,
    /// The caller is a child made by `fork`. The handle that it inherited could not take a seat in
    /// the segment, for a reason that taking a new handle would report, or the draft is its parent's.
    /// Or the program has closed the descriptor of the handle's seat.
    #[error("this process has no seat in the segment")]
    NoSeat,
    /// The call is a wave of consumers that waits for more items, while a wave of producers waits for
    /// more room. Neither could ever go on. Pop fewer at once, or make the queue larger.
    #[error(
        "this wave and a wave of producers wait for each other, since the queue cannot hold both"
    )]
    Deadlock,
    /// A future or a [`Select`](crate::Select) needs a thread to watch a segment or a GPU for it, and
    /// the system would not start one.
    #[error("the system could not start the thread that watches this queue")]
    NoThread,
}

// It is in the result of every call.
const _: () = assert!(size_of::<Refusal>() <= 4);

/// A refused value, and the reason.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{refusal}")]
pub struct PushError<T> {
    refusal: Refusal,
    value: T,
}

impl<T> PushError<T> {
    pub(crate) fn new(refusal: Refusal, value: T) -> Self {
        Self { refusal, value }
    }

    /// Why the value was refused.
    #[must_use]
    pub fn refusal(&self) -> Refusal {
        self.refusal
    }

    /// Takes the value back.
    #[must_use]
    pub fn into_inner(self) -> T {
        self.value
    }
}

/// Drops the value.
impl<T> From<PushError<T>> for Refusal {
    fn from(error: PushError<T>) -> Self {
        error.refusal
    }
}

impl<T> fmt::Debug for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushError").field("refusal", &self.refusal).finish_non_exhaustive()
    }
}

/// A slice that went in only in part, or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{refusal}, after {pushed} items went in")]
pub struct PushSliceError {
    refusal: Refusal,
    pushed: usize,
}

impl PushSliceError {
    pub(crate) fn new(refusal: Refusal, pushed: usize) -> Self {
        Self { refusal, pushed }
    }

    /// Why the rest was refused.
    #[must_use]
    pub fn refusal(&self) -> Refusal {
        self.refusal
    }

    /// How many items went in, from the front of the slice.
    #[must_use]
    pub fn pushed(&self) -> usize {
        self.pushed
    }
}

impl From<PushSliceError> for Refusal {
    fn from(error: PushSliceError) -> Self {
        error.refusal
    }
}

/// A size that a queue, stream, pool or heap cannot have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CapacityError {
    /// It would hold nothing.
    #[error("the capacity must not be zero")]
    Zero,
    /// Its size overflows.
    #[error("a capacity of {0} is too large")]
    TooLarge(usize),
    /// The allocator has no such block.
    #[error("no memory for {0} bytes")]
    NoMemory(usize),
    /// Rings that have a GPU at one end take only these capacities.
    #[error("the capacity must be a power of two from 128 to 2^30, not {0}")]
    Unsupported(usize),
}

#[track_caller]
pub(crate) fn or_panic<Q>(made: Result<Q, CapacityError>) -> Q {
    match made {
        Ok(queue) => queue,
        Err(error) => panic!("cannot make the queue: {error}"),
    }
}
