//! What the code tells loom's search about its state. In the other back ends it compiles to nothing.
#![allow(dead_code, reason = "not every build has a caller for each")]

use std::hash::Hash;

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
    pub(crate) fn begin(_name: &'static str) -> Self {
        Self(())
    }
}
