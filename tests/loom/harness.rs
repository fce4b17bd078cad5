//! Runs a model to its end, and compares the set of outcomes that it reached with the expected set.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use wavequeue::model::{AtomicU64, before_sleep, poll, set_alone};

/// A timeout. In a model it may run out at any point of a sleep.
pub const MOMENT: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Crew {
    threads: usize,
    finished: Vec<loom::thread::Thread>,
    joined: bool,
}

thread_local! {
    static CREW: RefCell<Crew> = RefCell::default();
}

/// How far a model is explored.
#[derive(Clone, Copy)]
pub enum Depth {
    Unbounded,
    /// Every schedule with at most this many preemptions.
    Preemptions(usize),
}

/// Returns every outcome of `model`, and prints how far it was explored.
pub fn explore<O: Ord + Send + 'static>(
    variant: &str,
    depth: Depth,
    model: impl Fn() -> O + Send + Sync + 'static,
) -> BTreeSet<O> {
    let mut builder = loom::model::Builder::new();
    // The environment must not turn a run that was cut short into a pass.
    (builder.max_duration, builder.max_permutations, builder.checkpoint_file) = (None, None, None);
    builder.max_branches = 10_000;
    builder.preemption_bound = match depth {
        Depth::Unbounded => None,
        Depth::Preemptions(bound) => Some(bound),
    };
    let (seen, start) = (Arc::new(Mutex::new((BTreeSet::new(), 0u64))), Instant::now());
    let record = Arc::clone(&seen);
    builder.check(move || {
        CREW.set(Crew { threads: 1, ..Crew::default() });
        set_alone(false);
        let outcome = model();
        let mut record = record.lock().unwrap();
        record.0.insert(outcome);
        record.1 += 1;
    });
    let (outcomes, executions) = std::mem::take(&mut *seen.lock().unwrap());
    if !variant.starts_with('_') {
        let bound = builder.preemption_bound.map_or("none".into(), |bound| bound.to_string());
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        println!(
            "\n| {name} | {variant} | {} | {bound} | {executions} | {:.1?} |",
            CREW.with_borrow(|crew| crew.threads),
            start.elapsed()
        );
    }
    outcomes
}

/// Asserts that `model` reaches all of `expected` and nothing else.
pub fn check<O: Ord + Debug + Send + 'static>(
    variant: &str,
    depth: Depth,
    expected: impl IntoIterator<Item = O>,
    model: impl Fn() -> O + Send + Sync + 'static,
) {
    assert_eq!(explore(variant, depth, model), expected.into_iter().collect(), "{variant}");
}

/// A thread of the model. Sharing through `Rc` is fine, and keeps reference counts out of the search.
pub struct Thread<R>(Rc<Cell<Option<R>>>);

pub fn spawn<R: 'static>(f: impl FnOnce() -> R + 'static) -> Thread<R> {
    CREW.with_borrow_mut(|crew| crew.threads += 1);
    let result = Rc::new(Cell::new(None));
    let slot = Rc::clone(&result);
    loom::thread::spawn(move || {
        slot.set(Some(f()));
        finish(false);
    });
    Thread(result)
}

/// Waits for all threads to finish, then has each wake the next, and the last the model's own. That
/// orders them all before it. Loom's `join` would too, but multiplies the schedules.
fn finish(is_main: bool) {
    let is_last = CREW.with_borrow_mut(|crew| {
        crew.finished
            .insert(if is_main { 0 } else { crew.finished.len() }, loom::thread::current());
        crew.finished.len() == crew.threads
    });
    let me = loom::thread::current().id();
    let next = || CREW.with_borrow_mut(|crew| crew.finished.pop());
    if is_last && !is_main {
        CREW.with_borrow_mut(|crew| crew.finished.retain(|thread| thread.id() != me));
    } else {
        if is_last {
            next().unwrap().unpark();
        }
        loom::thread::park();
    }
    if let Some(next) = next() {
        next.unpark();
    }
}

/// Spawns `f` on a clone of `shared`.
pub fn spawn_on<S: Clone + 'static, R: 'static>(
    shared: &S,
    f: impl FnOnce(S) -> R + 'static,
) -> Thread<R> {
    let shared = shared.clone();
    spawn(move || f(shared))
}

/// Spawns `f`, and returns once it has gone to sleep in a line.
pub fn asleep<R: 'static>(f: impl FnOnce() -> R + 'static) -> Thread<R> {
    let is_asleep = AtomicU64::new(0);
    let thread = spawn_on(&is_asleep, |is_asleep| {
        before_sleep(move || is_asleep.store(1, Relaxed));
        f()
    });
    while is_asleep.compare_exchange(1, 1, Relaxed, Relaxed).is_err() {
        poll();
    }
    thread
}

impl<R> Thread<R> {
    /// Waits for every thread of the model, and returns this one's result.
    pub fn join(self) -> R {
        if !CREW.with_borrow_mut(|crew| std::mem::replace(&mut crew.joined, true)) {
            finish(true);
            set_alone(true);
        }
        self.0.take().unwrap()
    }
}

/// A value whose unordered accesses fail the model.
#[derive(Default)]
pub struct Plain(loom::cell::Cell<u64>);

impl Plain {
    pub fn get(&self) -> u64 {
        self.0.get()
    }

    pub fn set(&self, value: u64) {
        self.0.set(value);
    }
}
