//! The mutex. Locking it is a step that waits until it is free, and unlocking is a part of the step
//! before.

use super::atomic::AtomicU64;
use super::digest::Digest;
use super::state::{Fact, Id};
use super::thread::me;
use super::{Shared, schedule};
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::PoisonError;
use std::thread::panicking;

pub(crate) struct Mutex<T> {
    /// The hash of the contents when it was last unlocked, or zero if it never was.
    contents: AtomicU64,
    is_held: Shared<Rc<Fact>>,
    /// Never contended: loom runs one thread at a time, and `is_held` keeps them apart.
    value: std::sync::Mutex<T>,
}

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        let is_held = Shared(Rc::new(Fact::named(Id::new())));
        Self { contents: AtomicU64::new(0), is_held, value: value.into() }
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
    digest: fn(&T) -> Digest,
}

pub(crate) fn lock<T: Hash>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if !panicking() {
        let (me, is_held) = (me(), Rc::clone(&mutex.is_held));
        me.is_locking.set(true);
        mutex.contents.lock_when(move || !is_held.is_set());
        me.is_locking.set(false);
        me.locks.update(|locks| locks + 1);
        mutex.is_held.set(&true);
        // Nobody can tell how long a holder has waited before its first access, so that is no new step.
        me.has_turn.update(|has_turn| has_turn || super::search::current().is_some());
    }
    let value = mutex.value.lock().unwrap_or_else(PoisonError::into_inner);
    MutexGuard { mutex, value, digest: Digest::of }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        if !panicking() {
            me().locks.update(|locks| locks - 1);
            self.mutex.contents.unlock((self.digest)(&self.value).finish());
            self.mutex.is_held.clear();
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
