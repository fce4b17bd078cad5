//! What a search takes for the state of a model: what the threads share, and what each one knows.
//!
//! What they share is a set of [`Fact`]s. What a thread knows is its *history*, the digest of all
//! that it has observed. Its code is deterministic, so its history settles its variables and its
//! place in the code. In a search by value, a [`checkpoint`] replaces a part of the history with the
//! few values that the code still holds, so that threads which came by different ways are equal.
//!
//! Invariant: two executions in the same state can go on in the same ways. The search by value checks
//! this whenever it takes a step that it has taken before.

use super::digest::Digest;
use super::search::{self, Search};
use super::thread::{Local, me};
use std::cell::Cell;
use std::hash::Hash;
use std::panic::Location;
use std::thread::panicking;

std::thread_local! {
    /// The sum of the digests of all facts. A sum can be kept up to date one fact at a time.
    static FACTS: Cell<u128> = const { Cell::new(0) };
}

/// The digest of all that the threads share.
pub(super) fn shared() -> Digest {
    Digest(FACTS.get())
}

pub(super) fn reset() {
    FACTS.set(0);
}

/// One part of what the threads share, such as a word's value.
#[derive(Debug)]
pub(super) struct Fact {
    name: Id,
    digest: Cell<Digest>,
}

impl Fact {
    /// A fact that has not changed since it was made. Its maker's history accounts for its value.
    pub(super) fn named(name: Id) -> Self {
        Self { name, digest: Cell::default() }
    }

    pub(super) fn new(value: &impl Hash) -> Self {
        let fact = Self::named(Id::new());
        fact.set(value);
        fact
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest.get()
    }

    pub(super) fn is_set(&self) -> bool {
        self.digest() != Digest::NONE
    }

    pub(super) fn set(&self, value: &(impl Hash + ?Sized)) {
        self.replace(self.name.0.and(value));
    }

    pub(super) fn clear(&self) {
        self.replace(Digest::NONE);
    }

    fn replace(&self, new: Digest) {
        FACTS.set(FACTS.get().wrapping_sub(self.digest.replace(new).0).wrapping_add(new.0));
    }
}

impl Drop for Fact {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Something that a thread has done. It learns nothing by that, but it is further on in its code.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Step,
    Write,
    Sleep,
    Spawn,
    Scope,
    Finish,
}

/// What one thread knows.
#[derive(Debug, Default)]
pub(super) struct Knowledge {
    pub(super) history: Cell<Digest>,
    /// The history when the innermost open scope was entered.
    scope: Cell<Option<Digest>>,
    /// The history at the last checkpoint, and the count of names made since.
    names: Cell<Digest>,
    /// What checkpoints have forgotten, in a search that is to tell even that apart.
    forgotten: Cell<Digest>,
}

impl Knowledge {
    pub(super) fn starting_from(history: Digest) -> Self {
        Self { history: history.into(), names: history.into(), ..Self::default() }
    }

    pub(super) fn observe(&self, what: &(impl Hash + ?Sized)) {
        self.history.set(self.history.get().and(what));
    }

    pub(super) fn mark(&self, mark: Mark) {
        self.observe(&(mark as u8));
    }

    pub(super) fn digest(&self) -> Digest {
        self.history.get().and(&(self.names.get(), self.forgotten.get()))
    }
}

/// Tells the search that this thread has learned `what`, by some means that it cannot see.
pub fn observe(what: &(impl Hash + ?Sized)) {
    if !panicking() {
        me().observe(what);
    }
}

/// Says that the innermost [`Scope`] keeps nothing of its past but `state`, and its place in the code.
#[track_caller]
pub fn checkpoint(state: &impl Hash) {
    let place = Location::caller();
    if can_forget() {
        let me = me();
        if let Some(scope) = me.knowledge.scope.get() {
            forget(&me, scope.and(&(std::ptr::from_ref(place), state)));
        }
    }
}

fn can_forget() -> bool {
    matches!(search::current(), Some(Search::ByValue | Search::WithoutForgetting)) && !panicking()
}

fn forget(me: &Local, history: Digest) {
    let Knowledge { names, forgotten, .. } = &me.knowledge;
    let old = me.knowledge.history.replace(history);
    names.set(history);
    if search::current() == Some(Search::WithoutForgetting) {
        forgotten.set(forgotten.get().and(&old));
    } else {
        me.reads.replace(None);
    }
}

/// A stretch of one thread's work whose past a [`checkpoint`] may forget. Dropping it forgets nothing.
#[derive(Debug)]
pub struct Scope {
    outer: Option<Digest>,
}

impl Scope {
    pub fn enter() -> Self {
        let enter = |me: &Knowledge| {
            me.mark(Mark::Scope);
            me.scope.replace(Some(me.history.get()))
        };
        Self { outer: can_forget().then(|| enter(&me().knowledge)).flatten() }
    }

    /// Says that the thread keeps nothing of this scope but `result`.
    pub fn leave(self, result: &impl Hash) {
        checkpoint(result);
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if can_forget() {
            me().knowledge.scope.set(self.outer);
        }
    }
}

/// A name for an object, to be hashed in place of its address.
///
/// It depends on what its thread held at the last checkpoint, and not on what it has seen since. If
/// an older object is still in use, its name is among what was held, so the new name is another.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Id(Digest);

impl Id {
    pub(crate) fn new() -> Self {
        if panicking() {
            return Self(Digest::NONE);
        }
        let me = me();
        me.knowledge.names.update(|names| names.and(&1u8));
        Self(me.knowledge.names.get())
    }

    /// A name for a part of what this one names.
    pub(super) fn part(self, part: u8) -> Self {
        Self(self.0.and(&(u8::MAX, part)))
    }

    pub(super) fn of_thread(number: usize) -> Self {
        Self(Digest::of(&number))
    }
}
