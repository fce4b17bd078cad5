//! A waiting call, and an intrusive list of them.
//!
//! A node lies on its thread's stack or in its future, so waiting allocates nothing, and a call that
//! gives up just unlinks itself.
//!
//! Invariant: a linked node is pinned, and only whoever has its line's lock touches it, except that its
//! owner reads `is_signalled`. The owner takes that lock once more before it lets the node go.

use super::waker::AnyWaker;
use crate::Refusal;
use crate::ring::{Demand, Flags, Hold, Position, Run, Side};
use crate::sync::{self, Id, Parcel};
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;

/// Moves a call's items into or out of a run of slots. It runs no user code, so any thread may call it.
pub(crate) type Mover<'a> = dyn FnMut(Run) + 'a;

/// How a call's wait has succeeded.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Turn {
    /// It has the end.
    Holding(Hold),
    /// Nothing is left to do. Its items, if it has any, have been moved through these slots.
    Served(Run),
}

impl Turn {
    pub(crate) fn into_hold(self) -> Hold {
        match self {
            Self::Holding(hold) => hold,
            Self::Served(_) => unreachable!("only a call that has a mover can be served"),
        }
    }
}

/// What a call waits for.
#[derive(Clone, Copy, Hash)]
pub(super) enum Want {
    /// To lock its end, with these flags.
    Slots(Demand, Flags),
    /// For the item at this position to be handled.
    Handled(Position),
    /// For a `try_` call to be worth making, as a select does.
    Readiness(Demand),
}

impl Want {
    pub(super) fn side(self) -> Side {
        match self {
            Self::Slots(demand, _) | Self::Readiness(demand) => demand.side,
            Self::Handled(_) => Side::Producer,
        }
    }
}

/// Who waits.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(super) enum Owner {
    /// A thread that waits as long as it takes.
    Thread,
    /// A thread in a timed call.
    TimedThread,
    /// A thread in a `try_` call. It waits for its turn, and never for slots.
    TryingThread,
    /// A future, which may never be polled again.
    Future,
    /// A stream or a select. It never keeps newcomers out, even on `ticketed`.
    Observer,
}

impl Owner {
    pub(super) fn is_thread(self) -> bool {
        matches!(self, Self::Thread | Self::TimedThread | Self::TryingThread)
    }
}

#[derive(Clone, Copy, Hash)]
pub(super) enum Status {
    /// In the line, and waiting to be woken.
    Asleep,
    /// In the line, and told that it can go on.
    Woken,
    /// In the line, and told that nobody will wake it.
    Alone,
    /// Out of the line. If it was woken for some slots, this is how many.
    Out { share: usize },
    /// Out of the line, having been served or refused.
    Done(Result<Run, Refusal>),
}

impl Status {
    pub(super) fn is_linked(self) -> bool {
        matches!(self, Self::Asleep | Self::Woken | Self::Alone)
    }
}

type Link = Option<NonNull<Node>>;

pub(super) struct Node {
    id: Id,
    pub(super) want: Want,
    pub(super) owner: Owner,
    /// Present if another thread may serve the call.
    pub(super) mover: Option<NonNull<Mover<'static>>>,
    pub(super) moved: Parcel,
    /// Its place in its list: a ticket, a position, or the size that a select wants.
    pub(super) rank: sync::Cell<u64>,
    pub(super) status: sync::Cell<Status>,
    /// Taken by whoever wakes it.
    pub(super) waker: Cell<Option<AnyWaker>>,
    /// Ends the owner's spinning. It is tuning, and orders nothing.
    pub(super) is_signalled: AtomicBool,
    ahead: Cell<Link>,
    behind: Cell<Link>,
}

impl Node {
    #[inline]
    pub(super) fn new(want: Want, owner: Owner, mover: Option<NonNull<Mover<'static>>>) -> Self {
        let (id, moved) = (Id::new(), Parcel::new());
        let (rank, status) = (sync::Cell::new(0), sync::Cell::new(Status::Out { share: 0 }));
        let (waker, is_signalled, ahead, behind) = Default::default();
        Self { id, want, owner, mover, moved, rank, status, waker, is_signalled, ahead, behind }
    }

    /// Its demand, if it will wait for several slots at once.
    pub(super) fn wave(&self) -> Option<Demand> {
        let Want::Slots(demand, _) = self.want else { return None };
        (demand.is_wave() && self.owner != Owner::TryingThread).then_some(demand)
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let waker = self.waker.take();
        (self.id, self.want, self.owner).hash(hasher);
        waker.is_some().hash(hasher);
        self.waker.set(waker);
    }
}

#[derive(Default)]
pub(super) struct List {
    front: Link,
    back: Link,
}

// SAFETY: the list stands for references to nodes, which one thread at a time reaches. A mover only
// copies items, which are `Send`, while its owner is blocked.
unsafe impl Send for List {}

impl List {
    /// The node stays valid while it is linked, and then until its line is unlocked.
    pub(super) fn front<'a>(&self) -> Option<&'a Node> {
        node(self.front)
    }

    #[inline]
    pub(super) fn has_others_than(&self, node: &Node) -> bool {
        self.front != self.back || self.front.is_some_and(|only| only != node.into())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.front(), |at| node(at.behind.get()))
    }

    /// Links `new` in order of rank. That takes constant time if it belongs at either end.
    ///
    /// # Safety
    /// It is in no list, and does not move until it has been removed.
    pub(super) unsafe fn insert(&mut self, new: &Node) {
        let is_first = self.front().is_some_and(|front| new.rank.get() <= front.rank.get());
        let mut ahead = node(self.back).filter(|_| !is_first);
        while let Some(other) = ahead.filter(|other| new.rank.get() < other.rank.get()) {
            ahead = node(other.ahead.get());
        }
        self.link_after(ahead, new);
    }

    /// # Safety
    /// As for [`insert`](Self::insert).
    pub(super) unsafe fn push_front(&mut self, new: &Node) {
        self.link_after(None, new);
    }

    /// # Safety
    /// `old` is in this list.
    pub(super) unsafe fn remove(&mut self, old: &Node) {
        self.connect(old.ahead.get(), old.behind.get());
    }

    fn link_after(&mut self, ahead: Option<&Node>, new: &Node) {
        let behind = ahead.map_or(self.front, |ahead| ahead.behind.get());
        self.connect(ahead.map(NonNull::from), Some(new.into()));
        self.connect(Some(new.into()), behind);
    }

    /// Makes two nodes neighbours. `None` is an end of the list.
    fn connect(&mut self, ahead: Link, behind: Link) {
        match node(ahead) {
            Some(node) => node.behind.set(behind),
            None => self.front = behind,
        }
        match node(behind) {
            Some(node) => node.ahead.set(ahead),
            None => self.back = ahead,
        }
    }
}

impl Hash for List {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter().inspect(|node| node.hash(hasher)).count().hash(hasher);
    }
}

fn node<'a>(link: Link) -> Option<&'a Node> {
    // SAFETY: a link is from a list whose line is locked. No node leaves memory meanwhile, by the
    // module's invariant.
    link.map(|node| unsafe { node.as_ref() })
}
