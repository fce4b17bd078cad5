//! Atomics. Each keeps the list of its writes, and loom's atomic beside it holds an index into that.
//! So loom decides what is ordered and which write a load sees, and the search learns which it was.

use super::digest::Digest;
use super::futex::Sleepers;
use super::schedule::{self, in_same_step, is_unwatched, read_newest, touch};
use super::search::{self, Search};
use super::state::{Fact, Id, Mark};
use super::thread::me;
use super::{Shared, by_history};
use loom::MAX_THREADS;
use loom::sync::atomic::AtomicU64 as Raw;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::thread::panicking;

/// A handle to one modelled word. Its clones are the same word.
#[derive(Clone)]
pub struct AtomicU64(Shared<Rc<Word>>);

struct Word {
    raw: Raw,
    newest: Cell<Write>,
    /// The writes before the newest, which a load in a search by history may still see.
    older: RefCell<Vec<Write>>,
    fact: Fact,
    sleepers: Sleepers,
    /// For each thread, the bits that it has set.
    setters: Cell<[u64; MAX_THREADS]>,
}

#[derive(Clone, Copy)]
struct Write {
    value: u64,
    /// What a reader learns: the value, and in a search by history also who wrote it and after what.
    digest: Digest,
}

fn is_by_history() -> bool {
    matches!(search::current(), Some(Search::ByHistory { .. }))
}

/// The newest value. In a search it is no step, but others can still run before the exchange that
/// follows it, and make it wrong.
pub(crate) fn guess(word: &AtomicU64) -> u64 {
    if search::current().is_none() {
        return word.catch_up();
    }
    if !panicking() {
        let me = me();
        me.knowledge.observe(&word.newest());
        me.has_turn.update(|has_turn| has_turn && me.locks.get() > 0);
    }
    word.newest()
}

impl AtomicU64 {
    pub fn new(value: u64) -> Self {
        let name = Id::new();
        let fact = Fact::named(name);
        fact.set(&value);
        let newest = Write { value, digest: fact.digest() }.into();
        let (raw, older, sleepers) =
            (Raw::new(0), RefCell::default(), Sleepers::named(name.part(0)));
        Self(Shared(Rc::new(Word { raw, newest, older, fact, sleepers, setters: Cell::default() })))
    }

    /// The newest value, for a condition. It is not observed.
    pub fn newest(&self) -> u64 {
        self.0.newest.get().value
    }

    pub(super) fn sleepers(&self) -> &Sleepers {
        &self.0.sleepers
    }

    pub(super) fn step(&self) {
        schedule::step(&self.0.raw);
    }

    /// Reads the newest value within the step in progress, and orders nothing.
    pub(super) fn catch_up(&self) -> u64 {
        schedule::step_unless_searching(&self.0.raw);
        in_same_step(|| touch(&self.0.raw));
        super::state::observe(&self.0.newest.get().digest);
        self.newest()
    }

    fn note_read(&self, write: Write) -> u64 {
        if !panicking() {
            let me = me();
            me.observe(&write.digest);
            me.reads
                .borrow_mut()
                .iter_mut()
                .for_each(|reads| reads.push((self.clone(), write.value)));
        }
        write.value
    }

    pub fn load(&self, order: Ordering) -> u64 {
        if is_by_history() && !is_unwatched() {
            let index = by_history::load(&me(), || self.0.raw.load(order));
            let older = self.0.older.borrow().get(index as usize).copied();
            return self.note_read(older.unwrap_or(self.0.newest.get()));
        }
        self.step();
        in_same_step(|| read_newest(&self.0.raw, order));
        self.note_read(self.0.newest.get())
    }

    /// Finishes a step by writing `value`, which `tell_loom` does for its index.
    fn write(&self, value: u64, tell_loom: impl FnOnce(&Raw, u64)) {
        let (Word { raw, newest, older, fact, .. }, old) = (&**self.0, self.0.newest.get());
        if panicking() {
            return newest.set(Write { value, ..old });
        }
        let me = me();
        me.observe(&(Mark::Write as u8));
        if is_by_history() {
            fact.set(&(old.digest, me.knowledge.history.get()));
            older.borrow_mut().extend((!is_unwatched()).then_some(old));
        } else {
            fact.set(&value);
        }
        newest.set(Write { value, digest: fact.digest() });
        let mut setters = self.0.setters.get().map(|bits| bits & value);
        setters[me.number % MAX_THREADS] |= value & !old.value;
        self.0.setters.set(setters);
        let index = older.borrow().len() as u64;
        in_same_step(|| tell_loom(raw, index));
        if let Some(reads) = &mut *me.reads.borrow_mut() {
            // A thread's own write is no news to it.
            reads.retain(|(word, seen)| !(Rc::ptr_eq(&word.0, &self.0) && *seen == old.value));
            reads.push((self.clone(), value));
        }
        schedule::wake_the_ready();
    }

    /// For a mutex: a step that waits until it `is_free`, and reads its contents. Until it is unlocked,
    /// those count as what its holder knows.
    pub(super) fn lock_when(&self, is_free: impl Fn() -> bool + 'static) {
        schedule::step_when(&self.0.raw, is_free);
        // Acquire: pairs with the swap in `unlock`.
        in_same_step(|| read_newest(&self.0.raw, Acquire));
        self.note_read(self.0.newest.get());
        self.0.fact.clear();
    }

    pub(super) fn unlock(&self, contents: u64) {
        schedule::step_unless_searching(&self.0.raw);
        // Release: pairs with the read in `lock_when`.
        self.write(contents, |raw, index| _ = raw.swap(index, Release));
    }

    /// The bits that this thread has set, and that have stayed set since.
    pub(crate) fn bits_set_by_me(&self) -> u64 {
        self.0.setters.get()[me().number % MAX_THREADS]
    }

    /// Stores to one word take effect in the order in which they run. Left to itself, loom lets a
    /// store that races an exchange give a result that no processor can.
    pub fn store(&self, value: u64, order: Ordering) {
        self.step();
        self.write(value, |raw, index| {
            touch(raw);
            raw.store(index, order);
        });
    }

    /// One step, as the loop of exchanges behind it is: only its last one has an effect.
    pub fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut f: impl FnMut(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        self.step();
        let old = self.note_read(self.0.newest.get());
        let Some(new) = f(old) else {
            in_same_step(|| read_newest(&self.0.raw, fetch));
            return Err(old);
        };
        self.write(new, |raw, index| _ = raw.swap(index, set));
        Ok(old)
    }

    pub fn update(&self, set: Ordering, fetch: Ordering, mut f: impl FnMut(u64) -> u64) -> u64 {
        self.fetch_update(set, fetch, |old| Some(f(old))).unwrap_or_else(|old| old)
    }

    pub fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        set: Ordering,
        fetch: Ordering,
    ) -> Result<u64, u64> {
        self.fetch_update(set, fetch, |old| (old == current).then_some(new))
    }

    pub fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        self.update(order, Relaxed, |old| old.wrapping_add(value))
    }

    pub fn fetch_sub(&self, value: u64, order: Ordering) -> u64 {
        self.update(order, Relaxed, |old| old.wrapping_sub(value))
    }

    pub fn fetch_or(&self, value: u64, order: Ordering) -> u64 {
        self.update(order, Relaxed, |old| old | value)
    }

    pub fn fetch_and(&self, value: u64, order: Ordering) -> u64 {
        self.update(order, Relaxed, |old| old & value)
    }
}

impl fmt::Debug for AtomicU64 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.newest().fmt(f)
    }
}

impl Default for AtomicU64 {
    fn default() -> Self {
        Self::new(0)
    }
}

/// A modelled word of which the low half is used.
#[derive(Clone, Debug)]
pub struct AtomicU32(pub(super) AtomicU64);

impl AtomicU32 {
    pub fn new(value: u32) -> Self {
        Self(AtomicU64::new(value.into()))
    }

    pub fn load(&self, order: Ordering) -> u32 {
        self.0.load(order) as u32
    }

    pub fn store(&self, value: u32, order: Ordering) {
        self.0.store(value.into(), order);
    }

    pub fn fetch_sub(&self, value: u32, order: Ordering) -> u32 {
        self.0.fetch_sub(value.into(), order) as u32
    }
}
