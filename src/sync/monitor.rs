//! A mutex whose users can sleep until another has changed its state.

#[cfg(any(all(loom, feature = "loom"), wavequeue_shuttle))]
use super::modelled_condvar::{Condvar, Mutex};
use super::{Call, Scope, checkpoint};
use crate::Mask;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
use parking_lot::{Condvar, Mutex};
use std::hash::Hash;

pub(crate) struct Monitor<S> {
    state: Mutex<S>,
    /// One for each lane, so that a change wakes only the lanes that it concerns.
    changed: Box<[Condvar]>,
}

impl<S: Hash> Monitor<S> {
    pub(crate) fn new(lanes: usize, state: S) -> Self {
        Self { state: Mutex::new(state), changed: (0..lanes).map(|_| Condvar::new()).collect() }
    }

    /// Runs `step` under the lock until it returns a value. Between tries, `lane` sleeps. `step`
    /// sets its second argument to the lanes that it wants woken. Its own variables must be the same
    /// after every try that fails.
    pub(crate) fn until<R: Hash>(
        &self,
        lane: usize,
        mut step: impl FnMut(&mut S, &mut Mask) -> Option<R>,
    ) -> R {
        let (_call, scope) = (Call::begin("a meeting of lanes"), Scope::enter());
        let mut state = self.state.lock();
        loop {
            let mut to_wake = Mask::NONE;
            let result = step(&mut state, &mut to_wake);
            for other in to_wake.lanes() {
                self.changed[other].notify_one();
            }
            match result {
                Some(result) => {
                    scope.leave(&result);
                    return result;
                }
                None => checkpoint(&()),
            }
            self.changed[lane].wait(&mut state);
        }
    }
}
