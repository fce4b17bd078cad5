//! Loom's atomics, with every schedule explored.
//!
//! Loom remembers only the last access to an atomic. If one thread loads it, and another loads and
//! then writes it, the write is compared with the second load alone, and the order in which it
//! precedes the first is never tried. So each thread has a *shadow* of each atomic. A load stores to
//! its thread's shadow, and a write stores to the shadows of all who have loaded since the last
//! write. Loom sees those stores conflict, and tries the other order.
//!
//! Shadows are only stored to, and Relaxed, so they order nothing. They are touched with exploration
//! off, so they add no schedules of their own.

use super::mode::is_over;
use super::wait;
use super::word::{AtomicU64, in_same_step};
use loom::sync::atomic::AtomicU64 as Raw;
use loom::thread;
use std::mem::replace;
use std::sync::atomic::Ordering::{self, Relaxed};

/// The newest value. It is no step, but others can still run before the exchange that follows it, and
/// make it wrong.
pub(crate) fn guess(word: &AtomicU64) -> u64 {
    word.books(|books| books.newest)
}

impl AtomicU64 {
    pub fn load(&self, order: Ordering) -> u64 {
        if is_over() {
            return self.books(|books| books.newest);
        }
        let value = self.0.raw.load(order);
        let me = thread::current().id();
        let shadow = self.books(|books| {
            let known = books.readers.iter().position(|&(reader, _)| reader == me);
            let shadow = known.unwrap_or(books.readers.len());
            books.readers.resize(books.readers.len().max(shadow + 1), (me, true));
            books.readers[shadow].1 = true;
            shadow
        });
        in_same_step(|| self.0.shadows[shadow].store(0, Relaxed));
        wait::note_read(self, value);
        value
    }

    /// Finishes a step with `write`, which stores `new`.
    fn finish_write(&self, new: u64, write: impl FnOnce(&Raw)) {
        let me = thread::current().id();
        in_same_step(|| {
            for (shadow, (reader, has_loaded)) in
                self.books(|books| books.readers.clone()).into_iter().enumerate()
            {
                if has_loaded && reader != me {
                    self.0.shadows[shadow].store(0, Relaxed);
                }
            }
            write(&self.0.raw);
        });
        let old = self.books(|books| {
            books.readers.iter_mut().for_each(|reader| reader.1 = false);
            replace(&mut books.newest, new)
        });
        wait::note_write(self, old, new);
        wait::wake_pollers(self);
    }

    /// Stores to one word take effect in the order in which they run. Left to itself, loom lets a
    /// store that races an exchange give a result that no processor can.
    pub fn store(&self, value: u64, order: Ordering) {
        if is_over() {
            return self.books(|books| books.newest = value);
        }
        self.step();
        self.finish_write(value, |raw| raw.store(value, order));
    }

    /// One step, as the loop of exchanges behind it is: only its last one has an effect.
    pub fn try_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut f: impl FnMut(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        if is_over() {
            return self.books(|books| {
                f(books.newest).map(|new| replace(&mut books.newest, new)).ok_or(books.newest)
            });
        }
        let old = self.step();
        let Some(new) = f(old) else {
            in_same_step(|| self.0.raw.load(fetch));
            wait::note_read(self, old);
            return Err(old);
        };
        self.finish_write(new, |raw| _ = raw.swap(new, set));
        Ok(old)
    }

    pub fn update(&self, set: Ordering, fetch: Ordering, mut f: impl FnMut(u64) -> u64) -> u64 {
        self.try_update(set, fetch, |old| Some(f(old))).unwrap_or_else(|old| old)
    }

    pub fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        set: Ordering,
        fetch: Ordering,
    ) -> Result<u64, u64> {
        self.try_update(set, fetch, |old| (old == current).then_some(new))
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
