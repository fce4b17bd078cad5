//! The search by history. Loom chooses the threads and the values of loads, depth first, and is told
//! to skip whatever follows a state that an earlier execution has reached.
//!
//! Skipping would lose schedules under loom's own reduction, which learns from the rest of an execution
//! which threads to try. So every step touches one common word, and loom tries every thread at every
//! step. That also restores the schedules that loom misses by remembering only a word's last access.
//! The word is touched with Relaxed, so it orders nothing.
//!
//! Exploration is on only for the one operation with which a step begins.

use super::digest::{Digest, DigestSet};
use super::schedule::{touch, wake_the_ready};
use super::search;
use super::state::Mark;
use super::thread::{Local, RUNNING, THREADS};
use loom::sync::atomic::AtomicU64 as Raw;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Default)]
struct Progress {
    bound: Option<usize>,
    seen: DigestSet,
    /// The states of the previous execution. Loom replays the start of it, which is no second visit.
    path: Vec<Digest>,
    execution: Execution,
}

#[derive(Default)]
struct Execution {
    common: Option<Rc<Raw>>,
    steps: usize,
    is_skipped: bool,
    preemptions: usize,
    /// The thread that took the last step, if it can take another.
    could_go_on: Option<usize>,
}

std::thread_local! {
    static PROGRESS: RefCell<Progress> = RefCell::default();
}

/// Returns the number of states.
pub(super) fn search(
    builder: &loom::model::Builder,
    bound: Option<usize>,
    execute: Arc<impl Fn() + Send + Sync + 'static>,
) -> usize {
    PROGRESS.set(Progress { bound, ..Progress::default() });
    builder.check(move || {
        let execution = Execution { common: Some(Rc::new(Raw::new(0))), ..Execution::default() };
        PROGRESS.with_borrow_mut(|progress| progress.execution = execution);
        execute();
    });
    PROGRESS.take().seen.len()
}

fn touch_common() {
    let common = PROGRESS.with_borrow(|progress| progress.execution.common.clone());
    touch(&common.expect("a search is in progress"));
}

/// Ends a step of `me`. Returns whether the bound allows a switch of threads.
fn arrive(me: &Local) -> bool {
    wake_the_ready();
    let is_ready = me.is_ready();
    if !is_ready && !THREADS.with_borrow(|threads| threads.iter().any(|thread| thread.is_ready())) {
        search::deadlock();
    }
    PROGRESS.with_borrow_mut(|Progress { bound, seen, path, execution }| {
        execution.could_go_on = is_ready.then_some(me.number);
        if !execution.is_skipped {
            let spent = bound.map(|_| (execution.preemptions, execution.could_go_on));
            let state = search::state(me).and(&spent);
            if path.get(execution.steps) != Some(&state) {
                path.truncate(execution.steps);
                if seen.insert(state) { path.push(state) } else { execution.skip() }
            }
            execution.steps += 1;
        }
        *bound != Some(execution.preemptions)
    })
}

impl Execution {
    fn skip(&mut self) {
        self.is_skipped = true;
        loom::skip_branch();
    }
}

/// Begins a step of `me`, whom loom has chosen.
fn resume(me: &Local) {
    loom::stop_exploring();
    RUNNING.set(Some(THREADS.with_borrow(|threads| Rc::clone(&threads[me.number]))));
    PROGRESS.with_borrow_mut(|Progress { bound, execution, .. }| {
        execution.preemptions +=
            usize::from(execution.could_go_on.is_some_and(|it| it != me.number));
        if bound.is_some_and(|bound| execution.preemptions > bound) {
            execution.skip();
        }
    });
}

/// Lets loom choose a thread in `choice`, and returns when that is `me`.
fn choose<R>(me: &Local, choice: impl FnOnce() -> R) -> R {
    loom::explore();
    let result = choice();
    resume(me);
    result
}

pub(super) fn give_way(me: &Local) {
    loop {
        let may_switch = arrive(me);
        if !me.is_ready() {
            choose(me, || me.park());
            touch_common();
        } else if may_switch {
            choose(me, touch_common);
        }
        if me.is_ready() {
            return;
        }
    }
}

/// A step in which loom chooses both the thread and the value that `load` returns.
pub(super) fn load(me: &Local, load: impl FnOnce() -> u64) -> u64 {
    me.knowledge.mark(Mark::Step);
    arrive(me);
    let value = choose(me, load);
    touch_common();
    value
}

pub(super) fn start(me: &Local) {
    resume(me);
    touch_common();
}

pub(super) fn finish(me: &Local) {
    arrive(me);
    loom::explore();
    me.park();
}
