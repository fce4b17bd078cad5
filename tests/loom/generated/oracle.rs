//! A plain sequential queue, and what a scenario's record must have in common with it.
//!
//! - The results in each phase are those of some order of its calls.
//! - Every `try_` call, timed call and poll has returned by the end of its phase.
//! - Nobody is left asleep who could go on, except behind a waiter that may hold up the line.

use super::forms::{Form, Manner, Reply, Request, Side};
use super::scenario::{CAPACITY, EARLIER_ITEMS, Kind, Phase, Return, Scenario, items_of};
use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Queue {
    items: Vec<u8>,
    pushed: u64,
    pushed_at_first: u64,
    is_closed: bool,
}

/// What a call did at one instant. A batch and a `force_push` take two.
#[derive(Clone, Debug)]
enum Event {
    Append(Vec<u8>, Option<u64>),
    /// These were the first items.
    See(Vec<u8>),
    Remove(Vec<u8>),
    Close,
    /// The request could go on.
    Possible(Request),
    /// The request had to wait.
    Impossible(Request),
    /// The request was refused for good.
    Hopeless(Request),
    IsClosed,
}

impl Request {
    /// The end in whose line the call waits.
    fn line(self) -> Option<Side> {
        match self {
            Self::Push(_) | Self::Write(_) | Self::Abandon | Self::Force => Some(Side::Producer),
            Self::Pop(_) | Self::PopSome | Self::Read | Self::Peek => Some(Side::Consumer),
            Self::Ready(_) | Self::Handled | Self::Close => None,
        }
    }

    /// The side whose calls can end its wait.
    pub fn awaits(self) -> Side {
        let wants_items =
            self.line() == Some(Side::Consumer) || self == Self::Ready(Side::Consumer);
        if wants_items { Side::Producer } else { Side::Consumer }
    }

    fn slots(self) -> usize {
        if let Self::Push(slots) | Self::Write(slots) | Self::Pop(slots) = self { slots } else { 1 }
    }

    fn makes_a_guard(self) -> bool {
        matches!(self, Self::Write(_) | Self::Abandon | Self::Read | Self::Peek)
    }
}

impl Queue {
    /// The items or the room that `request` could use.
    fn supply(&self, request: Request) -> usize {
        match request.awaits() {
            Side::Producer => self.items.len(),
            Side::Consumer => CAPACITY - self.items.len(),
        }
    }

    fn is_possible(&self, request: Request) -> bool {
        match request {
            Request::Handled => self.pushed - self.items.len() as u64 >= self.pushed_at_first,
            _ => self.is_closed || self.supply(request) >= request.slots(),
        }
    }

    fn is_hopeless(&self, request: Request) -> bool {
        self.is_closed
            && match request {
                Request::Handled => false,
                _ => request.awaits() == Side::Consumer || self.items.is_empty(),
            }
    }

    /// The queue after `event`, if that can happen now.
    fn after(&self, event: &Event) -> Option<Self> {
        let mut next = self.clone();
        let can_happen = match event {
            Event::Append(items, position) => {
                next.items.extend(items);
                next.pushed += items.len() as u64;
                !self.is_closed
                    && next.items.len() <= CAPACITY
                    && position.is_none_or(|it| it == next.pushed)
            }
            Event::See(items) => !items.is_empty() && self.items.starts_with(items),
            Event::Remove(items) => {
                next.items = self.items.strip_prefix(&items[..])?.into();
                !items.is_empty()
            }
            Event::Close => {
                next.is_closed = true;
                true
            }
            Event::Possible(request) => self.is_possible(*request),
            Event::Impossible(request) => !self.is_possible(*request),
            Event::Hopeless(request) => self.is_hopeless(*request),
            Event::IsClosed => self.is_closed,
        };
        can_happen.then_some(next)
    }

    /// Adds to `ends` the queue after each order of the `calls`' events that can happen.
    fn explore(&self, calls: &mut [&[Event]], ends: &mut BTreeSet<Self>) {
        if calls.iter().all(|events| events.is_empty()) {
            ends.insert(self.clone());
        }
        for index in 0..calls.len() {
            let events = calls[index];
            if let Some(next) = events.first().and_then(|event| self.after(event)) {
                calls[index] = &events[1..];
                next.explore(calls, ends);
                calls[index] = events;
            }
        }
    }
}

/// Whether newcomers may have to stay out while `form` waits in line.
fn may_hold_the_line(kind: Kind, form: &Form) -> bool {
    let is_a_thread = matches!(form.manner, Manner::Blocking | Manner::Timed | Manner::Late);
    form.manner != Manner::Try
        && (kind == Kind::Ticketed || is_a_thread || form.request.slots() > 1)
}

fn is_patient_wave(form: &Form) -> bool {
    form.request.slots() > 1 && (form.manner == Manner::Blocking || form.manner.is_async())
}

/// What a call did, by its reply. `None` if no such call may reply so, beside `others`.
fn events(kind: Kind, call: &Return, others: &[&Form]) -> Option<Vec<Event>> {
    let (&Form { request, manner, .. }, items) = (Form::named(call.form), items_of(call.caller));
    let is_in_the_way = |other: &&Form| match request {
        Request::Force => other.request.makes_a_guard(),
        _ => {
            other.request.line() == request.line()
                && (other.request.makes_a_guard() || may_hold_the_line(kind, other))
        }
    };
    let may_be_busy = others.iter().any(is_in_the_way);
    let push = |count: usize, position| Event::Append(items[..count].into(), position);
    Some(match (request, &call.reply) {
        (Request::Push(count) | Request::Write(count), &Reply::Pushed(at)) => {
            vec![push(count, Some(at))]
        }
        (Request::Force, Reply::Forced(true, None)) => vec![push(1, None)],
        (Request::Force, &Reply::Forced(has_pushed, Some(oldest))) => vec![
            Event::Impossible(Request::Push(1)),
            Event::Remove(vec![oldest]),
            if has_pushed { push(1, None) } else { Event::IsClosed },
        ],
        (Request::Pop(count), Reply::Got(got)) if got.len() < count => {
            vec![Event::IsClosed, Event::Remove(got.clone()), Event::Hopeless(request)]
        }
        (Request::Pop(_) | Request::PopSome, Reply::Got(got)) => vec![Event::Remove(got.clone())],
        (Request::Read, Reply::Got(got)) => {
            vec![Event::See(got.clone()), Event::Remove(got.clone())]
        }
        (Request::Peek, Reply::Got(got)) => vec![Event::See(got.clone())],
        (Request::Abandon | Request::Ready(_) | Request::Handled, Reply::Done) => {
            vec![Event::Possible(request)]
        }
        (Request::Close, Reply::Done) => vec![Event::Close],
        (_, Reply::Pending) => vec![],
        (_, Reply::Refused(refusal)) => match (refusal.as_str(), manner, request.awaits()) {
            ("Deadlock", _, Side::Producer)
                if is_patient_wave(Form::named(call.form))
                    && others.iter().any(|other| {
                        is_patient_wave(other) && other.request.awaits() == Side::Consumer
                    }) =>
            {
                vec![Event::Impossible(request)]
            }
            ("Closed", ..) => vec![Event::Hopeless(request)],
            ("Busy", Manner::Try, _) | ("TimedOut", Manner::Timed | Manner::Late, _)
                if may_be_busy =>
            {
                vec![]
            }
            ("Full", Manner::Try, Side::Consumer)
            | ("Empty", Manner::Try, Side::Producer)
            | ("TimedOut", Manner::Timed | Manner::Late, _)
                if request != Request::Force =>
            {
                vec![Event::Impossible(request)]
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// What the oracle knows between phases.
struct Judge<'a> {
    scenario: &'a Scenario,
    /// The queues that agree with all that has happened.
    queues: BTreeSet<Queue>,
    /// The callers that have not returned.
    waiting: Vec<usize>,
    /// The unpolled futures that were woken for an item or a slot that has gone since.
    spent: BTreeSet<usize>,
}

impl Judge<'_> {
    fn form(&self, caller: usize) -> &'static Form {
        self.scenario.forms[caller]
    }

    fn check_results(&mut self, phase: &Phase) -> Result<(), String> {
        let explain = |call: &Return| {
            let others = self.waiting.iter().filter(|&&other| other != call.caller);
            let others: Vec<_> = others.map(|&other| self.form(other)).collect();
            events(self.scenario.kind, call, &others)
                .ok_or(format!("`{}` has no reason to reply {:?}", call.form, call.reply))
        };
        let calls: Vec<_> = phase.returns.iter().map(explain).collect::<Result<_, _>>()?;
        let mut calls: Vec<_> = calls.iter().map(Vec::as_slice).collect();
        for queue in std::mem::take(&mut self.queues) {
            queue.explore(&mut calls, &mut self.queues);
        }
        self.waiting.retain(|&caller| phase.returns.iter().all(|call| call.caller != caller));
        if self.queues.is_empty() {
            Err("no order of the calls gives these results".into())
        } else {
            Ok(())
        }
    }

    /// Whether `sleeper` may be asleep beside `queue`.
    fn may_sleep(&self, sleeper: usize, queue: &Queue, phase: &Phase) -> bool {
        let &Form { request, manner, .. } = self.form(sleeper);
        // A select is ready only when a `try_` call could pass the line.
        let line = if let Request::Ready(side) = request { Some(side) } else { request.line() };
        let is_ticketed = self.scenario.kind == Kind::Ticketed;
        let mut held_up = 0;
        for &other in self.waiting.iter().filter(|&&other| other != sleeper) {
            let (theirs, is_woken) =
                (self.form(other).request, phase.unpolled.contains(&(other, true)));
            if line.is_none() || theirs.line() != line {
                continue;
            } else if is_ticketed && is_woken
                || theirs.slots() > 1 && !is_woken && !queue.is_possible(theirs)
            {
                return true;
            } else if is_woken && !self.spent.contains(&other) {
                held_up += if theirs.makes_a_guard() { CAPACITY } else { theirs.slots() };
            }
        }
        // On `bounded`, an unpolled future only keeps other futures from being woken for the same slots.
        let is_held_up = manner.is_async()
            && !queue.is_closed
            && held_up > 0
            && queue.supply(request) < held_up + request.slots();
        is_held_up || !queue.is_possible(request)
    }

    /// Whether a wave at each end waits for the other, though neither has a timeout.
    fn has_opposite_waves(&self, phase: &Phase) -> bool {
        let is_stuck = |side| {
            let mut line =
                self.waiting.iter().filter(|&&it| self.form(it).request.line() == Some(side));
            line.clone().next().is_some()
                && line.all(|&it| {
                    is_patient_wave(self.form(it)) && !phase.unpolled.contains(&(it, true))
                })
        };
        is_stuck(Side::Producer) && is_stuck(Side::Consumer)
    }

    fn check_waiters(&mut self, phase: &Phase) -> Result<(), String> {
        if self.has_opposite_waves(phase) {
            return Err("two waves wait for each other".into());
        }
        for &caller in &self.waiting {
            let Form { name, manner, request, .. } = *self.form(caller);
            let can_wait = matches!(manner, Manner::Blocking | Manner::Awaited)
                || manner == Manner::Late && !phase.is_time_up;
            let unpolled = phase.unpolled.iter().find(|future| future.0 == caller);
            if unpolled.is_none() && !can_wait {
                return Err(format!("`{name}` has not returned"));
            } else if let Some((_, true)) = unpolled {
                if self.queues.iter().all(|queue| queue.supply(request) == 0) {
                    self.spent.insert(caller);
                }
            } else if !self.queues.iter().any(|queue| self.may_sleep(caller, queue, phase)) {
                return Err(format!("`{name}` is asleep, and could go on"));
            }
        }
        Ok(())
    }
}

pub fn judge(scenario: &Scenario, log: &[Phase]) -> Result<(), String> {
    let pushed = EARLIER_ITEMS + u64::from(scenario.items);
    let queue = Queue {
        items: (1..=scenario.items).collect(),
        pushed,
        pushed_at_first: pushed,
        is_closed: false,
    };
    let waiting = (0..scenario.forms.len()).collect();
    let mut judge = Judge { scenario, queues: [queue].into(), waiting, spent: BTreeSet::new() };
    log.iter().enumerate().try_for_each(|(index, phase)| {
        let verdict = judge.check_results(phase).and_then(|()| judge.check_waiters(phase));
        verdict.map_err(|why| {
            log[..=index].iter().fold(why, |why, phase| format!("{why}\n    {phase}"))
        })
    })
}
