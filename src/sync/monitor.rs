//! A mutex whose users can sleep until another has changed its state.

use super::{Mutex, Thread, backend, lock};
use arrayvec::ArrayVec;

const SLEEPERS: usize = u64::BITS as usize;

pub(crate) struct Monitor<S>(Mutex<(S, [Option<Thread>; SLEEPERS])>);

impl<S> Monitor<S> {
    pub(crate) fn new(state: S) -> Self {
        Self(Mutex::new((state, [const { None }; SLEEPERS])))
    }

    /// Runs `step` under the lock until it returns a value, sleeping as number `me` between tries.
    /// `step` sets the bits of the sleepers to wake.
    pub(crate) fn until<R>(
        &self,
        me: usize,
        mut step: impl FnMut(&mut S, &mut u64) -> Option<R>,
    ) -> R {
        loop {
            let mut guard = lock(&self.0);
            let ((state, sleepers), mut to_wake) = (&mut *guard, 0);
            let result = step(state, &mut to_wake);
            sleepers[me] = None;
            let woken: ArrayVec<Thread, SLEEPERS> = (sleepers.iter_mut().enumerate())
                .filter_map(|(number, sleeper)| sleeper.take_if(|_| to_wake >> number & 1 == 1))
                .collect();
            sleepers[me] = result.is_none().then(Thread::current);
            drop(guard);
            woken.iter().for_each(Thread::unpark);
            match result {
                Some(result) => return result,
                None => backend::park(None),
            }
        }
    }
}
