//! Parking, with std's rule: an unpark that comes first ends the next park.

use super::super::clock;
use super::mode::{SLEEP, Sleep, is_over};
use super::wait::{self, block, unblock};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Clone)]
pub(crate) struct Thread(Arc<Parker>);

/// Loom runs one thread at a time, and knows nothing of these flags.
struct Parker {
    thread: loom::thread::Thread,
    has_token: AtomicBool,
    is_parked: AtomicBool,
}

loom::thread_local! {
    static CURRENT: Thread = Thread(Arc::new(Parker {
        thread: loom::thread::current(),
        has_token: false.into(),
        is_parked: false.into(),
    }));
    static BEFORE_SLEEP: RefCell<Option<Box<dyn FnOnce()>>> = RefCell::default();
}

impl std::hash::Hash for Thread {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.thread.id().hash(hasher);
    }
}

impl Thread {
    pub(crate) fn current() -> Self {
        CURRENT.with(Clone::clone)
    }

    pub(crate) fn unpark(&self) {
        self.0.has_token.store(true, Relaxed);
        if !is_over() && self.0.is_parked.load(Relaxed) {
            unblock(&self.0.thread);
        }
    }
}

/// Runs `hook` when this thread next goes to sleep in a line, and so has its ticket.
pub fn before_sleep(hook: impl FnOnce() + 'static) {
    BEFORE_SLEEP.with(|next| next.replace(Some(Box::new(hook))));
}

/// A timed sleep runs out at once. Loom then tries the other threads before this one's next step, so
/// nothing is lost by that.
pub(in crate::sync) fn park(until: Option<Instant>) {
    if let Some(hook) = BEFORE_SLEEP.with(RefCell::take) {
        hook();
    }
    let Thread(me) = Thread::current();
    if until.is_none() && SLEEP.get() == Sleep::Spurious {
        loom::thread::yield_now();
    } else if until.is_none() && !me.has_token.load(Relaxed) {
        me.is_parked.store(true, Relaxed);
        block();
        me.is_parked.store(false, Relaxed);
    }
    let was_woken = me.has_token.swap(false, Relaxed) && SLEEP.get() != Sleep::Stepwise;
    clock::pass(until.filter(|_| !was_woken));
}

/// A nap may last longer than it was meant to: until the deadline, or until there is news.
pub(in crate::sync) fn nap(_length: Duration, deadline: Option<Instant>) {
    if deadline.is_none() {
        wait::poll();
    }
    clock::pass(deadline);
}

pub(in crate::sync) fn spawn(_name: &str, run: impl FnOnce() + Send + 'static) -> bool {
    loom::thread::spawn(run);
    true
}
