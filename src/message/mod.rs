//! A queue of messages: runs of bytes, of any length up to half its capacity.
//!
//! A message is contiguous and aligned to 8 bytes, for its writer and its reader. Any number of
//! producers and consumers share the queue. It is the ring of [`bounded`](crate::bounded), so one
//! update publishes a message or a whole wave of them, and its calls wait, time out and close in the
//! same way. Between processes it is a `shm::MessageSegment`.
//!
//! ```
//! let (tx, rx) = wavequeue::message::bounded(4096);
//! tx.push(b"copied in")?;
//!
//! let mut draft = tx.write(8)?;
//! draft.copy_from_slice(b"in place");
//! draft.commit()?;
//!
//! assert_eq!(*rx.read()?, *b"copied in");
//! assert_eq!(*rx.read()?, *b"in place");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod bindings;
mod common;
mod consumer;
mod draft;
mod error;
mod frames;
mod held;
mod pace;
mod producer;
mod wave;

pub use batch::{Batch, Message};
pub use consumer::Consumer;
pub use draft::Draft;
pub use error::Error;
pub(crate) use frames::{Frames, Word};
pub use producer::Producer;

use crate::error::{CapacityError, or_panic};
use crate::memory::Allocation;
use crate::queue;
use crate::ring::Storage;
use crate::wait::Order;
use std::alloc::Layout;

/// A queue that holds `bytes`, rounded up to a multiple of 16. A message takes its length, rounded up
/// to a multiple of 8, and 8 more. The queue's memory is half as large again, so that no message wraps.
///
/// # Panics
/// If [`try_bounded`] would fail.
#[must_use]
#[track_caller]
pub fn bounded(bytes: usize) -> (Producer, Consumer) {
    or_panic(try_bounded(bytes))
}

/// Like [`bounded`], without the panic.
///
/// # Errors
/// If `bytes` is zero or above 4 GiB, or there is no memory for it.
pub fn try_bounded(bytes: usize) -> Result<(Producer, Consumer), CapacityError> {
    let (frames, array) = allocate(bytes)?;
    let base = array.base();
    let storage = Storage::new(array, base, size_of::<Word>());
    let (tx, rx) = queue::with_orders(frames.capacity(), [Order::Barging; 2], Some(storage))?;
    // SAFETY: the frames are this ring's alone, and it keeps their memory.
    Ok(unsafe { (Producer::new(tx, frames.clone()), Consumer::new(rx, frames)) })
}

/// The frames of a queue of `bytes`, and the memory that must outlive them.
pub(crate) fn allocate(bytes: usize) -> Result<(Frames, Allocation), CapacityError> {
    let capacity = Frames::capacity_for(bytes)?;
    let layout = Layout::array::<Word>(Frames::array_len(capacity)?);
    let array = Allocation::zeroed(layout.map_err(|_| CapacityError::TooLarge(bytes))?)?;
    // SAFETY: the array is new, zeroed and of that length.
    Ok((unsafe { Frames::new(array.base(), capacity) }, array))
}
