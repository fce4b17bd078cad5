//! The memory behind a ring.

use std::any::Any;
use std::ptr::{self, NonNull};
use std::sync::Arc;

/// Keeps a ring's memory alive, and knows where its slots are well enough to prefetch them.
#[derive(Clone)]
pub(crate) struct Storage {
    _owner: Arc<dyn Any + Send + Sync>,
    first_slot: usize,
    slot_size: usize,
}

impl Storage {
    pub(crate) fn new(owner: impl Any + Send + Sync, array: NonNull<u8>, slot_size: usize) -> Self {
        Self { _owner: Arc::new(owner), first_slot: array.addr().get(), slot_size }
    }

    /// The same array, with `more` kept alive too.
    pub(crate) fn and(self, more: impl Any + Send + Sync) -> Self {
        Self { _owner: Arc::new((self._owner, more)), ..self }
    }

    /// Only for prefetching.
    #[inline]
    pub(crate) fn address(&self, slot: usize) -> *const u8 {
        ptr::without_provenance(self.first_slot.wrapping_add(slot.wrapping_mul(self.slot_size)))
    }
}
