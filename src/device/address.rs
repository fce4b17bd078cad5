//! What a caller's block of memory must be like, as far as its address tells.

use crate::CapacityError;
use crate::memory::LINE;

/// Why a queue, stream or pool cannot lie in the caller's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// It cannot have that capacity.
    #[error(transparent)]
    Capacity(#[from] CapacityError),
    /// No block can start at this address.
    #[error("{block} is at {address:#x}, which is null or not aligned to 128 bytes")]
    Address {
        /// Which block is meant.
        block: &'static str,
        /// Where it was said to be.
        address: u64,
    },
}

pub(crate) fn check_block(block: &'static str, address: u64) -> Result<(), LayoutError> {
    if address == 0 || !address.is_multiple_of(LINE as u64) {
        return Err(LayoutError::Address { block, address });
    }
    Ok(())
}
