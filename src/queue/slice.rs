//! The push of a slice, which goes in by as many runs as it takes.

use crate::ring::Position;
use crate::sync::{Budget, WaitLimit};
use crate::{PushSliceError, Refusal};

/// How much of a slice has gone in.
#[derive(Default)]
pub(crate) struct Pushed {
    pub(crate) count: usize,
    pub(crate) last: Position,
}

impl Pushed {
    /// Pushes `len` items within `budget`. `push` is given how many have gone in, and how long it may
    /// wait. It pushes some more, and returns their number and the position of the last.
    #[inline(always)]
    pub(crate) fn all(
        len: usize,
        budget: &mut Budget,
        mut push: impl FnMut(usize, WaitLimit) -> Result<(usize, Position), Refusal>,
    ) -> Result<Position, PushSliceError> {
        let mut pushed = Self::default();
        while pushed.count < len {
            pushed.add(budget.spend().and_then(|limit| push(pushed.count, limit)))?;
        }
        Ok(pushed.last)
    }

    /// Counts one more run, or says how far the slice came before it was refused.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        run: Result<(usize, Position), Refusal>,
    ) -> Result<(), PushSliceError> {
        let (count, last) = run.map_err(|refusal| PushSliceError::new(refusal, self.count))?;
        (self.count, self.last) = (self.count + count, last);
        Ok(())
    }
}
