//! One modelled word: loom's atomic, its shadows, and what the models note about it.

use loom::sync::atomic::AtomicU64 as Raw;
use loom::thread::{Thread, ThreadId};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

/// A handle to one modelled word. Its clones are the same word.
#[derive(Clone, Debug)]
pub struct AtomicU64(pub(super) Arc<Word>);

#[derive(Debug)]
pub(super) struct Word {
    pub(super) raw: Raw,
    pub(super) shadows: [Raw; loom::MAX_THREADS],
    /// Loom runs one thread at a time, and knows nothing of this lock.
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
pub(super) struct Books {
    /// The newest value, which a load may not see yet.
    pub(super) newest: u64,
    pub(super) sleepers: Vec<Sleeper>,
    /// The owner of each shadow, and whether it has loaded since the last write.
    pub(super) readers: Vec<(ThreadId, bool)>,
}

/// Runs `f` as part of the step that loom has just scheduled.
pub(super) fn in_same_step<R>(f: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = f();
    loom::explore();
    result
}

#[derive(Debug)]
pub(super) struct Sleeper {
    pub(super) thread: Thread,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Woken by a futex wake that has one of these bits.
    Futex(u32),
    /// Woken by any write.
    Polling,
}

impl AtomicU64 {
    pub fn new(value: u64) -> Self {
        let books = Mutex::new(Books { newest: value, ..Books::default() });
        Self(Arc::new(Word {
            raw: Raw::new(value),
            shadows: std::array::from_fn(|_| Raw::new(0)),
            books,
        }))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn books<R>(&self, f: impl FnOnce(&mut Books) -> R) -> R {
        f(&mut self.0.books.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A step that conflicts with every other on this word, reads the newest value, and orders
    /// nothing. It is an exchange that fails.
    pub(super) fn step(&self) -> u64 {
        const NEVER: u64 = 0x6e65_7665_725f_7365;
        self.0.raw.compare_exchange(NEVER, NEVER, Relaxed, Relaxed).unwrap_or_else(|newest| newest)
    }
}
