//! The GPU's scopes and fences, on top of loom, which has no scopes and a faulty acquire fence.
//!
//! A word is *pinned* if the host reaches it, and otherwise lies in device memory.
//!
//! - An access to a pinned word at device scope fails the model, as does the host's to a device word.
//! - Through a pinned word only system scope orders anything. Through a device word, either does.
//! - In a model [between GPUs](between_gpus) each thread has a GPU to itself. A word that two of them reach needs
//!   system scope in every access, and a release orders for another GPU only if it and the acquire both have it.
//! - An acquire fence acquires only what its own thread has read. Loom's also acquires what any
//!   thread before it read, so it is never called.
//!
//! Loom still orders a release store before an acquire load. Fences work through a record of each
//! device word's writes. The host's writes cannot be recorded, so a system fence loads the pinned
//! words again, with Acquire. Loom also tries the run in which those loads find what they did before.

use loom::lazy_static::Lazy;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::mem::take;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};
use std::thread::panicking;
use wavequeue::model::word_at;

/// The header's `Scope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
struct Snapshot {
    index: usize,
    gpu: Gpu,
    scope: Scope,
}

impl Snapshot {
    fn take(gpu: Gpu, scope: Scope) -> Self {
        let index = EXECUTION.with_borrow_mut(|execution| {
            execution.snapshots += 1;
            execution.snapshots - 1
        });
        let snapshot = Self { index, gpu, scope };
        snapshot.acquire(gpu, scope);
        snapshot
    }

    /// Does nothing, and returns false, if either scope leaves the other's GPU out.
    fn acquire(self, gpu: Gpu, scope: Scope) -> bool {
        static ALL: [Lazy<()>; 256] = [const { Lazy { init: || (), _p: PhantomData } }; _];
        let is_in_scope = gpu == self.gpu || [scope, self.scope] == [Scope::System; 2];
        if is_in_scope {
            ALL.get(self.index).expect("an execution has too many releases").get();
        }
        is_in_scope
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Gpu(usize);

impl Gpu {
    /// The GPU for a thread that has yet to make an access.
    fn next() -> Self {
        EXECUTION.with_borrow_mut(|execution| {
            execution.gpus += usize::from(HAS_PEERS.get());
            Self(execution.gpus)
        })
    }
}

/// Who has reached a word, and whether any of them did so at device scope.
#[derive(Default)]
struct Reach {
    gpus: BTreeSet<Gpu>,
    is_narrow: bool,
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
    reach: BTreeMap<Address, Reach>,
    snapshots: usize,
    gpus: usize,
}

#[derive(Default)]
struct Thread {
    gpu: Gpu,
    /// The last release fence of each scope.
    release_fences: [Option<Snapshot>; 2],
    /// For each device word, the index of the newest write that this thread has seen.
    seen: BTreeMap<Address, usize>,
    /// What the next acquire fence acquires, if it is in its scope.
    unacquired: BTreeSet<Snapshot>,
    /// The pinned words that the next acquire fence at system scope acquires.
    unacquired_pinned: BTreeSet<Address>,
}

thread_local! {
    static EXECUTION: RefCell<Execution> = RefCell::default();
    static HAS_PEERS: Cell<bool> = const { Cell::new(false) };
}

loom::thread_local! {
    static THREAD: RefCell<Thread> = RefCell::new(Thread { gpu: Gpu::next(), ..Thread::default() });
}

fn with_thread<R>(f: impl FnOnce(&mut Thread) -> R) -> R {
    THREAD.with(|thread| f(&mut thread.borrow_mut()))
}

/// Runs a test with each of its threads on a GPU of its own, and its queues and pools at system scope.
pub fn between_gpus<R>(test: impl FnOnce() -> R) -> R {
    HAS_PEERS.set(true);
    let result = test();
    HAS_PEERS.set(false);
    result
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_has_peers() -> bool {
    HAS_PEERS.get()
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
    note_read(word, order, scope, |writes, seen| {
        let newer = writes[seen..].iter().position(|write| write.value == value);
        seen + newer.expect("a load finds a value that was written")
    });
    value
}

pub fn store(word: Address, value: u64, order: Ordering, scope: Scope) {
    check_scope(word, scope);
    word_at(word).store(value, order);
    note_write(word, order, scope, Write { value, released: BTreeSet::new() });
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
    let released = note_read(word, order, scope, |writes, _| writes.len() - 1);
    if let Some(value) = new {
        // An update continues the release sequence of the write that it replaces.
        note_write(word, order, scope, Write { value, released });
    }
    old
}

pub fn fence(order: Ordering, scope: Scope) {
    if panicking() {
        return;
    }
    if acquires(order) {
        with_thread(|thread| {
            thread.unacquired.retain(|snapshot| !snapshot.acquire(thread.gpu, scope))
        });
        if scope == Scope::System {
            for word in with_thread(|thread| take(&mut thread.unacquired_pinned)) {
                word_at(word).load(Acquire);
            }
        }
    }
    if releases(order) {
        with_thread(|thread| {
            thread.release_fences[scope as usize] = Some(Snapshot::take(thread.gpu, scope))
        });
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
    if panicking() {
        return;
    }
    assert!(
        scope == Scope::System || !is_pinned(word),
        "an access to pinned memory is below system scope"
    );
    let gpu = with_thread(|thread| thread.gpu);
    let is_too_narrow = EXECUTION.with_borrow_mut(|execution| {
        let reach = execution.reach.entry(word).or_default();
        reach.gpus.insert(gpu);
        reach.is_narrow |= scope == Scope::Device;
        reach.is_narrow && reach.gpus.len() > 1
    });
    assert!(!is_too_narrow, "two GPUs reach a word, and one does so below system scope");
}

/// Acquires what a read found, now or at the next fence, and returns it. `choose` picks the write
/// that was read, given the newest that the thread had seen.
fn note_read(
    word: Address,
    order: Ordering,
    scope: Scope,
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
                released.iter().for_each(|snapshot| _ = snapshot.acquire(thread.gpu, scope));
            } else {
                thread.unacquired.extend(&released);
            }
            released
        })
    })
}

fn note_write(word: Address, order: Ordering, scope: Scope, mut write: Write) {
    if panicking() || is_pinned(word) {
        return;
    }
    with_thread(|thread| {
        write.released.extend(thread.release_fences.into_iter().flatten());
        write.released.extend(releases(order).then(|| Snapshot::take(thread.gpu, scope)));
        EXECUTION.with_borrow_mut(|execution| {
            let writes = execution.writes.entry(word).or_default();
            thread.seen.insert(word, writes.len());
            writes.push(write);
        });
    });
}
