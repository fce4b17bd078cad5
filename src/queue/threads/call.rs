//! What stands in the line of an end, and what comes of it.

use crate::Refusal;
use crate::lock::{LineGuard, State};
use crate::queue::ring::{Demand, Hold, Run};
use crate::sync::Observers;
use std::cell::Cell;
use std::ptr::NonNull;
use std::time::Instant;

/// Moves a call's items into or out of a run of slots. It runs no user code, and any thread may call
/// it.
pub(crate) type Mover<'a> = dyn FnMut(Run) + 'a;

/// How a call's wait ended.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    /// It has the end.
    Holding(Hold),
    /// Another thread has moved its items through these slots.
    Served(Run),
}

impl Turn {
    pub(crate) fn into_hold(self) -> Hold {
        match self {
            Self::Holding(hold) => hold,
            Self::Served(_) => unreachable!("a call with no mover serves itself"),
        }
    }
}

/// A call, as it stands in a line.
pub(super) struct Call {
    pub(super) demand: Demand,
    pub(super) owner: Owner,
    /// Absent for a future that was only sent off to try again.
    pub(super) outcome: Cell<Option<Result<Turn, Refusal>>>,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Thread {
        /// Absent if the caller needs the slots itself.
        mover: Option<NonNull<Mover<'static>>>,
        /// When the call began to wait, and its end's state then.
        since: (Instant, State),
    },
    Task,
}

impl Call {
    pub(super) fn new(demand: Demand, owner: Owner) -> Self {
        Self { demand, owner, outcome: Cell::new(None) }
    }
}

/// What a line's lock guards besides its calls.
#[derive(Default)]
pub(super) struct LineState {
    /// Futures that were sent off to try again, and have not yet. Each counts as one slot taken.
    pub(super) dispatched: usize,
    /// Each with the number of slots that it wants.
    pub(super) observers: Observers<usize>,
    /// Goes up with each arrival that looks like a convoy's, and down with each that does not.
    pub(super) convoy: usize,
}

pub(super) type Calls<'a> = LineGuard<'a, Call, LineState>;

// SAFETY: a mover only copies items, which are `Send`, while their owner is blocked.
unsafe impl Send for Call {}
