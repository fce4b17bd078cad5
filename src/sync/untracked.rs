//! Plain data, for the back ends that do not look for data races.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A word that only the holder of some lock touches. It is atomic so that a process that breaks
/// the rule causes a wrong value at worst.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Note(AtomicU64);

impl Note {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// A recent value, for a caller without the lock.
    #[inline]
    pub(crate) fn peek(&self) -> u64 {
        self.get()
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

/// Is told of each access to an array of raw cells, so that loom can look for races on them.
#[derive(Clone)]
pub(crate) struct Tracker;

impl Tracker {
    pub(crate) fn new<T>(_base: NonNull<T>, _len: usize) -> Self {
        Self
    }

    #[inline]
    pub(crate) fn read(&self, _cells: Range<usize>) {}

    #[inline]
    pub(crate) fn write(&self, _cells: Range<usize>) {}
}
