//! Pushing what an iterator yields.
//!
//! Invariant: the iterator never runs with the queue locked, and each item drawn is either pushed or
//! handed back.

use super::producer::Producer;
use super::ring::Position;
use crate::error::PushError;
use crate::sync::{Budget, WaitLimit};
use arrayvec::ArrayVec;
use std::time::Duration;

/// What an iterator's push did not take: the items staged, then those never drawn.
type Rest<I> = std::iter::Chain<std::vec::IntoIter<<I as Iterator>::Item>, std::iter::Fuse<I>>;

impl<T> Producer<T> {
    /// Pushes everything that `items` yields, waiting for room.
    ///
    /// Up to 64 items are drawn before they are pushed together, so the iterator never runs with
    /// the queue locked. If it panics, the items drawn since the last push are dropped. An error
    /// holds all that did not go in, and allocates to do so. It borrows whatever the iterator does:
    /// to pass just the cause up, use `.map_err(|error| error.refusal())`.
    pub fn push_iter<I>(
        &self,
        items: I,
    ) -> Result<Position, PushError<impl Iterator<Item = T> + use<T, I>>>
    where
        I: IntoIterator<Item = T>,
    {
        self.push_iter_within(items.into_iter(), WaitLimit::Forever)
    }

    /// Like [`push_iter`](Self::push_iter), for as many as fit without waiting.
    pub fn try_push_iter<I>(
        &self,
        items: I,
    ) -> Result<Position, PushError<impl Iterator<Item = T> + use<T, I>>>
    where
        I: IntoIterator<Item = T>,
    {
        self.push_iter_within(items.into_iter(), WaitLimit::Try)
    }

    /// Like [`push_iter`](Self::push_iter), for as many as go in within `timeout`. That covers the
    /// whole call, the iterator's own time too.
    pub fn push_iter_timeout<I>(
        &self,
        items: I,
        timeout: Duration,
    ) -> Result<Position, PushError<impl Iterator<Item = T> + use<T, I>>>
    where
        I: IntoIterator<Item = T>,
    {
        self.push_iter_within(items.into_iter(), WaitLimit::For(timeout))
    }

    fn push_iter_within<I: Iterator<Item = T>>(
        &self,
        items: I,
        limit: WaitLimit,
    ) -> Result<Position, PushError<Rest<I>>> {
        // Large items are staged in smaller numbers, to spare the stack.
        if size_of::<T>() <= 256 {
            self.push_staged::<I, 64>(items, limit)
        } else {
            self.push_staged::<I, 1>(items, limit)
        }
    }

    #[inline(never)]
    fn push_staged<I: Iterator<Item = T>, const N: usize>(
        &self,
        items: I,
        limit: WaitLimit,
    ) -> Result<Position, PushError<Rest<I>>> {
        let (mut items, mut budget, mut last) =
            (items.fuse(), Budget::new(limit), Position::default());
        let mut stage = ArrayVec::<T, N>::new();
        loop {
            if matches!(limit, WaitLimit::For(_)) {
                // A slow iterator must not carry the call past its timeout.
                while !stage.is_full() && (stage.is_empty() || !budget.is_spent()) {
                    let Some(item) = items.next() else { break };
                    stage.push(item);
                }
            } else {
                stage.extend(items.by_ref().take(N));
            }
            if stage.is_empty() {
                return Ok(last);
            }
            let result = self.push_copies(&stage, &mut budget);
            let pushed = result.map_or_else(|error| error.pushed(), |_| stage.len());
            let left = stage.len() - pushed;
            // SAFETY: the first `pushed` items are a consumer's now, and must not even be moved. The
            // rest take their place.
            unsafe {
                let front = stage.as_mut_ptr();
                front.copy_from(front.add(pushed), left);
                stage.set_len(left);
            }
            match result {
                Ok(position) => last = position,
                Err(error) => {
                    return Err(PushError::new(
                        error.refusal(),
                        Vec::from_iter(stage).into_iter().chain(items),
                    ));
                }
            }
        }
    }
}
