//! Loom's mutex, kept out of the way once the model is over.

use super::mode::is_over;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

pub(crate) struct Mutex<T> {
    modelled: loom::sync::Mutex<()>,
    /// Never contended: loom runs one thread at a time, and `modelled` keeps them apart.
    value: std::sync::Mutex<T>,
}

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { modelled: loom::sync::Mutex::new(()), value: value.into() }
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

pub(crate) struct MutexGuard<'a, T> {
    value: std::sync::MutexGuard<'a, T>,
    _modelled: Option<loom::sync::MutexGuard<'a, ()>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let modelled = (!is_over()).then(|| mutex.modelled.lock().expect("a panic ends the model"));
    let value = mutex.value.lock().unwrap_or_else(PoisonError::into_inner);
    MutexGuard { value, _modelled: modelled }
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
