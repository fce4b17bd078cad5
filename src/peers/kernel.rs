//! What the kernel does for the processes that share a ring: it tells who is alive, and keeps the
//! futexes.

use crate::ring::{Holder, Side};
use crate::sync::{Alarm, AtomicU64};
use std::num::NonZeroU32;

/// Some of the sleepers on a word, as a futex's bitset. The values are part of the segment format.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
pub(crate) struct Bitset(pub(crate) NonZeroU32);

impl Bitset {
    /// Those who wait for the cursor to move.
    pub(super) const WATCHERS: Self = Self::of(1);
    /// Those who wait for the lock.
    pub(super) const QUEUED: Self = Self::of(2);
    /// The one that the lock is promised to.
    pub(super) const HEIR: Self = Self::of(4);
    /// Both of those. An heir that has lost its promise must not be left asleep.
    pub(super) const NEXT: Self = Self::of(6);
    pub(super) const ALL: Self = Self::of(7);
    /// The count that wakes all of a set.
    pub(super) const EVERYONE: u32 = i32::MAX.cast_unsigned();

    const fn of(bits: u32) -> Self {
        Self(NonZeroU32::new(bits).expect("a set has a bit"))
    }
}

pub(crate) trait Peers: Send + Sync {
    /// This process's seat. A forked child takes one now, if it can. The first call for a seat runs
    /// `clear`, and no other returns before that has. It is `None` once the program has closed the seat's
    /// descriptor.
    fn seat(&self, clear: &mut dyn FnMut(Holder)) -> Option<Holder>;

    /// Runs `evict` if `holder` is dead, and keeps its seat empty meanwhile.
    fn if_dead(&self, holder: Holder, evict: &mut dyn FnMut());

    /// Whether `side` has had processes, and has none now.
    fn is_deserted(&self, side: Side) -> bool;

    /// Whether a wait for the other end should fail once that end is deserted.
    fn fails_when_deserted(&self) -> bool;

    /// Sleeps as one of `bitset`, unless the word's low half differs from `seen`.
    fn sleep(&self, word: &AtomicU64, seen: u32, bitset: Bitset, alarm: Alarm);

    /// Wakes up to `count` of `bitset`. Change the word first.
    fn wake(&self, word: &AtomicU64, bitset: Bitset, count: u32);
}
