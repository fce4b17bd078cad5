//! A line of waiting calls, in the order of their tickets.
//!
//! The waiters lie on their owners' stacks or in their futures, so joining allocates nothing, and a
//! call that gives up just unlinks itself.
//!
//! Invariant: a linked waiter is pinned, and only whoever has the line's lock touches it, except that
//! its owner reads `is_signalled`. The owner takes that lock once more before it lets the waiter go.

use super::word::{FlagError, Flags, Scope, Word};
use crate::sync::{self, AnyWaker, Mutex, MutexGuard, TUNED, Wait};
use arrayvec::ArrayVec;
use std::cell::Cell;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The most waiters that one turn at the line's lock wakes. The checkers get a number that
/// their models can reach.
const BATCH: usize = if TUNED { 32 } else { 3 };

/// A place in the order of a line. There are enough never to run out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ticket(pub(crate) u64);

impl Ticket {
    fn precedes(self, other: Self) -> bool {
        other.0.wrapping_sub(self.0).cast_signed() > 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    /// In the line, and asleep or about to be.
    Waiting,
    /// In the line, and bound to look again before it sleeps.
    Woken,
    /// Out of the line. Nobody but its owner will touch it again.
    Done,
}

type Link<C> = Option<NonNull<Node<C>>>;

/// The part of a waiter that the line reaches.
struct Node<C> {
    call: C,
    /// The neighbours: the one ahead, and the one behind.
    links: [Cell<Link<C>>; 2],
    ticket: Cell<Ticket>,
    status: Cell<Status>,
    is_strict: Cell<bool>,
    /// Ends the owner's spinning, which is all that it reads without the lock.
    is_signalled: AtomicBool,
    /// Taken by whoever wakes it.
    waker: Cell<Option<AnyWaker>>,
}

const AHEAD: usize = 0;
const BEHIND: usize = 1;

/// One call's entry in a line.
pub(crate) struct Waiter<'a, C, S = ()> {
    node: Node<C>,
    /// The line, while the waiter may be in it.
    line: Cell<Option<&'a Line<C, S>>>,
    _pinned: PhantomPinned,
}

// SAFETY: as for `List`, and the rest is the owner's.
unsafe impl<C: Send, S: Send> Send for Waiter<'_, C, S> {}

impl<C, S> Waiter<'_, C, S> {
    pub(crate) fn new(call: C, waker: AnyWaker) -> Self {
        let node = Node {
            call,
            links: [Cell::new(None), Cell::new(None)],
            ticket: Cell::default(),
            status: Cell::new(Status::Waiting),
            is_strict: Cell::new(false),
            is_signalled: AtomicBool::new(false),
            waker: Cell::new(Some(waker)),
        };
        Self { node, line: Cell::new(None), _pinned: PhantomPinned }
    }

    /// The call, once the waiter is out of the line.
    pub(crate) fn call(&self) -> &C {
        assert!(self.line.get().is_none(), "the call is still in line");
        &self.node.call
    }

    /// Spins and then sleeps until the waiter is woken or finished. It may also return for no reason.
    pub(crate) fn sleep(&self, wait: &mut Wait) {
        while !self.node.is_signalled.load(Relaxed) {
            if !wait.spin() {
                return wait.park();
            }
        }
    }
}

impl<C, S> Drop for Waiter<'_, C, S> {
    fn drop(&mut self) {
        if let Some(line) = self.line.get() {
            line.lock().leave(self);
        }
    }
}

/// A line of calls `C`, and some state `S` that its lock guards too.
pub(crate) struct Line<C, S = ()>(Mutex<(List<C>, S)>);

struct List<C> {
    front: Link<C>,
    back: Link<C>,
    next_ticket: Ticket,
    /// The number of waiters that newcomers must not pass.
    strict: usize,
    /// Whether the lock's word says so.
    is_promised: bool,
}

// SAFETY: the list stands for references to waiters, whose calls one thread at a time reaches.
unsafe impl<C: Send> Send for List<C> {}

impl<C, S: Default> Default for Line<C, S> {
    fn default() -> Self {
        // Starting just short of the wrap makes every test and model cross it.
        let next_ticket = Ticket(u64::MAX - 1);
        let list = List { front: None, back: None, next_ticket, strict: 0, is_promised: false };
        Self(Mutex::new((list, S::default())))
    }
}

impl<C, S> Line<C, S> {
    pub(crate) fn lock(&self) -> LineGuard<'_, C, S> {
        LineGuard { line: self, locked: sync::lock(&self.0), wakeups: Wakeups::default() }
    }
}

/// A locked line. Wakers are user code, so they are called and dropped only after it is unlocked.
pub(crate) struct LineGuard<'a, C, S = ()> {
    line: &'a Line<C, S>,
    locked: MutexGuard<'a, (List<C>, S)>,
    wakeups: Wakeups,
}

#[derive(Default)]
struct Wakeups {
    due: ArrayVec<AnyWaker, BATCH>,
    replaced: Option<AnyWaker>,
}

impl Drop for Wakeups {
    fn drop(&mut self) {
        self.due.drain(..).for_each(AnyWaker::wake);
    }
}

impl<'a, C, S> LineGuard<'a, C, S> {
    pub(crate) fn state(&mut self) -> &mut S {
        &mut self.locked.1
    }

    /// Gives `waiter` the next ticket, which puts it at the back.
    pub(crate) fn take_ticket(&mut self, waiter: Pin<&Waiter<'a, C, S>>) {
        let ticket = self.locked.0.next_ticket;
        self.locked.0.next_ticket = Ticket(ticket.0.wrapping_add(1));
        self.join(waiter, ticket);
    }

    /// Puts `waiter` behind all whose tickets are not later than `ticket`.
    pub(crate) fn join(&mut self, waiter: Pin<&Waiter<'a, C, S>>, ticket: Ticket) {
        assert!(waiter.line.replace(Some(self.line)).is_none(), "the call is already in line");
        waiter.node.status.set(Status::Waiting);
        let is_first = self.front_node().is_some_and(|front| ticket.precedes(front.ticket.get()));
        let (mut ahead, mut behind) =
            if is_first { (None, self.locked.0.front) } else { (self.locked.0.back, None) };
        while let Some(other) = self.node(ahead).filter(|other| ticket.precedes(other.ticket.get()))
        {
            (ahead, behind) = (other.links[AHEAD].get(), ahead);
        }
        waiter.node.ticket.set(ticket);
        let link = Some(NonNull::from(&waiter.node));
        self.connect(ahead, link);
        self.connect(link, behind);
    }

    /// Puts a finished `waiter` back where its ticket belongs.
    pub(crate) fn rejoin(&mut self, waiter: Pin<&Waiter<'a, C, S>>) {
        self.join(waiter, waiter.node.ticket.get());
    }

    /// Takes `waiter` out of the line. False if somebody else has finished it first.
    pub(crate) fn leave(&mut self, waiter: &Waiter<'_, C, S>) -> bool {
        let was_linked = self.status(waiter) != Status::Done;
        if was_linked {
            self.unlink(NonNull::from(&waiter.node));
        }
        waiter.line.set(None);
        was_linked
    }

    /// The status of `waiter`, which has joined this line.
    pub(crate) fn status(&self, waiter: &Waiter<'_, C, S>) -> Status {
        let Some(line) = waiter.line.get() else { return Status::Done };
        assert!(ptr::eq(line, self.line), "the call is in another line");
        let status = waiter.node.status.get();
        if status == Status::Done {
            waiter.line.set(None);
        }
        status
    }

    /// Says that `waiter` is looking again, and whom to wake next time. False if it is finished.
    pub(crate) fn rearm(&mut self, waiter: &Waiter<'_, C, S>, waker: AnyWaker) -> bool {
        let is_linked = self.status(waiter) != Status::Done;
        if is_linked {
            waiter.node.status.set(Status::Waiting);
            waiter.node.is_signalled.store(false, Relaxed);
        }
        self.wakeups.replaced = waiter.node.waker.replace(Some(waker));
        is_linked
    }

    /// The call that has the lowest ticket.
    pub(crate) fn front(&self) -> Option<&C> {
        self.front_node().map(|node| &node.call)
    }

    pub(crate) fn is_front(&self, waiter: &Waiter<'_, C, S>) -> bool {
        self.locked.0.front == Some(NonNull::from(&waiter.node))
    }

    pub(crate) fn is_front_woken(&self) -> bool {
        self.front_node().is_some_and(|node| node.status.get() == Status::Woken)
    }

    /// Makes `waiter` one that newcomers must not pass, from the next [`promise`](Self::promise) on.
    pub(crate) fn make_strict(&mut self, waiter: &Waiter<'_, C, S>) {
        if self.status(waiter) != Status::Done && !waiter.node.is_strict.replace(true) {
            self.locked.0.strict += 1;
        }
    }

    pub(crate) fn make_front_strict(&mut self) {
        if self.front_node().is_some_and(|front| !front.is_strict.replace(true)) {
            self.locked.0.strict += 1;
        }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.locked.0.strict > 0
    }

    /// Makes `word` `PROMISED` if a waiter is strict, and not otherwise.
    pub(crate) fn promise(&mut self, word: &Word) -> Result<(), FlagError> {
        let is_strict = self.is_strict();
        match (self.locked.0.is_promised, is_strict) {
            (false, true) => _ = word.flag(Flags::PROMISED, Scope::Threads, |_| true)?,
            (true, false) => _ = word.unflag(Flags::PROMISED, |_| true),
            _ => {}
        }
        self.locked.0.is_promised = is_strict;
        Ok(())
    }

    /// Tells the front to look again, once this guard is dropped. It keeps its place.
    pub(crate) fn wake_front(&mut self) {
        if let Some(node) = self.front_node().filter(|node| node.status.get() == Status::Waiting) {
            node.status.set(Status::Woken);
            self.signal_front();
        }
    }

    /// Takes the front out of the line, and tells it so. After a batch of these the line is
    /// unlocked for a moment, to wake them.
    pub(crate) fn finish_front(mut self) -> Self {
        self.signal_front();
        self.unlink(self.locked.0.front.expect("the line has a front"));
        if self.wakeups.due.remaining_capacity() > 1 {
            return self;
        }
        let line = self.line;
        drop(self);
        line.lock()
    }

    fn signal_front(&mut self) {
        let node = self.front_node().expect("the line has a front");
        node.is_signalled.store(true, Relaxed);
        let waker = node.waker.take();
        self.wakeups.due.extend(waker);
    }

    fn front_node(&self) -> Option<&Node<C>> {
        self.node(self.locked.0.front)
    }

    /// `link` is to a waiter in this line.
    fn node(&self, link: Link<C>) -> Option<&Node<C>> {
        // SAFETY: a linked node stays where it is, and unlinking it takes `&mut self`.
        link.map(|node| unsafe { node.as_ref() })
    }

    fn unlink(&mut self, link: NonNull<Node<C>>) {
        let node = self.node(Some(link)).expect("a link leads to a node");
        node.status.set(Status::Done);
        let [ahead, behind] = node.links.each_ref().map(Cell::get);
        self.locked.0.strict -= usize::from(node.is_strict.replace(false));
        self.connect(ahead, behind);
    }

    /// Makes two waiters neighbours. `None` is an end of the line.
    fn connect(&mut self, ahead: Link<C>, behind: Link<C>) {
        match self.node(ahead) {
            Some(node) => node.links[BEHIND].set(behind),
            None => self.locked.0.front = behind,
        }
        match self.node(behind) {
            Some(node) => node.links[AHEAD].set(ahead),
            None => self.locked.0.back = ahead,
        }
    }
}
