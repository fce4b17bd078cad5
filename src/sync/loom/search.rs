//! Runs one of this crate's own models under loom, in every interleaving.

use super::digest::{Digest, DigestSet};
use super::schedule::{self, read_newest};
use super::state::Mark;
use super::thread::{Local, RUNNING, THREADS, me};
use super::{by_history, by_value, state, views};
use loom::sync::atomic::AtomicU64 as Raw;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Loom's own stacks are too small for a future in an unoptimized build.
const STACK_WORDS: usize = (128 << 10) / size_of::<usize>();

/// What makes two states the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Each thread has read the same writes. A load may return any value that loom allows.
    ByHistory {
        /// The most preemptions in a schedule, if there is a bound.
        preemptions: Option<usize>,
    },
    /// The words have the same values, and so does all that each thread still holds. A load returns
    /// the newest value.
    ByValue,
    /// The same, but checkpoints forget nothing. It is for checking those.
    WithoutForgetting,
}

/// The size of a finished search.
#[derive(Debug, Default)]
pub struct Report {
    pub threads: usize,
    pub executions: u64,
    pub states: usize,
}

std::thread_local! {
    static CURRENT: Cell<Option<Search>> = const { Cell::new(None) };
    /// Whether all other threads have finished, and happened before this one.
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    /// Each thread releases this as it finishes.
    static FINISH: RefCell<Option<Rc<Raw>>> = RefCell::default();
    static REPORT: RefCell<Report> = RefCell::default();
    static SHARED_STATES: RefCell<Option<DigestSet>> = RefCell::default();
}

/// The search in progress. There is none in a user's model.
pub(super) fn current() -> Option<Search> {
    CURRENT.get()
}

pub(super) fn is_alone() -> bool {
    IS_ALONE.get()
}

/// Runs `model` until it has taken every step that can be taken, from every state that it can reach.
pub fn search(search: Search, model: impl Fn() + Send + Sync + 'static) -> Report {
    struct Reset;

    impl Drop for Reset {
        fn drop(&mut self) {
            CURRENT.set(None);
            IS_ALONE.set(false);
            forget_execution();
        }
    }

    let mut builder = loom::model::Builder::new();
    // The environment must not turn a run that was cut short into a pass.
    (builder.max_duration, builder.max_permutations, builder.checkpoint_file) = (None, None, None);
    (builder.preemption_bound, builder.max_branches) = (None, 20_000);
    builder.expect_explicit_explore = true;

    let _reset = Reset;
    CURRENT.set(Some(search));
    REPORT.take();
    let execute = Arc::new(move || execute(&model));
    let states = match search {
        Search::ByHistory { preemptions } => by_history::search(&builder, preemptions, execute),
        Search::ByValue | Search::WithoutForgetting => by_value::search(&builder, execute),
    };
    Report { states, ..REPORT.take() }
}

/// Returns the digests of all that the threads share, after each step that `searches` takes.
pub fn shared_states(searches: impl FnOnce()) -> BTreeSet<Digest> {
    SHARED_STATES.set(Some(DigestSet::default()));
    searches();
    SHARED_STATES.take().into_iter().flatten().collect()
}

fn forget_execution() {
    RUNNING.take();
    for thread in THREADS.take() {
        // These may refer to threads.
        drop((thread.condition.take(), thread.reads.take()));
    }
    views::reset();
    state::reset();
}

fn execute(model: &dyn Fn()) {
    forget_execution();
    let me = Local::add(Digest::NONE);
    me.handle.replace(Some(loom::thread::current()));
    RUNNING.set(Some(me));
    FINISH.set(Some(Rc::new(Raw::new(0))));
    IS_ALONE.set(true);

    model();
    join_all();

    loom::skip_branch();
    THREADS.with_borrow(|threads| {
        threads[1..].iter().for_each(|thread| thread.unpark());
        REPORT.with_borrow_mut(|report| {
            report.threads = report.threads.max(threads.len());
            report.executions += 1;
        });
    });
}

/// The digest of the whole model, at the end of a step by `me`.
pub(super) fn state(me: &Local) -> Digest {
    me.summarize();
    let shared = state::shared();
    SHARED_STATES.with_borrow_mut(|seen| seen.as_mut().map(|seen| seen.insert(shared)));
    THREADS.with_borrow(|threads| {
        threads.iter().fold(shared, |state, thread| state.and(&thread.summary.get()))
    })
}

/// Fails the model, in which no thread can take a step.
pub(super) fn deadlock() -> ! {
    let describe = |thread: &Rc<Local>| match thread.call.get() {
        Some(site) => format!("thread {} is stuck in {site}", thread.number),
        None => format!("thread {} is waiting", thread.number),
    };
    let stuck: Vec<_> = THREADS.with_borrow(|threads| {
        threads.iter().filter(|thread| !thread.is_finished.get()).map(describe).collect()
    });
    panic!("deadlock: {}", stuck.join("; "))
}

fn finish_word() -> Rc<Raw> {
    FINISH.with_borrow(Option::clone).expect("a search is in progress")
}

/// Starts a thread, and returns its number. The model's own thread is number 0.
pub fn spawn(run: impl FnOnce() + 'static) -> usize {
    let parent = me();
    parent.knowledge.mark(Mark::Spawn);
    parent.has_turn.set(false);
    IS_ALONE.set(false);
    let child = Local::add(parent.knowledge.history.get());
    let me = Rc::clone(&child);
    let is_by_history = matches!(current(), Some(Search::ByHistory { .. }));
    let body = super::Shared(move || {
        if is_by_history {
            by_history::start(&me)
        } else {
            by_value::await_turn(&me)
        }
        me.has_turn.set(true);
        run();
        // Release: pairs with the read in `join_all`.
        finish_word().fetch_add(1, Release);
        me.knowledge.mark(Mark::Finish);
        me.is_finished.set(true);
        me.token.clear();
        // Loom could switch threads twice more as this one ends, so it ends with the model.
        if is_by_history { by_history::finish(&me) } else { by_value::finish(&me) }
    });
    let thread = loom::thread::Builder::new().stack_size(STACK_WORDS).spawn(move || ({ body }.0)());
    let thread = thread.expect("loom always starts a thread");
    child.handle.replace(Some(thread.thread().clone()));
    child.number
}

fn all_others(are: impl Fn(&Local) -> bool + 'static) -> impl Fn() -> bool {
    let me = me().number;
    move || THREADS.with_borrow(|all| all.iter().all(|other| other.number == me || are(other)))
}

/// Waits until every other thread has finished, and orders them all before this one.
pub fn join_all() {
    if !is_alone() {
        schedule::sleep_until(all_others(|thread| thread.is_finished.get()));
        // Acquire: pairs with the update in `spawn`.
        read_newest(&finish_word(), Acquire);
        IS_ALONE.set(true);
    }
}

/// Waits until no other thread can take a step. Only one thread at a time may do so.
pub fn await_stillness() {
    schedule::sleep_until(all_others(|thread| !thread.is_ready()));
}

/// Says that this thread has returned from a call, and holds no time that it read in there.
pub fn reset_clock() {
    let me = me();
    me.clock.take();
    me.known_deaths.take();
}

/// Whether this thread holds any of the crate's mutexes.
pub fn holds_a_mutex() -> bool {
    me().locks.get() > 0
}
