//! Checks of the checker: each search reaches every outcome and no other, and orders nothing by itself.

use crate::harness::Depth::{self, ByValue, Preemptions, Unbounded};
use crate::harness::{Plain, call, check, explore, outcomes, spawn, spawn_on};
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use wavequeue::model::{AtomicU64, Search, checkpoint, poll, shared_states, sleep_until};

/// An access to one of two words: a load, or an addition.
#[derive(Clone, Copy, Debug)]
struct Access {
    word: usize,
    add: Option<u64>,
}

/// The accesses of three threads.
type Program = [Vec<Access>; 3];
/// What each thread read.
type Outcome = [Vec<u64>; 3];

/// Programs in which `adds` of every five accesses are additions, each of a different amount.
fn programs(adds: u8) -> impl Iterator<Item = Program> {
    let mut rng = fastrand::Rng::with_seed(7);
    let program = move || {
        let mut amounts = (0..).map(|bit| 1 << bit);
        let mut access =
            || Access { word: rng.usize(..2), add: amounts.next().filter(|_| rng.u8(..5) < adds) };
        [2, 2, 3].map(|len| (0..len).map(|_| access()).collect())
    };
    // Loom remembers only a word's last seven values.
    let fits = |program: &Program| {
        program.iter().flatten().any(|access| access.word != program[0][0].word)
    };
    std::iter::repeat_with(program).filter(fits).take(100)
}

/// A program part of the way through, with no loom in it.
#[derive(Clone, Default)]
struct Machine {
    /// The values that each word has had after its first, which is zero.
    writes: [Vec<u64>; 2],
    /// For each thread and word, how many of those it has seen.
    seen: [[usize; 2]; 3],
    read: Outcome,
}

impl Machine {
    /// Tries every interleaving. A stale load may return any value that its thread has not seen replaced.
    fn run(&self, program: &Program, has_stale_loads: bool, found: &mut BTreeSet<Outcome>) {
        if (0..3).all(|thread| self.read[thread].len() == program[thread].len()) {
            found.insert(self.read.clone());
        }
        for (thread, accesses) in program.iter().enumerate() {
            let Some(&Access { word, add }) = accesses.get(self.read[thread].len()) else {
                continue;
            };
            let newest = self.writes[word].len();
            let oldest =
                if has_stale_loads && add.is_none() { self.seen[thread][word] } else { newest };
            for count in oldest..=newest {
                let (mut next, value) =
                    (self.clone(), *self.writes[word][..count].last().unwrap_or(&0));
                next.read[thread].push(value);
                next.writes[word].extend(add.map(|add| value + add));
                next.seen[thread][word] = count + usize::from(add.is_some());
                next.run(program, has_stale_loads, found);
            }
        }
    }
}

fn by_brute_force(program: &Program, has_stale_loads: bool) -> BTreeSet<Outcome> {
    let mut found = BTreeSet::new();
    Machine::default().run(program, has_stale_loads, &mut found);
    found
}

/// Runs a program on atomics of type `$atomic`, and threads from `$spawn`, which `$join` ends.
macro_rules! run {
    ($program:expr, $atomic:ty, $spawn:path, $join:expr) => {{
        let words = Rc::new([0, 0].map(<$atomic>::new));
        let [first, second, third] = $program.clone().map(|accesses| {
            let words = Rc::clone(&words);
            let apply = move |Access { word, add }| match add {
                Some(add) => words[word].fetch_add(add, Relaxed),
                None => words[word].load(Relaxed),
            };
            move || accesses.into_iter().map(apply).collect::<Vec<u64>>()
        });
        let (others, first) = (($spawn(second), $spawn(third)), first());
        [first, $join(others.0), $join(others.1)]
    }};
}

fn by_search(program: &Program, depth: Depth) -> BTreeSet<Outcome> {
    let program = program.clone();
    explore("_", depth, move || run!(program, AtomicU64, spawn, crate::harness::Thread::join))
}

/// What loom finds by itself, with its own atomics or with ours, as in a user's model.
macro_rules! by_plain_loom {
    ($program:expr, $atomic:ty) => {{
        let (program, found) = ($program.clone(), Arc::new(Mutex::new(BTreeSet::new())));
        let (record, mut builder) = (Arc::clone(&found), loom::model::Builder::new());
        builder.preemption_bound = None;
        builder.check(move || {
            let join = |thread: loom::thread::JoinHandle<_>| thread.join().unwrap();
            let outcome = run!(program, $atomic, loom::thread::spawn, join);
            record.lock().unwrap().insert(outcome);
        });
        std::mem::take(&mut *found.lock().unwrap())
    }};
}

#[test]
fn each_search_agrees_with_brute_force() {
    for program in programs(2) {
        assert_eq!(by_search(&program, ByValue), by_brute_force(&program, false), "{program:?}");
        assert_eq!(by_search(&program, Unbounded), by_brute_force(&program, true), "{program:?}");
    }
}

#[test]
fn so_does_a_users_model() {
    for program in programs(2).take(30) {
        assert_eq!(
            by_plain_loom!(program, AtomicU64),
            by_brute_force(&program, false),
            "{program:?}"
        );
    }
}

#[test]
fn each_search_agrees_with_plain_loom_on_programs_without_loads() {
    for program in programs(5).take(30) {
        let expected = by_plain_loom!(program, loom::sync::atomic::AtomicU64);
        for depth in [ByValue, Unbounded] {
            assert_eq!(by_search(&program, depth), expected, "{program:?}");
        }
    }
}

/// If one thread loads a word, and another loads and then writes it, loom never tries the write first.
#[test]
fn plain_loom_has_a_blind_spot_and_finds_nothing_more() {
    let (load, add) = (Access { word: 0, add: None }, Access { word: 0, add: Some(1) });
    let program = [vec![load], vec![load, add], vec![]];
    let [early, late] = [0, 1].map(|seen| [vec![seen], vec![0, 0], vec![]]);
    assert_eq!(by_plain_loom!(program, loom::sync::atomic::AtomicU64), [early.clone()].into());
    assert_eq!(by_search(&program, Unbounded), [early, late].into());
    for program in programs(2).take(30) {
        let found = by_plain_loom!(program, loom::sync::atomic::AtomicU64);
        assert!(found.is_subset(&by_search(&program, Unbounded)), "{program:?}");
    }
}

#[test]
fn a_bound_counts_preemptions() {
    let add = |add| Access { word: 0, add: Some(add) };
    let program = [vec![add(1), add(2)], vec![add(4), add(8)], vec![]];
    assert_eq!(
        [0, 1, 2, 3].map(|bound| by_search(&program, Preemptions(bound)).len()),
        [1, 3, 5, 6]
    );
}

/// By value the reader sleeps until the flag is up, and the wakeup must not order the message either.
fn pass_a_message(depth: Depth, store: Ordering, load: Ordering) {
    let expected = [Some(7)].into_iter().chain((depth != ByValue).then_some(None));
    check("_", depth, expected, move || {
        let (flag, cell) = (AtomicU64::new(0), Rc::new(Plain::default()));
        let writer = spawn_on(&(flag.clone(), cell.clone()), move |(flag, cell)| {
            cell.set(7);
            flag.store(1, store);
        });
        let watched = flag.clone();
        sleep_until(move || depth != ByValue || watched.newest() == 1);
        let message = (flag.load(load) == 1).then(|| cell.get());
        writer.join();
        message
    });
}

fn failure(model: impl FnOnce() + std::panic::UnwindSafe) -> String {
    *std::panic::catch_unwind(model).expect_err("the model passes").downcast().unwrap()
}

#[test]
fn only_a_release_and_an_acquire_order_a_message() {
    for depth in [Unbounded, ByValue] {
        pass_a_message(depth, Release, Acquire);
        for (store, load) in [(Relaxed, Acquire), (Release, Relaxed)] {
            assert!(failure(|| pass_a_message(depth, store, load)).contains("Causality violation"));
        }
    }
}

#[test]
fn a_deadlock_in_one_schedule_fails_the_model() {
    let model = || {
        let word = AtomicU64::new(0);
        spawn_on(&word, |word| [1, 0].map(|value| word.store(value, Relaxed)));
        if word.load(Relaxed) == 1 {
            while word.load(Relaxed) != 2 {
                poll();
            }
        }
    };
    for depth in [Unbounded, ByValue] {
        assert!(failure(|| drop(explore("_", depth, model))).starts_with("deadlock"));
    }
}

#[test]
#[should_panic(expected = "livelock")]
fn so_does_a_loop_that_never_ends() {
    explore("_", ByValue, || {
        let word = AtomicU64::new(0);
        spawn_on(&word, |word| word.store(1, Relaxed));
        call(|| {
            while word.load(Relaxed) != 2 {
                checkpoint(&());
            }
        });
    });
}

/// Three threads add to a word, each by a loop of exchanges that keeps the value it expects.
fn add_by_exchanges(admits_it: bool) -> [u64; 3] {
    let word = AtomicU64::new(0);
    let add = move |word: AtomicU64, amount: u64| {
        call(|| {
            let mut expected = word.load(Relaxed);
            loop {
                checkpoint(&admits_it.then_some(expected));
                match word.compare_exchange(expected, expected + amount, Relaxed, Relaxed) {
                    Ok(old) => return old,
                    Err(found) => expected = found,
                }
            }
        })
    };
    let [second, third] = [2, 4].map(|amount| spawn_on(&word, move |word| add(word, amount)));
    [add(word.clone(), 1), second.join(), third.join()]
}

/// Asserts that checkpoints leave `model` its outcomes and all its shared states, and returns how many
/// states they spare.
pub fn check_forgetting<O: Ord + Debug + Send + 'static>(
    model: impl Fn() -> O + Clone + Send + Sync + 'static,
) -> isize {
    let [forgetting, remembering] = [Search::ByValue, Search::WithoutForgetting].map(|search| {
        let mut found = None;
        let shared = shared_states(|| found = Some(outcomes(search, model.clone())));
        let (outcomes, report) = found.unwrap();
        (outcomes, shared, report.states)
    });
    assert_eq!(forgetting.0, remembering.0);
    // A poller that has forgotten what it read goes round more often, which may add some.
    assert!(forgetting.1.is_superset(&remembering.1), "forgetting loses a shared state");
    remembering.2.cast_signed() - forgetting.2.cast_signed()
}

#[test]
fn forgetting_loses_no_shared_state() {
    assert!(check_forgetting(|| add_by_exchanges(true)) > 0);
}

#[test]
#[should_panic(expected = "the state leaves out something that matters")]
fn a_checkpoint_that_forgets_too_much_is_caught() {
    explore("_", ByValue, || add_by_exchanges(false));
}
