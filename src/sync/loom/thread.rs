//! What the back end keeps for each thread of a model.

use super::atomic::AtomicU64;
use super::calls::{self, Site};
use super::digest::Digest;
use super::state::{Fact, Id, Knowledge};
use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::Rc;
use std::time::Duration;

std::thread_local! {
    pub(super) static THREADS: RefCell<Vec<Rc<Local>>> = RefCell::default();
    /// The thread that is running, during a search. Loom's own thread-locals are slower.
    pub(super) static RUNNING: RefCell<Option<Rc<Local>>> = RefCell::default();
}

pub(super) fn me() -> Rc<Local> {
    RUNNING.with_borrow(Option::clone).unwrap_or_else(calls::me)
}

/// What a thread is waiting for. It must look at nothing that loom tracks, and observe nothing.
pub(super) type Condition = Box<dyn Fn() -> bool>;

pub(super) struct Local {
    pub(super) number: usize,
    pub(super) handle: RefCell<Option<loom::thread::Thread>>,
    pub(super) knowledge: Knowledge,
    /// The digest of this thread's state when it last stopped running.
    pub(super) summary: Cell<Digest>,
    /// What must be true before this thread's next step.
    pub(super) condition: RefCell<Option<Condition>>,
    /// Whether it is in loom's `park`.
    pub(super) is_parked: Cell<bool>,
    /// Whether it waits for a mutex, which will order it after its waker in any case.
    pub(super) is_locking: Cell<bool>,
    /// How many mutexes it holds.
    pub(super) locks: Cell<usize>,
    /// Whether its next access belongs to the step that it is taking.
    pub(super) has_turn: Cell<bool>,
    pub(super) is_finished: Cell<bool>,
    /// Set by `unpark`, and cleared by `park`.
    pub(super) token: Fact,
    pub(super) has_woken_early: Cell<bool>,
    pub(super) clock: Cell<Duration>,
    /// The dead processes at its last look for them.
    pub(super) known_deaths: Cell<u64>,
    /// The words that it has read since it last polled, and their values, unless it has forgotten some.
    pub(super) reads: RefCell<Option<Vec<(AtomicU64, u64)>>>,
    /// The outermost call that it is in.
    pub(super) call: Cell<Option<Site>>,
}

impl Local {
    /// Adds a thread to the model.
    pub(super) fn add(history: Digest) -> Rc<Self> {
        THREADS.with_borrow_mut(|threads| {
            let number = threads.len();
            let history = history.and(&number);
            let thread = Rc::new(Self {
                number,
                handle: RefCell::default(),
                knowledge: Knowledge::starting_from(history),
                summary: history.into(),
                condition: RefCell::default(),
                is_parked: false.into(),
                is_locking: false.into(),
                locks: 0.into(),
                has_turn: false.into(),
                is_finished: false.into(),
                token: Fact::named(Id::of_thread(number)),
                has_woken_early: false.into(),
                clock: Cell::default(),
                known_deaths: 0.into(),
                reads: Some(Vec::new()).into(),
                call: None.into(),
            });
            threads.push(Rc::clone(&thread));
            thread
        })
    }

    /// In a search, what a thread learns ends its step, since another may change that before it acts.
    pub(super) fn observe(&self, what: &(impl Hash + ?Sized)) {
        self.knowledge.observe(what);
        if super::search::current().is_some() {
            self.has_turn.set(false);
        }
    }

    pub(super) fn summarize(&self) {
        let flags =
            u8::from(self.has_woken_early.get()) | u8::from(self.reads.borrow().is_some()) << 1;
        let rest = (flags, self.clock.get().as_nanos(), self.known_deaths.get());
        self.summary.set(self.knowledge.digest().and(&rest));
    }

    /// Whether it can take a step.
    pub(super) fn is_ready(&self) -> bool {
        !self.is_finished.get() && self.condition.borrow().as_ref().is_none_or(|is_met| is_met())
    }

    pub(super) fn unpark(&self) {
        self.is_parked.set(false);
        self.handle.borrow().iter().for_each(loom::thread::Thread::unpark);
    }

    pub(super) fn park(&self) {
        self.is_parked.set(true);
        loom::thread::park();
    }
}
