//! Our calls in a user's model, where the inside of a call is not what is being checked.
//!
//! A call runs the same code with the same orderings, but loom may switch threads only at its first
//! access, when it sleeps, and after it has woken another. This crate's own models show that calls do take effect at one instant.
//!
//! Every access is an exchange, so it reads the newest value, and loom tries both orders of any two
//! calls that touch the same word.

use super::digest::Digest;
use super::schedule::touch;
use super::thread::{Condition, Local, THREADS};
use loom::sync::atomic::AtomicU64 as Raw;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::thread::panicking;

/// A call, and the line that made it.
#[derive(Clone, Copy)]
pub(super) struct Site(&'static str, &'static Location<'static>);

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, called at {}", self.0, self.1)
    }
}

/// A public call in progress. One that is made inside another counts as a part of that.
pub(crate) struct Call(Option<Rc<Local>>);

impl Call {
    #[track_caller]
    pub(crate) fn begin(name: &'static str) -> Self {
        let site = Site(name, Location::caller());
        let me = (!panicking()).then(super::thread::me).filter(|me| me.call.get().is_none());
        me.iter().for_each(|me| me.call.set(Some(site)));
        Self(me)
    }

    /// Makes the next access a step of its own, because another thread has been woken. If this one has
    /// yielded and found nobody to run, loom will switch there, and that must not be within a step.
    pub(crate) fn has_woken() {
        if super::search::current().is_none() && !panicking() {
            me().has_turn.set(false);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // A model that has failed unwinds its threads before it reports their calls.
        if let Some(me) = self.0.as_ref().filter(|_| !panicking()) {
            me.call.set(None);
            me.has_turn.set(false);
        }
    }
}

/// A user's thread that has called this crate. Loom drops it when the thread ends or the model fails.
struct Guest(Rc<Local>, loom::thread::ThreadId);

loom::thread_local! {
    static GUEST: Guest = {
        let (local, handle) = (Local::add(Digest::NONE), loom::thread::current());
        let id = handle.id();
        local.handle.replace(Some(handle));
        Guest(local, id)
    };
}

impl Drop for Guest {
    fn drop(&mut self) {
        let Self(me, id) = self;
        THREADS.with_borrow_mut(|threads| threads.retain(|thread| !Rc::ptr_eq(thread, me)));
        me.reads.take();
        if let (Some(_), Some(site)) = (me.condition.take(), me.call.get()) {
            eprintln!("wavequeue: {id:?} is stuck in {site}");
        }
    }
}

pub(super) fn me() -> Rc<Local> {
    GUEST.with(|guest| Rc::clone(&guest.0))
}

/// Lets loom switch threads before an access to `raw`, unless a call is under way.
pub(super) fn step(me: &Local, raw: &Raw) {
    if !me.has_turn.replace(me.call.get().is_some()) {
        touch(raw);
    }
}

pub(super) fn in_same_step<R>(access: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = access();
    loom::explore();
    result
}

pub(super) fn sleep_until(me: &Local, condition: Condition) {
    me.condition.replace(Some(condition));
    while !me.is_ready() {
        me.park();
    }
    me.condition.take();
}

/// Makes each poll of `future` a call.
pub(crate) async fn each_poll_a_call<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|context| {
        let _call = Call::begin("poll");
        future.as_mut().poll(context)
    })
    .await
}
