//! The search by value. It draws the graph of a model's states, and runs the model under loom until
//! it has taken every edge: each thread's step from each state.
//!
//! An execution goes by a known way to the earliest state that has an untried step, and from there to
//! its end by untried steps where it finds them. So one execution tries many steps, where a search
//! that is depth first would try one. An execution that takes a known step checks that it leads where
//! it did before, which it would not if a state left out something that matters.
//!
//! The search chooses the threads itself: the others yield until the chosen one runs. Yielding orders
//! nothing, so loom looks for races in each execution with no help from wakeups.

use super::digest::{Digest, DigestMap};
use super::search;
use super::thread::{Local, RUNNING, THREADS};
use super::views;
use loom::MAX_THREADS;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

/// An execution that is longer than this is taken to go on for ever.
const MOST_STEPS: usize = 2_000;

/// How many steps ahead a walk looks for one that is untried.
const LOOK: usize = 3;

/// An index into [`Graph::states`].
type Index = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    /// The thread cannot take a step.
    Absent,
    Untried,
    To(Index),
}

/// A state in which more than one thread can take a step, or else the end of the model.
struct State {
    digest: Digest,
    edges: [Edge; MAX_THREADS],
    /// The step by which it was first reached.
    parent: Option<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    from: Index,
    thread: u8,
}

#[derive(Default)]
struct Graph {
    states: Vec<State>,
    indices: DigestMap<Index>,
    /// The states that may have untried steps, by their distance from the start.
    open: Vec<Vec<Index>>,
    random: Digest,
    walk: Walk,
}

/// The execution in progress.
#[derive(Default)]
struct Walk {
    /// The threads to choose, the next one last.
    plan: Vec<u8>,
    taken: Vec<Step>,
    steps: usize,
}

std::thread_local! {
    static GRAPH: RefCell<Graph> = RefCell::default();
}

/// Returns the number of states.
pub(super) fn search(
    builder: &loom::model::Builder,
    execute: Arc<impl Fn() + Send + Sync + 'static>,
) -> usize {
    GRAPH.take();
    loop {
        let execute = Arc::clone(&execute);
        builder.check(move || execute());
        let has_more = GRAPH.with_borrow_mut(|graph| {
            graph.reach(Digest::NONE, [Edge::Absent; _]);
            graph.plan_next_walk()
        });
        if !has_more {
            return GRAPH.take().states.len();
        }
    }
}

impl State {
    fn untried(&self) -> impl Iterator<Item = usize> {
        (0..MAX_THREADS).filter(|&thread| self.edges[thread] == Edge::Untried)
    }
}

impl Graph {
    fn state(&self, index: Index) -> &State {
        &self.states[index as usize]
    }

    /// The threads that lead from the start to `step` and through it, the first one last.
    fn way_through(&self, step: Option<Step>) -> Vec<u8> {
        std::iter::successors(step, |step| self.state(step.from).parent)
            .map(|step| step.thread)
            .collect()
    }

    /// False if every step has been tried.
    fn plan_next_walk(&mut self) -> bool {
        let Self { open, states, .. } = self;
        let target = open.iter_mut().find_map(|level| {
            while level.pop_if(|index| states[*index as usize].untried().next().is_none()).is_some()
            {
            }
            level.last().copied()
        });
        let plan = self.way_through(target.and_then(|target| self.state(target).parent));
        self.walk = Walk { plan, ..Walk::default() };
        target.is_some()
    }

    /// Records that the walk's last step has led to the state with `digest`.
    fn reach(&mut self, digest: Digest, edges: [Edge; MAX_THREADS]) -> Index {
        let parent = self.walk.taken.last().copied();
        let known = match parent {
            Some(step) => self.state(step.from).edges[usize::from(step.thread)],
            None if self.states.is_empty() => Edge::Untried,
            None => Edge::To(0),
        };
        if let Edge::To(index) = known {
            assert!(self.state(index).digest == digest, "{}", self.describe_divergence());
            return index;
        }
        let new = Index::try_from(self.states.len()).expect("the model has too many states");
        let index = *self.indices.entry(digest).or_insert(new);
        if index == new {
            let depth = self.walk.taken.len();
            self.states.push(State { digest, edges, parent });
            self.open.resize_with(self.open.len().max(depth + 1), Vec::new);
            self.open[depth].push(index);
        }
        if let Some(step) = parent {
            self.states[step.from as usize].edges[usize::from(step.thread)] = Edge::To(index);
        }
        index
    }

    fn describe_divergence(&self) -> String {
        let now: Vec<_> = self.walk.taken.iter().map(|step| step.thread).collect();
        let mut before = self.way_through(self.walk.taken.last().copied());
        before.reverse();
        format!(
            "the state leaves out something that matters: the schedules {before:?} and {now:?} \
             were in the same state before their last step, and are not after it"
        )
    }

    /// How many untried steps a walk can be sure to take among its next `steps` from `edge`.
    fn promise(&self, edge: Edge, steps: usize) -> usize {
        match edge {
            Edge::Untried => steps,
            Edge::To(index) if steps > 1 => self
                .state(index)
                .edges
                .iter()
                .map(|&edge| self.promise(edge, steps - 1))
                .max()
                .unwrap_or(0),
            _ => 0,
        }
    }

    /// Ties are broken at random, so that a walk leaves any cycle that it can leave.
    fn choose(&mut self, from: Index) -> usize {
        let thread = self.walk.plan.pop().map(usize::from).unwrap_or_else(|| {
            self.random = self.random.and(&0u8);
            let (edges, dice) = (self.state(from).edges, self.random.0.to_be_bytes());
            let ready = (0..MAX_THREADS).filter(|&thread| edges[thread] != Edge::Absent);
            let best =
                ready.max_by_key(|&thread| (self.promise(edges[thread], LOOK), dice[thread]));
            best.expect("some thread is ready")
        });
        self.walk.taken.push(Step { from, thread: thread as u8 });
        thread
    }
}

/// Ends a step of `me`, and chooses the thread that takes the next.
fn hand_on(me: &Local) {
    views::update_facts();
    let digest = search::state(me);
    let mut edges = [Edge::Absent; MAX_THREADS];
    THREADS.with_borrow(|threads| {
        threads.iter().filter(|it| it.is_ready()).for_each(|it| edges[it.number] = Edge::Untried);
    });
    let mut ready = (0..MAX_THREADS).filter(|&thread| edges[thread] == Edge::Untried);
    let (Some(first), second) = (ready.next(), ready.next()) else { search::deadlock() };
    let next = GRAPH.with_borrow_mut(|graph| {
        graph.walk.steps += 1;
        assert!(graph.walk.steps < MOST_STEPS, "livelock: thread {first} never finishes");
        second.map_or(first, |_| {
            let state = graph.reach(digest, edges);
            graph.choose(state)
        })
    });
    RUNNING.set(Some(THREADS.with_borrow(|threads| Rc::clone(&threads[next]))));
}

pub(super) fn await_turn(me: &Local) {
    while RUNNING.with_borrow(|running| running.as_ref().is_some_and(|it| it.number != me.number)) {
        loom::thread::yield_now();
    }
}

pub(super) fn give_way(me: &Local) {
    hand_on(me);
    await_turn(me);
}

pub(super) fn finish(me: &Local) {
    hand_on(me);
    me.park();
}
