//! How a stream's end learns that the other is gone, which no word of the stream says.

use super::wait::Look;
use crate::Refusal;
use std::sync::{Arc, Mutex, PoisonError};

/// Fails once the other end is gone. It is too slow to ask in every round of a wait.
type Check = Box<dyn Fn() -> Result<(), Refusal> + Send + Sync>;

/// Its clones share one check, which may be set later.
#[derive(Clone, Default)]
pub(crate) struct Watch(Arc<Mutex<Option<Check>>>);

impl Watch {
    #[cfg_attr(loom, allow(dead_code, reason = "loom opens no segment, and launches nothing"))]
    pub(crate) fn set(&self, check: impl Fn() -> Result<(), Refusal> + Send + Sync + 'static) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(check));
    }

    /// Ask before looking at the ring, so that all the other end did before it left is seen.
    #[inline]
    pub(super) fn ask(&self, look: Look) -> Result<(), Refusal> {
        if look == Look::Quick {
            return Ok(());
        }
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .map_or(Ok(()), |check| check())
    }
}
