//! What the code tells loom's search about its state. In the other back ends it compiles to nothing.

use std::hash::Hash;

/// A cell that other threads reach under a mutex, also while the mutex's contents do not lead to it.
pub(crate) use std::cell::Cell;

/// Says that the innermost [`Scope`] keeps nothing of its past but `state`, and its place in the code.
#[inline(always)]
pub(crate) fn checkpoint(_state: &impl Hash) {}

/// A stretch of one thread's work whose past a [`checkpoint`] may forget. Dropping it forgets nothing.
pub(crate) struct Scope(());

impl Scope {
    #[inline(always)]
    pub(crate) fn enter() -> Self {
        Self(())
    }

    /// Says that the thread keeps nothing of this scope but `result`.
    #[inline(always)]
    pub(crate) fn leave(self, _result: &impl Hash) {}
}

/// A name for an object, to be hashed in place of its address.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Id(());

impl Id {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

/// A public call in progress. In a user's loom model it is one step, except while it sleeps.
pub(crate) struct Call(());

impl Call {
    #[inline(always)]
    pub(crate) fn has_woken() {}

    #[inline(always)]
    pub(crate) fn begin(_name: &'static str) -> Self {
        Self(())
    }
}

/// Makes each poll of `future` a [`Call`].
#[inline(always)]
pub(crate) fn each_poll_a_call<F: Future>(future: F) -> F {
    future
}

/// Stands for the items that one thread copies to another's stack. That one knows them once it drops this.
pub(crate) struct Parcel(());

impl Parcel {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(())
    }

    #[inline(always)]
    pub(crate) fn fill(&self, copy: impl FnOnce()) {
        copy();
    }
}
