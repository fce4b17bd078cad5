//! Plain data that threads share under a mutex, but that the mutex's contents do not always reach.

use super::digest::Digest;
use super::state::{Fact, Id, observe};
use super::thread::me;
use std::hash::Hash;
use std::thread::panicking;

/// A cell whose value is a part of the model's state.
pub(crate) struct Cell<T> {
    value: std::cell::Cell<T>,
    fact: Fact,
}

impl<T: Copy + Hash> Cell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: value.into(), fact: Fact::new(&value) }
    }

    pub(crate) fn get(&self) -> T {
        if !panicking() {
            me().knowledge.observe(&self.fact.digest());
        }
        self.value.get()
    }

    pub(crate) fn set(&self, value: T) {
        self.value.set(value);
        self.fact.set(&value);
    }

    pub(crate) fn replace(&self, value: T) -> T {
        let old = self.get();
        self.set(value);
        old
    }
}

/// Stands for the items that one thread copies to another's stack. That one knows them once it drops this.
pub(crate) struct Parcel(Fact);

impl Parcel {
    pub(crate) fn new() -> Self {
        Self(Fact::named(Id::new()))
    }

    /// Runs `copy`, and holds all that it reads.
    pub(crate) fn fill(&self, copy: impl FnOnce()) {
        if panicking() {
            return copy();
        }
        let me = me();
        let history = me.knowledge.history.replace(Digest::NONE);
        copy();
        self.0.set(&me.knowledge.history.replace(history));
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        observe(&self.0.digest());
    }
}
