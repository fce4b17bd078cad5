//! Runs a model to its end, and compares the set of outcomes that it reached with the expected set.

#[path = "stacks.rs"]
mod stacks;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use wavequeue::model::{self, AtomicU64, Report, Scope, Search};

/// A value whose unordered accesses fail the model.
pub type Plain = model::Note;

/// A timeout. In a model it may run out at any point of a sleep.
pub const MOMENT: Duration = Duration::from_millis(10);

/// How a model is searched. `docs/verification.md` compares the ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// By history: every schedule, and every value that a load may return.
    Unbounded,
    /// The same, among the schedules with at most this many preemptions. No model of the Rust code needs it.
    Preemptions(usize),
    /// By value: every schedule, with loads that return the newest value.
    ByValue,
}

/// Returns every outcome of `model`, and the size of the search.
pub fn outcomes<O: Ord + Send + 'static>(
    search: Search,
    model: impl Fn() -> O + Send + Sync + 'static,
) -> (BTreeSet<O>, Report) {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let record = Arc::clone(&seen);
    let report = model::search(search, move || {
        let outcome = model();
        record.lock().unwrap().insert(outcome);
    });
    (std::mem::take(&mut *seen.lock().unwrap()), report)
}

/// Prints a row of the table: model, variant, threads, bound, executions and time.
pub fn print_row(variant: &str, depth: Depth, report: &Report, time: Duration) {
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    let (how, bound) = match depth {
        Depth::Unbounded => ("by history", "none".into()),
        Depth::Preemptions(bound) => ("by history", bound.to_string()),
        Depth::ByValue => ("by value", "none".into()),
    };
    let variant = if variant.is_empty() { how.into() } else { format!("{variant}, {how}") };
    let Report { threads, executions, .. } = report;
    println!("\n| {name} | {variant} | {threads} | {bound} | {executions} | {time:.1?} |");
}

/// Returns every outcome of `model`, and prints its row unless `variant` starts with an underscore.
pub fn explore<O: Ord + Send + 'static>(
    variant: &str,
    depth: Depth,
    model: impl Fn() -> O + Send + Sync + 'static,
) -> BTreeSet<O> {
    let search = match depth {
        Depth::Unbounded => Search::ByHistory { preemptions: None },
        Depth::Preemptions(bound) => Search::ByHistory { preemptions: Some(bound) },
        Depth::ByValue => Search::ByValue,
    };
    let start = Instant::now();
    let (outcomes, report) = outcomes(search, model);
    if !variant.starts_with('_') {
        print_row(variant, depth, &report, start.elapsed());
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

/// Makes a call, of which the thread then keeps only the result. It must change no variable of the model.
pub fn call<R: Hash>(call: impl FnOnce() -> R) -> R {
    let scope = Scope::enter();
    let result = call();
    scope.leave(&result);
    model::reset_clock();
    result
}

/// A thread of the model. Sharing through `Rc` is fine, and keeps reference counts out of the search.
pub struct Thread<R>(Rc<Cell<Option<R>>>);

pub fn spawn<R: 'static>(f: impl FnOnce() -> R + 'static) -> Thread<R> {
    let result = Rc::new(Cell::new(None));
    let slot = Rc::clone(&result);
    model::spawn(move || slot.set(Some(f())));
    Thread(result)
}

/// Spawns `f` on a clone of `shared`, as one [`call`].
pub fn spawn_on<S: Clone + 'static, R: Hash + 'static>(
    shared: &S,
    f: impl FnOnce(S) -> R + 'static,
) -> Thread<R> {
    let shared = shared.clone();
    spawn(move || call(|| f(shared)))
}

/// Spawns `f`, and returns once it has gone to sleep in a line.
pub fn asleep<R: Hash + 'static>(f: impl FnOnce() -> R + 'static) -> Thread<R> {
    let is_asleep = AtomicU64::new(0);
    let thread = spawn_on(&is_asleep, |is_asleep| {
        model::before_sleep(move || is_asleep.store(1, Relaxed));
        f()
    });
    call(|| model::sleep_until(move || is_asleep.newest() == 1));
    thread
}

impl<R> Thread<R> {
    /// Waits for every thread of the model, and returns this one's result.
    pub fn join(self) -> R {
        model::join_all();
        self.0.take().unwrap()
    }
}
