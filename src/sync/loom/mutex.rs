//! The mutex. Locking it is a step that waits until it is free, and unlocking is a part of the step
//! before.

use super::Shared;
use super::digest::Digest;
use super::schedule::{self, in_same_step};
use super::state::{self, Fact};
use super::thread::me;
use loom::sync::atomic::AtomicU64 as Raw;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::panicking;

pub(crate) struct Mutex<T> {
    raw: Raw,
    is_held: Shared<Rc<Cell<bool>>>,
    /// While it is free, its contents. While it is held, those are a part of the holder's history.
    fact: Shared<Fact>,
    /// Never contended: loom runs one thread at a time, and `is_held` keeps them apart.
    value: std::sync::Mutex<T>,
}

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        let fact = Shared(Fact::new(&Digest::NONE));
        Self { raw: Raw::new(0), is_held: Shared::default(), fact, value: value.into() }
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

pub(crate) struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    value: std::sync::MutexGuard<'a, T>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if !panicking() {
        let (me, is_held) = (me(), Rc::clone(&mutex.is_held));
        me.is_locking.set(true);
        schedule::step_when(&mutex.raw, move || !is_held.get());
        me.is_locking.set(false);
        // Acquire: pairs with the swap in `drop`.
        in_same_step(|| schedule::read_newest(&mutex.raw, Acquire));
        state::observe(&mutex.fact.digest());
        mutex.is_held.set(true);
        mutex.fact.clear();
    }
    MutexGuard { mutex, value: mutex.value.lock().unwrap_or_else(PoisonError::into_inner) }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        if !panicking() {
            // Release: pairs with the read in `lock`.
            in_same_step(|| _ = self.mutex.raw.swap(0, Release));
            self.mutex.fact.set(&me().knowledge.history.get());
            self.mutex.is_held.set(false);
            schedule::wake_the_ready();
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
