//! A mutex whose users can sleep until another has changed its state.

#[cfg(any(all(loom, feature = "loom"), wavequeue_shuttle))]
use super::modelled_condvar::{Condvar, Mutex};
use crate::Mask;
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
use parking_lot::{Condvar, Mutex};

pub(crate) struct Monitor<S> {
    state: Mutex<S>,
    /// One for each lane, so that a change wakes only the lanes that it concerns.
    changed: Box<[Condvar]>,
}

impl<S> Monitor<S> {
    pub(crate) fn new(lanes: usize, state: S) -> Self {
        Self { state: Mutex::new(state), changed: (0..lanes).map(|_| Condvar::new()).collect() }
    }

    /// Runs `step` under the lock until it returns a value. Between tries, `lane` sleeps. `step`
    /// sets its second argument to the lanes that it wants woken.
    pub(crate) fn until<R>(
        &self,
        lane: usize,
        mut step: impl FnMut(&mut S, &mut Mask) -> Option<R>,
    ) -> R {
        let mut state = self.state.lock();
        loop {
            let mut to_wake = Mask::NONE;
            let result = step(&mut state, &mut to_wake);
            for other in to_wake.lanes() {
                self.changed[other].notify_one();
            }
            match result {
                Some(result) => return result,
                None => self.changed[lane].wait(&mut state),
            }
        }
    }
}
