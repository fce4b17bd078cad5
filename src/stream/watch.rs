//! How a stream's end learns that the other is gone, which no word of the stream says.

use super::wait::Look;
use crate::Refusal;
use std::sync::{Arc, PoisonError, RwLock};

/// Says whether the other end has finished. It is too slow to ask in every round of a wait.
type Check = Box<dyn Fn() -> Result<bool, Refusal> + Send + Sync>;

/// Its clones share one check, which may be set later. Askers do not exclude each other, so a child
/// made by `fork` is not held up by one that it did not inherit.
#[derive(Clone, Default)]
pub(super) struct Watch(Arc<RwLock<Option<Check>>>);

impl Watch {
    pub(super) fn set(&self, check: impl Fn() -> Result<bool, Refusal> + Send + Sync + 'static) {
        self.replace(Some(Box::new(check)));
    }

    pub(super) fn clear(&self) {
        self.replace(None);
    }

    /// Fails if the other end is gone. Ask before looking at the ring, so that the look finds all
    /// that the other end did.
    #[inline]
    pub(super) fn ask(&self, look: Look) -> Result<(), Refusal> {
        if look == Look::Thorough
            && let Some(has_finished) = &*self.0.read().unwrap_or_else(PoisonError::into_inner)
            && has_finished()?
        {
            return Err(Refusal::Closed);
        }
        Ok(())
    }

    fn replace(&self, check: Option<Check>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = check;
    }
}
