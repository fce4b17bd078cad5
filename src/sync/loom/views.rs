//! Raw memory, with loom's atomics and cells kept beside it.
//!
//! Views are listed by address, so that C++ code in the same model reaches the same ones.

use super::Shared;
use super::atomic::{AtomicU32, AtomicU64};
use super::search::{self, Search};
use super::state::{Fact, observe};
use loom::cell::UnsafeCell;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::rc::{Rc, Weak};
use std::sync::Arc;

std::thread_local! {
    static WORDS: RefCell<BTreeMap<usize, AtomicU64>> = RefCell::default();
    static CELLS: RefCell<BTreeMap<usize, Arc<Plain>>> = RefCell::default();
    static CONTENTS: RefCell<Vec<Weak<Contents>>> = RefCell::default();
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

/// Forgets the last execution's views.
pub(super) fn reset() {
    WORDS.take();
    CELLS.take();
    CONTENTS.take();
}

/// A place whose unordered accesses fail the model.
#[derive(Debug, Default)]
struct Plain(Shared<UnsafeCell<()>>);

impl Plain {
    fn touch(&self, writes: bool) {
        match (std::thread::panicking(), writes) {
            (true, _) => {}
            (false, true) => self.0.with_mut(|_| ()),
            (false, false) => self.0.with(|_| ()),
        }
    }
}

/// A word that only the holder of a lock may touch, which loom checks.
#[derive(Debug)]
pub struct Note {
    plain: Plain,
    value: Shared<Cell<u64>>,
    fact: Shared<Fact>,
}

impl Default for Note {
    fn default() -> Self {
        Self { plain: Plain::default(), value: Shared::default(), fact: Shared(Fact::new(&0u64)) }
    }
}

impl Note {
    pub fn get(&self) -> u64 {
        self.plain.touch(false);
        self.peek()
    }

    /// The newest value. It is no step, and orders nothing.
    pub fn peek(&self) -> u64 {
        observe(&self.value.get());
        self.value.get()
    }

    pub fn set(&self, new: u64) {
        self.plain.touch(true);
        self.value.set(new);
        self.fact.set(&new);
    }
}

/// Looks for races on an array of raw cells. In a search by value, their bytes are a part of the state,
/// so they must hold neither padding nor addresses.
#[derive(Clone, Debug)]
pub struct Tracker {
    cells: Arc<[Arc<Plain>]>,
    contents: Option<Shared<Rc<Contents>>>,
}

#[derive(Debug)]
struct Contents {
    base: NonNull<u8>,
    cell_size: usize,
    len: usize,
    fact: Fact,
}

impl Contents {
    fn bytes(&self, cells: Range<usize>) -> &[u8] {
        // SAFETY: a tracker's cells last as long as it does, and `Tracker::new` has zeroed them.
        unsafe {
            let first = self.base.add(cells.start * self.cell_size);
            std::slice::from_raw_parts(first.as_ptr(), cells.len() * self.cell_size)
        }
    }
}

/// Brings the state up to date with the bytes in all cells, which are written after they are reported.
pub(super) fn update_facts() {
    CONTENTS.with_borrow(|all| {
        all.iter().filter_map(Weak::upgrade).for_each(|it| it.fact.set(it.bytes(0..it.len)));
    });
}

impl Tracker {
    /// The cells must be new, and last as long as the tracker. If `base` dangles, only races are tracked.
    pub fn new<T>(base: NonNull<T>, len: usize) -> Self {
        let cells: Arc<[Arc<_>]> = (0..len).map(|_| Arc::default()).collect();
        let is_by_value =
            matches!(search::current(), Some(Search::ByValue | Search::WithoutForgetting));
        let addresses = (0..len).map(|i| base.addr().get() + i * size_of::<T>());
        CELLS.with_borrow_mut(|listed| listed.extend(addresses.zip(cells.iter().cloned())));
        let contents = (is_by_value && base != NonNull::dangling()).then(|| {
            // SAFETY: only this crate and its models make trackers, over memory that holds nothing yet.
            unsafe { base.write_bytes(0, len) };
            let fact = Fact::new(&());
            let contents =
                Rc::new(Contents { base: base.cast(), cell_size: size_of::<T>(), len, fact });
            CONTENTS.with_borrow_mut(|all| all.push(Rc::downgrade(&contents)));
            Shared(contents)
        });
        Self { cells, contents }
    }

    pub fn read(&self, cells: Range<usize>) {
        self.touch(cells, false);
    }

    /// The caller may also read the cells.
    pub fn write(&self, cells: Range<usize>) {
        self.touch(cells, true);
    }

    fn touch(&self, cells: Range<usize>, writes: bool) {
        self.cells[cells.clone()].iter().for_each(|cell| cell.touch(writes));
        if let Some(contents) = &self.contents {
            observe(contents.bytes(cells));
        }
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
