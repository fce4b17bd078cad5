//! Stand-ins for parking_lot's mutex and condition variable, built on a checker's mutex and parking.

use super::{Thread, backend};
use std::hash::Hash;
use std::ops::{Deref, DerefMut};

pub(super) struct Mutex<T>(backend::Mutex<T>);

impl<T: Hash> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(backend::Mutex::new(value))
    }

    pub(super) fn lock(&self) -> Guard<'_, T> {
        Guard { mutex: self, held: Some(backend::lock(&self.0)) }
    }
}

pub(super) struct Guard<'a, T> {
    mutex: &'a Mutex<T>,
    held: Option<backend::MutexGuard<'a, T>>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().expect("only a wait lets go")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().expect("only a wait lets go")
    }
}

/// It serves one waiter, and is used only with the mutex locked. So the checker need not see it.
pub(super) struct Condvar(parking_lot::Mutex<Option<Thread>>);

impl Condvar {
    pub(super) fn new() -> Self {
        Self(None.into())
    }

    pub(super) fn wait<T: Hash>(&self, guard: &mut Guard<'_, T>) {
        *self.0.lock() = Some(Thread::current());
        guard.held = None;
        backend::park(None);
        *guard = guard.mutex.lock();
        *self.0.lock() = None;
    }

    pub(super) fn notify_one(&self) {
        let waiter = self.0.lock().take();
        waiter.inspect(Thread::unpark);
    }
}
