//! The vocabulary of sleeping, which is a futex's: a word, its expected value, and a channel.

use super::AtomicU64;

/// Where to sleep. The sleep ends at once unless `word` still holds `seen`.
#[derive(Clone, Copy)]
pub(crate) struct Bed<'a> {
    pub(crate) word: &'a AtomicU64,
    pub(crate) seen: u64,
    pub(crate) channel: Channel,
}

/// One of 32 sets of sleepers on a word, which can be woken apart from each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Channel(pub(super) u8);

impl Channel {
    pub(crate) const fn of(key: u16) -> Self {
        Self((key % 32) as u8)
    }
}

/// How many of a channel's sleepers to wake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wake {
    One,
    All,
}

/// Who may share a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Threads,
    #[cfg(any(feature = "shm", all(loom, feature = "loom")))]
    Processes,
}
