//! State that a child made by `fork` must not share with its parent.
//!
//! The child has a copy of every lock and line, but none of the threads that would release them.
//!
//! Invariant: a process never touches, or drops, a value that another process made.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells a process from its ancestors.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Generation(pub(crate) u32);

impl Generation {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        Self(FORKS.load(Relaxed))
    }

    /// For a new child, while it has one thread.
    #[cfg_attr(any(loom, not(feature = "shm")), allow(dead_code, reason = "for segments"))]
    pub(crate) fn advance() {
        FORKS.fetch_add(1, Relaxed);
    }
}

/// A value of which each process has its own. A child starts from the default.
pub(crate) struct PerProcess<T> {
    entry: AtomicPtr<(Generation, T)>,
    owns: PhantomData<T>,
}

impl<T> PerProcess<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { entry: AtomicPtr::new(entry(value)), owns: PhantomData }
    }

    #[inline]
    pub(crate) fn get(&self) -> &T
    where
        T: Default,
    {
        loop {
            // Acquire: pairs with the exchange in `renew`.
            // Unchecked: a model cannot fork.
            let entry = self.entry.load(Acquire);
            // SAFETY: only `drop` frees an entry that was ever stored.
            match unsafe { &*entry } {
                (generation, value) if *generation == Generation::current() => return value,
                _ => self.renew(entry, T::default),
            }
        }
    }

    #[cold]
    fn renew(&self, old: *mut (Generation, T), make: fn() -> T) {
        let new = entry(make());
        // Release: pairs with the load in `get`.
        // Unchecked: a model cannot fork.
        if self.entry.compare_exchange(old, new, Release, Relaxed).is_err() {
            // SAFETY: it is from `entry`, and no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
    }
}

fn entry<T>(value: T) -> *mut (Generation, T) {
    Box::into_raw(Box::new((Generation::current(), value)))
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let entry = *self.entry.get_mut();
        // SAFETY: it is from `entry`, and nothing borrows it.
        unsafe {
            if (*entry).0 == Generation::current() {
                drop(Box::from_raw(entry));
            }
        }
    }
}

// SAFETY: one thread may make the value and another drop it, as with `OnceLock`.
unsafe impl<T: Send + Sync> Sync for PerProcess<T> {}
