//! A line of waiting calls, in the order of their tickets.
//!
//! The waiters lie on their owners' stacks, so joining allocates nothing, and a call that gives up
//! just unlinks itself.
//!
//! Invariant: a linked waiter is pinned, and only whoever has the line's lock touches it. Its owner
//! takes that lock once more before it lets the waiter go.

use super::word::{Flags, Scope, Unflagged, Word};
use crate::sync::{self, Mutex, MutexGuard, Thread, Wait};
use arrayvec::ArrayVec;
use std::cell::Cell;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The most waiters that one turn at the line's lock wakes.
const BATCH: usize = 32;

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
    thread: Thread,
}

const AHEAD: usize = 0;
const BEHIND: usize = 1;

/// One call's entry in a line.
pub(crate) struct Waiter<'a, C> {
    node: Node<C>,
    /// The line, while the waiter may be in it.
    line: Cell<Option<&'a Line<C>>>,
    _pinned: PhantomPinned,
}

impl<C> Waiter<'_, C> {
    pub(crate) fn new(call: C) -> Self {
        let node = Node {
            call,
            links: [Cell::new(None), Cell::new(None)],
            ticket: Cell::default(),
            status: Cell::new(Status::Waiting),
            is_strict: Cell::new(false),
            is_signalled: AtomicBool::new(false),
            thread: Thread::current(),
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

impl<C> Drop for Waiter<'_, C> {
    fn drop(&mut self) {
        if let Some(line) = self.line.get() {
            line.lock().leave(self);
        }
    }
}

pub(crate) struct Line<C>(Mutex<List<C>>);

struct List<C> {
    /// The back, then the front: what lies ahead of the ends of the line, and what lies behind.
    ends: [Link<C>; 2],
    next_ticket: Ticket,
    /// How many have joined since the line was last empty.
    arrivals: usize,
    /// The number of waiters that newcomers must not pass.
    strict: usize,
    /// Whether the lock's word says so.
    is_promised: bool,
}

// SAFETY: the list stands for references to waiters, whose calls one thread at a time reaches.
unsafe impl<C: Send> Send for List<C> {}

impl<C> Default for Line<C> {
    fn default() -> Self {
        // Starting just short of the wrap makes every test and model cross it.
        let next_ticket = Ticket(u64::MAX - 1);
        Self(Mutex::new(List {
            ends: [None; 2],
            next_ticket,
            arrivals: 0,
            strict: 0,
            is_promised: false,
        }))
    }
}

impl<C> Line<C> {
    pub(crate) fn lock(&self) -> LineGuard<'_, C> {
        LineGuard { line: self, list: sync::lock(&self.0), wakeups: Wakeups::default() }
    }
}

/// A locked line. Those whom it wakes are woken after it is unlocked.
pub(crate) struct LineGuard<'a, C> {
    line: &'a Line<C>,
    list: MutexGuard<'a, List<C>>,
    wakeups: Wakeups,
}

#[derive(Default)]
struct Wakeups(ArrayVec<Thread, BATCH>);

impl Drop for Wakeups {
    fn drop(&mut self) {
        self.0.iter().for_each(Thread::unpark);
    }
}

impl<'a, C> LineGuard<'a, C> {
    /// Gives `waiter` the next ticket, which puts it at the back.
    pub(crate) fn take_ticket(&mut self, waiter: Pin<&Waiter<'a, C>>) {
        let ticket = self.list.next_ticket;
        self.list.next_ticket = Ticket(ticket.0.wrapping_add(1));
        self.join(waiter, ticket);
    }

    /// Puts `waiter` behind all whose tickets are not later than `ticket`.
    pub(crate) fn join(&mut self, waiter: Pin<&Waiter<'a, C>>, ticket: Ticket) {
        let is_new = waiter.line.get().is_none() && waiter.node.status.get() == Status::Waiting;
        assert!(is_new, "a waiter joins only once");
        waiter.line.set(Some(self.line));
        self.list.arrivals = self.front().map_or(1, |_| self.list.arrivals.saturating_add(1));
        let (mut ahead, mut behind) = (self.list.ends[AHEAD], None);
        while let Some(other) = self.node(ahead).filter(|other| ticket.precedes(other.ticket.get()))
        {
            (ahead, behind) = (other.links[AHEAD].get(), ahead);
        }
        waiter.node.ticket.set(ticket);
        let link = Some(NonNull::from(&waiter.node));
        self.connect(ahead, link);
        self.connect(link, behind);
    }

    /// Takes `waiter` out of the line. False if somebody else has finished it first.
    pub(crate) fn leave(&mut self, waiter: &Waiter<'_, C>) -> bool {
        let was_linked = self.status(waiter) != Status::Done;
        if was_linked {
            self.unlink(NonNull::from(&waiter.node));
        }
        waiter.line.set(None);
        was_linked
    }

    /// The status of `waiter`, which has joined this line.
    pub(crate) fn status(&self, waiter: &Waiter<'_, C>) -> Status {
        let Some(line) = waiter.line.get() else { return Status::Done };
        assert!(ptr::eq(line, self.line), "the call is in another line");
        let status = waiter.node.status.get();
        if status == Status::Done {
            waiter.line.set(None);
        }
        status
    }

    /// Says that `waiter` is looking again, so it needs another wakeup. False if it is finished.
    pub(crate) fn rearm(&mut self, waiter: &Waiter<'_, C>) -> bool {
        let status = self.status(waiter);
        if status == Status::Woken {
            waiter.node.status.set(Status::Waiting);
            waiter.node.is_signalled.store(false, Relaxed);
        }
        status != Status::Done
    }

    /// The call that has the lowest ticket.
    pub(crate) fn front(&self) -> Option<&C> {
        self.front_node().map(|node| &node.call)
    }

    /// How many have joined since the line was last empty.
    pub(crate) fn arrivals(&self) -> usize {
        self.front().map_or(0, |_| self.list.arrivals)
    }

    pub(crate) fn is_front(&self, waiter: &Waiter<'_, C>) -> bool {
        self.list.ends[BEHIND] == Some(NonNull::from(&waiter.node))
    }

    pub(crate) fn is_front_woken(&self) -> bool {
        self.front_node().is_some_and(|node| node.status.get() == Status::Woken)
    }

    /// Makes `waiter` one that newcomers must not pass, from the next [`promise`](Self::promise) on.
    pub(crate) fn make_strict(&mut self, waiter: &Waiter<'_, C>) {
        if self.status(waiter) != Status::Done && !waiter.node.is_strict.replace(true) {
            self.list.strict += 1;
        }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.list.strict > 0
    }

    /// Makes `word` `PROMISED` if a waiter is strict, and not otherwise.
    pub(crate) fn promise(&mut self, word: &Word) -> Result<(), Unflagged> {
        let is_strict = self.is_strict();
        match (self.list.is_promised, is_strict) {
            (false, true) => _ = word.flag(Flags::PROMISED, Scope::Threads, |_| true)?,
            (true, false) => _ = word.unflag(Flags::PROMISED, |_| true),
            _ => {}
        }
        self.list.is_promised = is_strict;
        Ok(())
    }

    /// Tells the front to look again. It keeps its place.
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
        self.unlink(self.list.ends[BEHIND].expect("the line has a front"));
        if self.wakeups.0.remaining_capacity() > 1 {
            return self;
        }
        let line = self.line;
        drop(self);
        line.lock()
    }

    fn signal_front(&mut self) {
        let node = self.front_node().expect("the line has a front");
        node.is_signalled.store(true, Relaxed);
        let thread = node.thread.clone();
        self.wakeups.0.push(thread);
    }

    fn front_node(&self) -> Option<&Node<C>> {
        self.node(self.list.ends[BEHIND])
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
        self.list.strict -= usize::from(node.is_strict.replace(false));
        self.connect(ahead, behind);
    }

    /// Makes two waiters neighbours. `None` is an end of the line.
    fn connect(&mut self, ahead: Link<C>, behind: Link<C>) {
        for (from, way, to) in [(ahead, BEHIND, behind), (behind, AHEAD, ahead)] {
            match self.node(from) {
                Some(node) => node.links[way].set(to),
                None => self.list.ends[way] = to,
            }
        }
    }
}
