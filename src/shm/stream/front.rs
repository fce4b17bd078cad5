//! The first two cache lines of a stream's segment: the common header, and the state of the two ends.

use crate::shm::format::Header;
use crate::shm::region::Region;
use crate::sync::AtomicU32;
use std::alloc::Layout;

#[repr(C)]
pub(super) struct Front {
    header: Header,
    /// For each side, not zero once it has been taken.
    pub(super) taken: [AtomicU32; 2],
    /// Not zero once the producer has left in good order, with no kernel running.
    pub(super) finished: AtomicU32,
}

impl Front {
    pub(super) fn of(region: &Region) -> &Self {
        let base = region.fit(Layout::new::<Self>()).expect("the segment's size was checked");
        // SAFETY: a front fits there, any bytes are one, and it is all atomics.
        unsafe { base.cast().as_ref() }
    }
}
