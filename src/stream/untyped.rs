//! A stream to the host whose item size is chosen at run time, for the Python package. None of it is part
//! of the crate's API.
//!
//! Invariant: the slots come last in the pinned block, so the stamps and cursors are those of a stream of
//! single bytes. That stream finds the items, and this one copies them from the wider slots.

use super::{Blocks, ToHost};
use crate::device::{LayoutError, StreamProducer};
use crate::ring::Slots;
use crate::{CapacityError, Refusal};
use std::fmt;
use std::num::NonZeroU16;
use std::ptr::NonNull;
use std::time::Duration;

/// As [`ToHost`].
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    bytes: ToHost<u8>,
    item_size: u16,
    pinned_bytes: usize,
}

impl Layout {
    pub fn new(item_size: NonZeroU16, capacity: usize) -> Result<Self, CapacityError> {
        let (bytes, item_size) = (ToHost::new(capacity)?, item_size.get());
        Ok(Self {
            bytes,
            item_size,
            pinned_bytes: bytes.laps.after(bytes.slots, item_size.into())?,
        })
    }

    pub fn pinned_bytes(&self) -> usize {
        self.pinned_bytes
    }

    pub fn device_bytes(&self) -> usize {
        self.bytes.device_bytes()
    }

    /// # Safety
    /// As for [`ToHost::at`].
    pub unsafe fn at(
        self,
        blocks: Blocks,
        owner: impl Send + Sync + 'static,
    ) -> Result<(StreamProducer, Consumer), LayoutError> {
        let (size, capacity) = (usize::from(self.item_size), self.bytes.laps.capacity());
        // SAFETY: promised by the caller. `at` has refused a null block, and the slots lie within it.
        unsafe {
            let (mut handle, ring) = self.bytes.at(blocks, owner)?;
            handle.laps[1] = self.item_size.into();
            let first = NonNull::new_unchecked(blocks.pinned.add(self.bytes.slots));
            Ok((handle, Consumer { ring, slots: Slots::new(first.cast(), capacity * size), size }))
        }
    }
}

/// As [`super::Consumer`].
pub struct Consumer {
    ring: super::Consumer<u8>,
    slots: Slots<u8>,
    size: usize,
}

impl Consumer {
    /// Waits until an item has come, and leaves it in the stream.
    pub fn wait(&mut self, timeout: Duration) -> Result<(), Refusal> {
        self.ring.read_timeout(1, timeout).map(|mut batch| batch.truncate(0))
    }

    /// The bytes of up to `most` items, without waiting.
    pub fn try_pop(&mut self, most: usize) -> Result<Vec<u8>, Refusal> {
        let capacity = self.ring.capacity() as u64;
        let batch = self.ring.try_read(most)?;
        let slot = ((batch.position().get() - batch.len() as u64) % capacity) as usize;
        let mut items = vec![0; batch.len() * self.size];
        // SAFETY: the slots hold items, and are this consumer's until the batch is dropped.
        unsafe { self.slots.copy_out(slot * self.size, &mut items) };
        Ok(items)
    }

    pub fn abort(&mut self) {
        self.ring.abort();
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("item_size", &self.size).finish_non_exhaustive()
    }
}
