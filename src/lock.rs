//! The ticket lock as a mutex around a value.
//!
//! It is one end of a ticketed queue, at which every call asks for no slots.

use crate::queue::{self, Reservation};
use crate::ring::{Claim, Demand, Flags, Holder, Side};
use crate::sync::{Call, Tracker, WaitLimit};
use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::time::Duration;

const NO_SLOTS: Demand = Demand { side: Side::Producer, least: 0, most: 0 };

/// A first come, first served mutex. A caller that finds it held spins for 10 µs at most, takes the
/// next ticket and sleeps, and tickets are served in order. A panic does not poison it.
///
/// ```
/// let lock = wavequeue::TicketLock::new(0);
/// std::thread::scope(|s| {
///     for _ in 0..4 {
///         s.spawn(|| *lock.lock() += 1);
///     }
/// });
/// assert_eq!(lock.into_inner(), 4);
/// ```
///
/// It shares only what may be sent:
///
/// ```compile_fail,E0277
/// let lock = wavequeue::TicketLock::new(std::rc::Rc::new(0));
/// std::thread::scope(|s| drop(s.spawn(|| drop(lock.lock()))));
/// ```
pub struct TicketLock<T> {
    /// The consumer only keeps the queue open.
    ends: queue::Ends<()>,
    tracker: Tracker,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value, through a guard.
unsafe impl<T: Send> Sync for TicketLock<T> {}

impl<T> TicketLock<T> {
    /// An unlocked lock around `value`.
    #[must_use]
    pub fn new(value: T) -> Self {
        let tracker = Tracker::new(NonNull::<T>::dangling(), 1);
        Self { ends: queue::ticketed(1), tracker, value: UnsafeCell::new(value) }
    }

    /// Waits for every earlier caller, then locks.
    #[cfg_attr(loom, track_caller)]
    pub fn lock(&self) -> TicketGuard<'_, T> {
        let _call = Call::begin("lock");
        self.lock_within(WaitLimit::Uncancellable).expect("the wait has no end")
    }

    /// Locks if nobody holds the lock or waits for it.
    #[must_use]
    pub fn try_lock(&self) -> Option<TicketGuard<'_, T>> {
        let core = &self.ends.0.0.core;
        let hold = core.attempt(NO_SLOTS, Claim::new(Holder::THREAD, Flags::CLAIMED)).ok()?;
        Some(self.guard(Reservation::new(core, hold)))
    }

    /// Like [`lock`](Self::lock), but gives up its place in line after `timeout`.
    #[must_use]
    pub fn lock_timeout(&self, timeout: Duration) -> Option<TicketGuard<'_, T>> {
        self.lock_within(WaitLimit::For(timeout))
    }

    /// Like [`lock`](Self::lock), as a future. It takes a ticket at the first poll that cannot go ahead,
    /// and holds up later callers if its turn comes and it is not polled again.
    pub async fn lock_async(&self) -> TicketGuard<'_, T> {
        self.guard(self.ends.0.0.claim_async(NO_SLOTS).await.expect("the wait has no end"))
    }

    /// Sets how long a caller spins before it sleeps, as [`Consumer::set_spin`](crate::Consumer::set_spin)
    /// does.
    pub fn set_spin(&mut self, spin: Duration) {
        self.ends.0.set_spin(spin);
    }

    /// The value, which needs no locking while the lock is borrowed uniquely.
    #[must_use]
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Takes the value out.
    #[must_use]
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    fn lock_within(&self, limit: WaitLimit) -> Option<TicketGuard<'_, T>> {
        Some(self.guard(self.ends.0.0.claim(NO_SLOTS, limit).ok()?))
    }

    fn guard<'a>(&'a self, turn: Reservation<'a>) -> TicketGuard<'a, T> {
        self.tracker.write(0..1);
        TicketGuard { lock: self, turn, value: PhantomData }
    }
}

impl<T: Default> Default for TicketLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> fmt::Debug for TicketLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TicketLock").finish_non_exhaustive()
    }
}

/// Access to the value in a [`TicketLock`]. Dropping it serves the next caller.
#[must_use = "dropping the guard unlocks at once"]
pub struct TicketGuard<'a, T> {
    lock: &'a TicketLock<T>,
    turn: Reservation<'a>,
    /// Makes the guard `Sync` only if `T` is.
    value: PhantomData<&'a mut T>,
}

impl<T> Deref for TicketGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for TicketGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed uniquely.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for TicketGuard<'_, T> {
    fn drop(&mut self) {
        self.lock.tracker.write(0..1);
        _ = self.turn.publish(0);
    }
}

impl<T: fmt::Debug> fmt::Debug for TicketGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
