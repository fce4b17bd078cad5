//! How a stream's end learns that the other is gone, which no word of the stream says.

use super::wait::Look;
use crate::Refusal;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Says whether the other end has finished. It is too slow to ask in every round of a wait.
type Check = Box<dyn Fn() -> Result<bool, Refusal> + Send + Sync>;

/// Its clones share one check, which may be set later.
#[derive(Clone, Default)]
pub(super) struct Watch(Arc<Mutex<Option<Check>>>);

impl Watch {
    pub(super) fn set(&self, check: impl Fn() -> Result<bool, Refusal> + Send + Sync + 'static) {
        *self.check() = Some(Box::new(check));
    }

    pub(super) fn clear(&self) {
        *self.check() = None;
    }

    /// Fails if the other end is gone. Ask before looking at the ring, so that the look finds all
    /// that the other end did.
    #[inline]
    pub(super) fn ask(&self, look: Look) -> Result<(), Refusal> {
        if look == Look::Thorough && self.check().as_ref().map_or(Ok(false), |check| check())? {
            return Err(Refusal::Closed);
        }
        Ok(())
    }

    fn check(&self) -> MutexGuard<'_, Option<Check>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
