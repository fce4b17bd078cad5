//! Makes some calls at once, each on a thread of its own, and writes down what comes of them.
//!
//! The record is in *phases*, each of which lasts until no thread can take a step. The first begins with
//! the calls themselves. If any is still waiting after that, the model's own thread *probes* the queue,
//! with one call in each phase. It gives the waiters what they want, takes it away, and gives it again.
//! Last it closes the queue, drops the futures that are left, and takes out the items.

use super::forms::{Form, Manner, Reply, Side};
use crate::harness::{MOMENT, call};
use crate::task::{Task, WATCHED};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use wavequeue::model::{self, await_stillness, join_all, observe, sleep_until};
use wavequeue::{Consumer, Position, Producer};

pub const CAPACITY: usize = 2;
/// One item passes through the queue first, so that the next two lie across its wrap.
pub const EARLIER_ITEMS: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bounded,
    Ticketed,
}

#[derive(Clone)]
pub struct Scenario {
    pub kind: Kind,
    /// The queue starts with the items from 1 to this.
    pub items: u8,
    pub forms: Vec<&'static Form>,
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.forms.iter().map(|form| form.name).collect();
        write!(f, "{:?} with {} items [{}]", self.kind, self.items, names.join(", "))
    }
}

/// A call that has returned. The scenario's calls are numbered from 0, and the probes after them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Return {
    pub caller: usize,
    pub form: &'static str,
    pub reply: Reply,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Phase {
    pub returns: Vec<Return>,
    /// Whether the time of the late calls has run out.
    pub is_time_up: bool,
    /// The callers whose futures are kept unpolled, and whether each has been woken.
    pub unpolled: Vec<(usize, bool)>,
}

/// The two items that a caller may push.
pub fn items_of(caller: usize) -> [u8; 2] {
    [1, 2].map(|item| 10 * (caller as u8 + 1) + item)
}

struct Stage {
    ends: Rc<(Producer<u8>, Consumer<u8>)>,
    position: Position,
    returns: RefCell<Vec<Return>>,
    is_time_up: Cell<bool>,
    /// Whether the unpolled futures are to be dropped.
    is_over: Cell<bool>,
}

pub struct Caller {
    stage: Rc<Stage>,
    number: usize,
    form: &'static Form,
    pub items: [u8; 2],
    task: Option<Arc<Task>>,
    is_keeping: Cell<bool>,
}

impl Caller {
    fn new(stage: &Rc<Stage>, number: usize, form: &'static Form) -> Self {
        let is_async = form.manner.is_async();
        let (stage, items, task) =
            (Rc::clone(stage), items_of(number), is_async.then(Arc::default));
        Self { stage, number, form, items, task, is_keeping: false.into() }
    }

    pub fn tx(&self) -> &Producer<u8> {
        &self.stage.ends.0
    }

    pub fn rx(&self) -> &Consumer<u8> {
        &self.stage.ends.1
    }

    /// The position of the last item that was pushed before the calls began.
    pub fn position(&self) -> Position {
        self.stage.position
    }

    /// Polls `future` in this caller's manner.
    pub fn drive(&self, future: impl Future<Output = Reply>) -> Reply {
        let (task, mut future) = (self.task.as_ref().expect("the form is async"), pin!(future));
        match (task.poll(future.as_mut()), self.form.manner) {
            (Poll::Ready(reply), _) => reply,
            (Poll::Pending, Manner::Awaited) => task.finish(future),
            (Poll::Pending, manner) => {
                self.is_keeping.set(manner == Manner::Unpolled);
                let stage = Rc::clone(&self.stage);
                sleep_until(move || manner == Manner::Dropped || stage.is_over.get());
                self.is_keeping.set(false);
                Reply::Pending
            }
        }
    }

    fn call(&self) {
        if self.form.manner == Manner::Late {
            let stage = Rc::clone(&self.stage);
            model::hold_timeouts(move || stage.is_time_up.get());
        }
        let reply = call(|| (self.form.call)(self));
        self.stage.returns.borrow_mut().push(Return {
            caller: self.number,
            form: self.form.name,
            reply,
        });
    }
}

/// The model's own thread.
struct Director {
    stage: Rc<Stage>,
    callers: Vec<Rc<Caller>>,
    probes: usize,
    log: Vec<Phase>,
}

impl Director {
    fn end_phase(&mut self) {
        let phase = call(|| {
            await_stillness();
            let mut returns = self.stage.returns.take();
            returns.sort_unstable();
            let keeping = self.callers.iter().filter(|caller| caller.is_keeping.get());
            let is_woken = |caller: &Caller| caller.task.as_deref().is_some_and(Task::is_woken);
            Phase {
                returns,
                is_time_up: self.stage.is_time_up.get(),
                unpolled: keeping.map(|it| (it.number, is_woken(it))).collect(),
            }
        });
        self.log.push(phase);
    }

    fn probe(&mut self, name: &str) {
        Caller::new(&self.stage, self.callers.len() + self.probes, Form::named(name)).call();
        self.probes += 1;
        self.end_phase();
    }

    fn first_waiter(&self) -> Option<&Caller> {
        let mut returns = self.log.iter().flat_map(|phase| &phase.returns).map(|it| it.caller);
        let has_returned = returns.by_ref().fold(0u64, |set, caller| set | 1 << caller);
        self.callers.iter().map(|it| &**it).find(|caller| has_returned >> caller.number & 1 == 0)
    }

    fn probe_waiters(&mut self) {
        let Some(waiter) = self.first_waiter() else { return };
        let [give, take, take_timed] = match waiter.form.request.awaits() {
            Side::Producer => ["try_push", "try_pop", "pop_timeout"],
            Side::Consumer => ["try_pop", "try_push", "push_timeout"],
        };
        self.probe(give);
        observe(&self.stage.is_time_up.replace(true));
        self.end_phase();
        for probe in [take, give, take_timed, give, give, take, "close"] {
            if self.first_waiter().is_some() {
                self.probe(probe);
            }
        }
        if self.first_waiter().is_some() {
            observe(&self.stage.is_over.replace(true));
            self.end_phase();
        }
    }
}

impl Scenario {
    pub fn run(&self) -> Vec<Phase> {
        // Time only makes a call overdue, which means nothing on `ticketed`.
        model::set_tick(if self.kind == Kind::Bounded { MOMENT / 10 } else { Duration::ZERO });
        let (tx, rx) = match self.kind {
            Kind::Bounded => wavequeue::bounded(CAPACITY),
            Kind::Ticketed => wavequeue::ticketed(CAPACITY),
        };
        tx.push(0).unwrap();
        rx.pop().unwrap();
        (1..=self.items).for_each(|item| _ = tx.push(item).unwrap());

        let stage = Rc::new(Stage {
            ends: Rc::new((tx, rx)),
            position: Position::new(EARLIER_ITEMS + u64::from(self.items)),
            returns: RefCell::default(),
            is_time_up: false.into(),
            is_over: false.into(),
        });
        WATCHED.set(Rc::downgrade(&stage.ends));
        let caller = |(number, &form)| Rc::new(Caller::new(&stage, number, form));
        let callers: Vec<_> = self.forms.iter().enumerate().map(caller).collect();
        for caller in callers.clone() {
            model::spawn(move || caller.call());
        }
        let mut director = Director { stage, callers, probes: 0, log: Vec::new() };
        director.end_phase();
        director.probe_waiters();
        if director.first_waiter().is_none() {
            join_all();
        }
        // These find what is left in the queue, and that both ends are open.
        ["try_pop", "try_pop", "try_push", "try_pop"].into_iter().for_each(|it| director.probe(it));
        director.log
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Return { caller, form, reply } in &self.returns {
            write!(f, "{caller} {form}: {reply:?}; ")?;
        }
        self.unpolled.iter().try_for_each(|(caller, is_woken)| {
            write!(f, "{caller} is {}; ", if *is_woken { "woken" } else { "pending" })
        })
    }
}
