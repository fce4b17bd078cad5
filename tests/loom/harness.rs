//! Runs a model to its end, and compares the set of outcomes that it reached with the expected set.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Instant;

thread_local! {
    static THREADS: Cell<usize> = const { Cell::new(1) };
}

/// How far a model is explored.
#[derive(Clone, Copy)]
pub enum Depth {
    Unbounded,
    /// Every schedule with at most this many preemptions.
    Preemptions(usize),
}

/// Returns every outcome of `model`, and prints its row of the table in docs/verification.md.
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
        THREADS.set(1);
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
            THREADS.get(),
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
pub struct Thread<R>(loom::thread::JoinHandle<R>);

pub fn spawn<R: 'static>(f: impl FnOnce() -> R + 'static) -> Thread<R> {
    THREADS.set(THREADS.get() + 1);
    Thread(loom::thread::spawn(f))
}

/// Spawns `f` on a clone of `shared`.
pub fn spawn_on<S: Clone + 'static, R: 'static>(
    shared: &S,
    f: impl FnOnce(S) -> R + 'static,
) -> Thread<R> {
    let shared = shared.clone();
    spawn(move || f(shared))
}

impl<R> Thread<R> {
    pub fn join(self) -> R {
        self.0.join().unwrap()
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
