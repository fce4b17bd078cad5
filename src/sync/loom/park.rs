//! Parking, with std's rule: an unpark that comes first ends the next park.

use super::state::Mark;
use super::thread::{Local, me};
use super::{Shared, clock, schedule, search};
use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How sleeping is modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sleep {
    /// Falling asleep is part of the step that announced it, and a wakeup part of the step that
    /// caused it. This leaves out only sleeps that end early, and is the default.
    Prompt,
    /// On a futex, falling asleep and waking another are steps of their own. Any timed sleep finds its
    /// time up even if it was woken.
    Stepwise,
    /// Each thread's first park ends at once, for no reason.
    Spurious,
}

std::thread_local! {
    pub(super) static SLEEP: Cell<Sleep> = const { Cell::new(Sleep::Prompt) };
}

loom::thread_local! {
    static BEFORE_SLEEP: RefCell<Option<Box<dyn FnOnce()>>> = RefCell::default();
    static IS_TIME_UP: RefCell<Option<Rc<dyn Fn() -> bool>>> = RefCell::default();
}

pub fn set_sleep(sleep: Sleep) {
    SLEEP.set(sleep);
}

/// Runs `hook` when this thread next goes to sleep in a line, and so has its ticket.
pub fn before_sleep(hook: impl FnOnce() + 'static) {
    BEFORE_SLEEP.with(|next| next.replace(Some(Box::new(hook))));
}

/// Keeps this thread's timed parks from running out until `is_time_up`.
pub fn hold_timeouts(is_time_up: impl Fn() -> bool + 'static) {
    IS_TIME_UP.with(|condition| condition.replace(Some(Rc::new(is_time_up))));
}

#[derive(Clone)]
pub(crate) struct Thread(Shared<Rc<Local>>);

impl Hash for Thread {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.number.hash(hasher);
    }
}

impl Thread {
    pub(crate) fn current() -> Self {
        Self(Shared(me()))
    }

    pub(crate) fn unpark(&self) {
        if !self.0.is_finished.get() {
            self.0.token.set(&true);
            schedule::wake_the_ready();
        }
    }

    fn has_token(&self) -> bool {
        self.0.token.is_set()
    }
}

/// A timed sleep may run out at any point.
pub(in crate::sync) fn park(until: Option<Instant>) {
    if let Some(hook) = BEFORE_SLEEP.with(RefCell::take) {
        hook();
    }
    let me = Thread::current();
    let is_spurious = SLEEP.get() == Sleep::Spurious && !me.0.has_woken_early.replace(true);
    let is_time_up = until.and_then(|_| IS_TIME_UP.with(|condition| condition.borrow().clone()));
    if is_spurious {
        me.0.has_turn.set(false);
    } else if until.is_some() && is_time_up.is_none() {
        schedule::pause();
    } else {
        let sleeper = me.clone();
        schedule::sleep_until(move || {
            sleeper.has_token() || is_time_up.as_ref().is_some_and(|it| it())
        });
    }
    let was_woken = is_spurious || me.has_token() && SLEEP.get() != Sleep::Stepwise;
    me.0.token.clear();
    me.0.knowledge.mark(Mark::Sleep);
    clock::pass(until.filter(|_| !was_woken));
}

/// A nap may last longer than it was meant to: until the deadline, or until there is news.
pub(in crate::sync) fn nap(_length: Duration, deadline: Option<Instant>) {
    if deadline.is_none() {
        schedule::poll();
    }
    clock::pass(deadline);
}

pub(crate) fn spawn(_name: &str, run: impl FnOnce() + Send + 'static) -> bool {
    match search::current() {
        Some(_) => _ = search::spawn(run),
        None => _ = loom::thread::spawn(run),
    }
    true
}
