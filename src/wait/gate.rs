//! The waiters of one end, and the rule for who may pass them.
//!
//! Some waiters may not be passed: every call on `ticketed`, a wave that is short of slots, and a
//! thread that is overdue. The lowest ticket that goes before them is the *barrier*. While there is
//! one, the gate is closed to newcomers, and a waiter goes on only if its ticket is no later.
//!
//! Invariant: the gate is set anew before the lock is given up after any change to the lists.

use super::list::{List, Node, Owner, Status, Want};
use super::task::Streak;
use crate::ring::{Announcement, Cursor, Ring};
use crate::sync::{self, AtomicU64, History, Mutex, MutexGuard, OVERDUE, TUNED};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A place in the order of an end. They count from 1, and there are enough never to run out.
pub(super) type Ticket = u64;

/// When a line is overdue whose threads cannot be served. Letting them go first costs a context switch for
/// each, so it happens less often than [`OVERDUE`] says.
const OVERDUE_UNSERVED: Duration = if TUNED { Duration::from_millis(20) } else { OVERDUE };

/// Who goes next at an end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    /// Whoever is running.
    Barging,
    /// Whoever has the lowest ticket.
    Ticketed,
}

/// The lists of a line. Only the front of each is ever looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// Threads, and on `ticketed` futures too. They keep their places when they are woken.
    Calls,
    /// Other futures, and streams. They leave as they are woken, since they may never be polled.
    Tasks,
    Selects,
    Positions,
}

/// What the callers of both ends share.
pub(crate) struct Lines(pub(crate) [CachePadded<Gate>; 2]);

impl Lines {
    pub(crate) fn new(orders: [Order; 2]) -> Self {
        Self(orders.map(Gate::new).map(CachePadded::new))
    }
}

impl Default for Lines {
    fn default() -> Self {
        Self::new([Order::Barging; 2])
    }
}

pub(crate) struct Gate {
    pub(crate) order: Order,
    /// The last ticket that has been taken.
    pub(super) tickets: AtomicU64,
    /// The gate is open until a later ticket than this is taken. It is written under the lock.
    open_until: AtomicU64,
    waiters: CachePadded<Mutex<Waiters>>,
    pub(super) history: History,
    pub(crate) streak: Streak,
}

#[derive(Default, Hash)]
pub(super) struct Waiters {
    lists: [List; 4],
    /// The highest ticket whose owner has joined.
    last: Ticket,
    /// How many lower ones have been taken by calls that are still on their way here.
    missing: u64,
    /// The calls up to this ticket may not be passed.
    fair_until: Ticket,
    barrier: Option<Ticket>,
    /// Since when newcomers have been free to pass the threads in the line.
    passable_since: Option<Instant>,
    /// A task has been woken for each slot before this cursor.
    pub(super) spent: Cursor,
    pub(super) announcement: Option<Announcement>,
}

impl Gate {
    fn new(order: Order) -> Self {
        let (open_until, fair_until) = match order {
            Order::Barging => (Ticket::MAX, 0),
            Order::Ticketed => (0, Ticket::MAX),
        };
        let waiters = Mutex::new(Waiters { fair_until, ..Waiters::default() }).into();
        let (tickets, open_until) = (AtomicU64::new(0), AtomicU64::new(open_until));
        Self {
            order,
            tickets,
            open_until,
            waiters,
            history: History::default(),
            streak: Streak::default(),
        }
    }

    /// Whether a newcomer may go ahead. On `ticketed`, taking a ticket closes the gate by itself.
    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        sync::summarize(|| {
            let until = self.open_until.load(Relaxed);
            until == Ticket::MAX || self.tickets.load(Relaxed) <= until
        })
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, Waiters> {
        sync::lock(&self.waiters)
    }

    #[inline]
    pub(super) fn class_of(&self, node: &Node) -> Class {
        match (node.want, node.owner) {
            (Want::Handled(_), _) => Class::Positions,
            (Want::Readiness(_), _) => Class::Selects,
            (_, Owner::Observer) => Class::Tasks,
            (_, Owner::Future) if self.order == Order::Barging => Class::Tasks,
            _ => Class::Calls,
        }
    }

    /// Finds the barrier, and opens or closes the gate to match.
    pub(super) fn set(&self, waiters: &mut Waiters, ring: &Ring) {
        let call = waiters.front(Class::Calls).map(|front| front.rank.get());
        let is_short = |front: &&Node| front.wave().is_some_and(|wave| ring.is_short(wave));
        let wave = waiters.front(Class::Tasks).filter(is_short).map(|front| front.rank.get());
        let fair = call.filter(|&ticket| ticket <= waiters.fair_until);
        waiters.barrier = fair.into_iter().chain(wave).min();
        if call.is_none() || fair.is_none() && waiters.fair_until != 0 {
            // The next threads start afresh, or a long line would keep itself fair for ever.
            waiters.passable_since = None;
            waiters.fair_until = if self.order == Order::Ticketed { Ticket::MAX } else { 0 };
        }
        if call.is_some() && self.order == Order::Barging {
            waiters.passable_since.get_or_insert_with(sync::now);
        }
        let until = match self.order {
            _ if waiters.barrier.is_some() => 0,
            Order::Barging => Ticket::MAX,
            Order::Ticketed if waiters.missing == 0 => waiters.last,
            Order::Ticketed => 0,
        };
        if sync::guess(&self.open_until) != until {
            self.open_until.store(until, Relaxed);
        }
    }
}

impl Waiters {
    #[inline]
    pub(super) fn front<'a>(&self, class: Class) -> Option<&'a Node> {
        self.lists[class as usize].front()
    }

    #[inline]
    pub(super) fn list(&mut self, class: Class) -> &mut List {
        &mut self.lists[class as usize]
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.lists.iter().flat_map(List::iter)
    }

    #[inline]
    pub(super) fn has_others_than(&self, node: &Node) -> bool {
        self.lists.iter().any(|list| list.has_others_than(node))
    }

    /// Notes that the owner of `ticket` has come. Tickets are taken outside the lock, so they can come
    /// in any order.
    pub(super) fn arrive(&mut self, ticket: Ticket) {
        self.missing = self.missing + ticket.saturating_sub(self.last) - 1;
        self.last = self.last.max(ticket);
    }

    /// Takes `node` out of the line, and gives back what it was woken for beyond the `used` slots.
    ///
    /// # Safety
    /// `node` has joined this line, as one of `class`.
    #[inline]
    pub(super) unsafe fn remove(&mut self, class: Class, node: &Node, used: usize) {
        match node.status.replace(Status::Out { share: 0 }) {
            // SAFETY: promised by the caller, and it has not left since.
            status if status.is_linked() => unsafe { self.list(class).remove(node) },
            Status::Out { share } => {
                self.spent.0 = self.spent.0.wrapping_sub(share.saturating_sub(used) as u64);
            }
            _ => {}
        }
    }

    /// Whether the rule for passing lets `node` go on.
    #[inline]
    pub(super) fn admits(&self, node: &Node) -> bool {
        match node.want {
            Want::Slots(..) => {
                self.missing == 0 && self.barrier.is_none_or(|first| node.rank.get() <= first)
            }
            Want::Handled(_) => true,
            Want::Readiness(_) => self.barrier.is_none(),
        }
    }

    /// The waiter that has the barrier's ticket.
    #[inline]
    pub(super) fn first<'a>(&self) -> Option<&'a Node> {
        let fronts = [Class::Calls, Class::Tasks].into_iter().filter_map(|class| self.front(class));
        { fronts }.find(|front| Some(front.rank.get()) == self.barrier && self.missing == 0)
    }

    /// Keeps newcomers from passing `node`, which is short of slots, if it is a thread's wave. Returns
    /// whether that is new.
    pub(super) fn protect_wave(&mut self, node: &Node) -> bool {
        let is_new =
            node.wave().is_some() && node.owner.is_thread() && self.fair_until < node.rank.get();
        if is_new {
            self.fair_until = node.rank.get();
        }
        is_new
    }

    /// Keeps newcomers from passing the threads in the line, if they are overdue. Those that join later
    /// are included only while the line waits for the other end, and not merely for its own threads to run.
    pub(super) fn mark_overdue(&mut self, ring: &Ring) {
        let (Some(since), Some(front)) = (self.passable_since, self.front(Class::Calls)) else {
            return;
        };
        let is_short = || matches!(front.want, Want::Slots(demand, _) if ring.is_short(demand));
        let limit = if front.mover.is_some() { OVERDUE } else { OVERDUE_UNSERVED };
        if self.fair_until < self.last
            && (self.fair_until == 0 || is_short())
            && sync::now().saturating_duration_since(since) >= limit
        {
            self.fair_until = self.last;
        }
    }
}
