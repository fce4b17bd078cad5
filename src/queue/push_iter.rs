//! Pushing what an iterator yields.
//!
//! Invariant: the iterator never runs with the queue locked, and each item drawn is either pushed or
//! handed back.

use super::producer::Producer;
use crate::error::{PushError, Refusal};
use crate::ring::Position;
use crate::sync::{Budget, Call, WaitLimit};
use arrayvec::ArrayVec;
use std::iter::Fuse;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

/// What an iterator's push did not take: the items staged, then those never drawn.
type Rest<I> = std::iter::Chain<std::vec::IntoIter<<I as Iterator>::Item>, Fuse<I>>;

impl<T> Producer<T> {
    /// Pushes everything that `items` yields, waiting for room.
    ///
    /// The iterator never runs with the queue locked. Items that its `size_hint` promises are drawn
    /// together, 64 at most, and others are pushed as they come. If it panics, the items that it has
    /// yielded are pushed first. An error holds all that did not go in, and allocates to do so.
    #[cfg_attr(loom, track_caller)]
    pub fn push_iter<I>(
        &self,
        items: I,
    ) -> Result<Position, PushError<impl Iterator<Item = T> + use<T, I>>>
    where
        I: IntoIterator<Item = T>,
    {
        let _call = Call::begin("push_iter");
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

    /// Like [`push_iter`](Self::push_iter), as a future. If it is dropped before it completes, some first
    /// items may have been pushed, and the rest are dropped with it.
    pub async fn push_iter_async<I>(
        &self,
        items: I,
    ) -> Result<Position, PushError<impl Iterator<Item = T> + use<T, I>>>
    where
        I: IntoIterator<Item = T>,
    {
        let (mut items, mut last) = (items.into_iter().fuse(), Position::default());
        while let Some(item) = items.next() {
            match self.push_async(item).await {
                Ok(position) => last = position,
                Err(error) => {
                    return Err(refused(error.refusal(), vec![error.into_inner()], items));
                }
            }
        }
        Ok(last)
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
            let drawn = catch_unwind(AssertUnwindSafe(|| {
                // An item that is not promised may be long in coming, and must not hold up those before it.
                for _ in 0..items.size_hint().0.clamp(1, N) {
                    let Some(item) = items.next() else { break };
                    stage.push(item);
                    if budget.is_spent() {
                        break;
                    }
                }
            }));
            if stage.is_empty() && drawn.is_ok() {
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
            drawn.unwrap_or_else(|payload| resume_unwind(payload));
            match result {
                Ok(position) => last = position,
                Err(error) => return Err(refused(error.refusal(), Vec::from_iter(stage), items)),
            }
        }
    }
}

fn refused<I: Iterator>(
    refusal: Refusal,
    drawn: Vec<I::Item>,
    rest: Fuse<I>,
) -> PushError<Rest<I>> {
    PushError::new(refusal, drawn.into_iter().chain(rest))
}
