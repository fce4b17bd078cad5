//! The GPU's scopes and fences, on top of loom, which has no scopes and a faulty acquire fence.
//!
//! A word is *pinned* if the host reaches it, and otherwise lies in device memory.
//!
//! - An access to a pinned word at device scope fails the model, as does the host's to a device word.
//! - Through a pinned word only system scope orders anything. Through a device word, either does.
//! - An acquire fence acquires only what its own thread has read. Loom's also acquires what any
//!   thread before it read, so it is never called.
//!
//! Loom still orders a release store before an acquire load. Fences work through a record of each
//! device word's writes. The host's writes cannot be recorded, so a system fence loads the pinned
//! words again, with Acquire. Loom also tries the run in which those loads find what they did before.

use loom::lazy_static::Lazy;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::mem::take;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};
use std::thread::panicking;
use wavequeue::model::word_at;

/// The header's `Scope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Scope {
    Device,
    System,
}

pub type Address = usize;

/// All that happened before one release.
///
/// It is one of loom's lazy statics: the first use of one happens before every later use, and no
/// use is a step of the schedule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Snapshot(usize);

impl Snapshot {
    fn take() -> Self {
        let snapshot = Self(EXECUTION.with_borrow_mut(|execution| {
            execution.snapshots += 1;
            execution.snapshots - 1
        }));
        snapshot.acquire();
        snapshot
    }

    fn acquire(self) {
        static ALL: [Lazy<()>; 256] = [const { Lazy { init: || (), _p: PhantomData } }; _];
        ALL.get(self.0).expect("an execution has too many releases").get();
    }
}

/// A value that a device word has held, and what a reader of it can acquire.
#[derive(Clone)]
struct Write {
    value: u64,
    released: BTreeSet<Snapshot>,
}

#[derive(Default)]
struct Execution {
    /// The writes to each device word, oldest first.
    writes: BTreeMap<Address, Vec<Write>>,
    snapshots: usize,
}

#[derive(Default)]
struct Thread {
    last_release_fence: Option<Snapshot>,
    /// For each device word, the index of the newest write that this thread has seen.
    seen: BTreeMap<Address, usize>,
    /// What the next acquire fence acquires, at either scope.
    unacquired: BTreeSet<Snapshot>,
    /// The pinned words that the next acquire fence at system scope acquires.
    unacquired_pinned: BTreeSet<Address>,
}

thread_local! {
    static EXECUTION: RefCell<Execution> = RefCell::default();
}

loom::thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

fn with_thread<R>(f: impl FnOnce(&mut Thread) -> R) -> R {
    THREAD.with(|thread| f(&mut thread.borrow_mut()))
}

/// Forgets the last execution's words.
pub fn reset() {
    EXECUTION.take();
}

/// Puts a new word of zero in device memory. Every other word is pinned.
pub fn declare_on_device(word: Address) {
    let first = Write { value: 0, released: BTreeSet::new() };
    EXECUTION.with_borrow_mut(|execution| execution.writes.insert(word, vec![first]));
}

/// Lets the host reach a word that was declared on the device.
pub fn pin(word: Address) {
    EXECUTION.with_borrow_mut(|execution| execution.writes.remove(&word));
}

fn is_pinned(word: Address) -> bool {
    EXECUTION.with_borrow(|execution| !execution.writes.contains_key(&word))
}

pub fn host_load(word: Address, order: Ordering) -> u64 {
    assert!(is_pinned(word), "the host reads device memory");
    word_at(word).load(order)
}

pub fn host_store(word: Address, value: u64, order: Ordering) {
    assert!(is_pinned(word), "the host writes device memory");
    word_at(word).store(value, order);
}

pub fn load(word: Address, order: Ordering, scope: Scope) -> u64 {
    check_scope(word, scope);
    let value = word_at(word).load(order);
    // Loom does not say which write it chose. Of those with this value, the oldest releases least.
    note_read(word, order, |writes, seen| {
        let newer = writes[seen..].iter().position(|write| write.value == value);
        seen + newer.expect("a load finds a value that was written")
    });
    value
}

pub fn store(word: Address, value: u64, order: Ordering, scope: Scope) {
    check_scope(word, scope);
    word_at(word).store(value, order);
    note_write(word, order, Write { value, released: BTreeSet::new() });
}

/// Replaces the word's value if `apply` gives a new one, and returns the old.
pub fn update(
    word: Address,
    order: Ordering,
    scope: Scope,
    apply: impl Fn(u64) -> Option<u64>,
) -> u64 {
    check_scope(word, scope);
    let old = word_at(word).fetch_update(order, Relaxed, &apply).unwrap_or_else(|old| old);
    let new = apply(old);
    let order = if new.is_some() { order } else { Relaxed };
    let released = note_read(word, order, |writes, _| writes.len() - 1);
    if let Some(value) = new {
        // An update continues the release sequence of the write that it replaces.
        note_write(word, order, Write { value, released });
    }
    old
}

pub fn fence(order: Ordering, scope: Scope) {
    if panicking() {
        return;
    }
    if acquires(order) {
        with_thread(|thread| take(&mut thread.unacquired)).into_iter().for_each(Snapshot::acquire);
        if scope == Scope::System {
            for word in with_thread(|thread| take(&mut thread.unacquired_pinned)) {
                word_at(word).load(Acquire);
            }
        }
    }
    if releases(order) {
        with_thread(|thread| thread.last_release_fence = Some(Snapshot::take()));
        if scope == Scope::System {
            loom::sync::atomic::fence(Release);
        }
    }
}

fn acquires(order: Ordering) -> bool {
    matches!(order, Acquire | AcqRel)
}

fn releases(order: Ordering) -> bool {
    matches!(order, Release | AcqRel)
}

fn check_scope(word: Address, scope: Scope) {
    let is_too_narrow = scope == Scope::Device && is_pinned(word);
    assert!(!is_too_narrow || panicking(), "an access to pinned memory is below system scope");
}

/// Acquires what a read found, now or at the next fence, and returns it. `choose` picks the write
/// that was read, given the newest that the thread had seen.
fn note_read(
    word: Address,
    order: Ordering,
    choose: impl FnOnce(&[Write], usize) -> usize,
) -> BTreeSet<Snapshot> {
    if panicking() {
        return BTreeSet::new();
    }
    with_thread(|thread| {
        EXECUTION.with_borrow(|execution| {
            let Some(writes) = execution.writes.get(&word) else {
                thread.unacquired_pinned.extend((!acquires(order)).then_some(word));
                return BTreeSet::new();
            };
            let seen = thread.seen.entry(word).or_default();
            *seen = choose(writes, *seen);
            let released = writes[*seen].released.clone();
            if acquires(order) {
                released.iter().copied().for_each(Snapshot::acquire);
            } else {
                thread.unacquired.extend(&released);
            }
            released
        })
    })
}

fn note_write(word: Address, order: Ordering, mut write: Write) {
    if panicking() || is_pinned(word) {
        return;
    }
    with_thread(|thread| {
        let own = if releases(order) { Some(Snapshot::take()) } else { thread.last_release_fence };
        write.released.extend(own);
        EXECUTION.with_borrow_mut(|execution| {
            let writes = execution.writes.entry(word).or_default();
            thread.seen.insert(word, writes.len());
            writes.push(write);
        });
    });
}
