//! Raw memory, with loom's atomics and cells kept beside it.
//!
//! Views are listed by address, so that C++ code in the same model reaches the same ones.

use super::atomic::AtomicU32;
use super::word::AtomicU64;
use loom::cell::UnsafeCell;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

std::thread_local! {
    static WORDS: RefCell<BTreeMap<usize, AtomicU64>> = RefCell::default();
    static CELLS: RefCell<BTreeMap<usize, Arc<Plain<()>>>> = RefCell::default();
}

/// The modelled word at `address`.
pub fn word_at(address: usize) -> AtomicU64 {
    WORDS
        .with_borrow(|words| words.get(&address).cloned())
        .expect("no view has a word at this address")
}

/// Reports an access to the tracked cell at `address`.
pub fn touch_cell_at(address: usize, writes: bool) {
    CELLS
        .with_borrow(|cells| cells.get(&address).cloned())
        .expect("no tracker has a cell at this address")
        .touch(writes);
}

#[derive(Debug, Default)]
struct Plain<T>(UnsafeCell<T>);

// SAFETY: loom runs one thread at a time, and panics at an access that would have been a race.
unsafe impl<T: Send> Sync for Plain<T> {}

impl Plain<()> {
    fn touch(&self, writes: bool) {
        match (std::thread::panicking(), writes) {
            (true, _) => {}
            (false, true) => self.0.with_mut(|_| ()),
            (false, false) => self.0.with(|_| ()),
        }
    }
}

/// A word that only the holder of a lock may touch, which loom checks.
#[derive(Default)]
pub(crate) struct Note(Plain<u64>, std::sync::atomic::AtomicU64);

impl Note {
    pub(crate) fn get(&self) -> u64 {
        // SAFETY: see `Plain`.
        if std::thread::panicking() { 0 } else { self.0.0.with(|value| unsafe { *value }) }
    }

    /// The newest value. It is no step, and orders nothing.
    pub(crate) fn peek(&self) -> u64 {
        self.1.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub(crate) fn set(&self, new: u64) {
        self.1.store(new, std::sync::atomic::Ordering::Relaxed);
        // SAFETY: see `Plain`.
        self.0.0.with_mut(|value| unsafe { *value = new });
    }
}

/// Looks for races on an array of raw cells.
#[derive(Clone, Debug)]
pub struct Tracker(Vec<Arc<Plain<()>>>);

impl Tracker {
    pub fn new<T>(base: NonNull<T>, len: usize) -> Self {
        let cells: Vec<Arc<_>> = (0..len).map(|_| Arc::default()).collect();
        let addresses = (0..len).map(|i| base.addr().get() + i * size_of::<T>());
        CELLS.with_borrow_mut(|listed| listed.extend(addresses.zip(cells.iter().cloned())));
        Self(cells)
    }

    pub fn read(&self, cells: Range<usize>) {
        self.0[cells].iter().for_each(|cell| cell.touch(false));
    }

    pub fn write(&self, cells: Range<usize>) {
        self.0[cells].iter().for_each(|cell| cell.touch(true));
    }
}

/// An atomic that a view can hold.
pub trait Word {
    type Raw: Copy + Into<u64>;

    fn of(word: AtomicU64) -> Self;
}

impl Word for AtomicU64 {
    type Raw = u64;

    fn of(word: AtomicU64) -> Self {
        word
    }
}

impl Word for AtomicU32 {
    type Raw = u32;

    fn of(word: AtomicU64) -> Self {
        Self(word)
    }
}

/// Modelled atomics that start with the values in some raw memory, and never write to it.
#[derive(Clone, Debug)]
pub struct Words<A>(Vec<A>);

impl<A: Word> Words<A> {
    /// # Safety
    /// `base` points to `len` aligned, initialised words.
    pub unsafe fn at(base: NonNull<u8>, len: usize) -> Self {
        let model = |i| {
            // SAFETY: promised by the caller.
            let (address, value) =
                unsafe { (base.cast::<A::Raw>().add(i), base.cast::<A::Raw>().add(i).read()) };
            let word = AtomicU64::new(value.into());
            WORDS.with_borrow_mut(|words| words.insert(address.addr().get(), word.clone()));
            A::of(word)
        };
        Self((0..len).map(model).collect())
    }
}

impl<A> Deref for Words<A> {
    type Target = [A];

    fn deref(&self) -> &[A] {
        &self.0
    }
}
