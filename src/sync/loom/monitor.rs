//! A monitor whose critical sections are single steps, which is all that another thread can see.

use super::super::{Channel, Wake};
use super::atomic::AtomicU64;
use super::wait;
use parking_lot::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

pub(crate) struct Monitor<S> {
    lock: AtomicU64,
    state: Mutex<S>,
}

impl<S> Monitor<S> {
    pub(crate) fn new(state: S) -> Self {
        Self { lock: AtomicU64::new(0), state: Mutex::new(state) }
    }

    pub(crate) fn until<R>(&self, lane: usize, mut step: impl FnMut(&mut S, &mut u64) -> Option<R>) -> R {
        loop {
            // AcqRel: pairs with itself, as a lock does with the unlock before it.
            self.lock.update(AcqRel, Relaxed, |word| word);
            let mut to_wake = 0u64;
            let result = step(&mut self.state.lock(), &mut to_wake);
            for other in (0..64).filter(|other| to_wake >> other & 1 == 1) {
                wait::wake_now(&self.lock, Channel::of(other), Wake::All);
            }
            match result {
                Some(result) => return result,
                None => wait::sleep_now(&self.lock, Channel::of(lane as u16)),
            }
        }
    }
}
