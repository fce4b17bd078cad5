//! Why a heap refused a call.

use crate::error::Refusal;

/// Why a heap refused a call. A refused call has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HeapError {
    /// The request would not fit even in an empty heap.
    #[error("{size} bytes are more than the heap's {capacity}")]
    TooLarge {
        /// The bytes asked for.
        size: usize,
        /// The heap's size.
        capacity: usize,
    },
    /// No run of free pages is long enough for now.
    #[error("the heap has no free run of {size} bytes")]
    Exhausted {
        /// The bytes asked for.
        size: usize,
    },
    /// The offset did not come from `into_offset`, or its block has been adopted already.
    #[error("no detached block starts at offset {offset}")]
    NotDetached {
        /// The offset that was given.
        offset: usize,
    },
    /// The host tried to free an offset on a GPU that is free already, or is not a block's start.
    #[error("no block starts at offset {offset}")]
    NoBlock {
        /// The offset that was given.
        offset: usize,
    },
    /// A wave's mask does not go with its sizes.
    #[error(transparent)]
    Wave(Refusal),
}
