//! How a stream's end waits for a GPU.

use crate::Refusal;
use crate::sync::{Patience, Scope, Waiter};
use std::cell::Cell;

/// Whether a look should also ask its [`Watch`](super::Watch).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Quick,
    Thorough,
}

impl Look {
    /// Ask before looking at the ring, so that all the other end did before it left is seen.
    #[inline]
    pub(super) fn ask(self, watch: Option<&super::Watch>) -> Result<(), Refusal> {
        match (self, watch) {
            (Self::Thorough, Some(watch)) => watch(),
            _ => Ok(()),
        }
    }
}

/// Repeats `look` while it finds the stream full or empty.
#[inline]
pub(super) fn until<R>(
    patience: Patience,
    mut look: impl FnMut(Look) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    match look(Look::Quick) {
        Err(Refusal::Full | Refusal::Empty) => keep_looking(patience, &mut look),
        settled => settled,
    }
}

fn keep_looking<R>(
    patience: Patience,
    look: &mut dyn FnMut(Look) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    if patience == Patience::None {
        return look(Look::Thorough);
    }
    let next = Cell::new(Look::Quick);
    let after_nap = || {
        next.set(Look::Thorough);
        Ok(())
    };
    let mut waiter = Waiter::new(patience).among(Scope::Threads, Some(&after_nap));
    loop {
        waiter.poll()?;
        match look(next.replace(Look::Quick)) {
            Err(Refusal::Full | Refusal::Empty) => {}
            settled => return settled,
        }
    }
}
