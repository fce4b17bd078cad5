//! DPDK's rte_ring.

use crate::queues::Queue;
use crate::retry::retry;
use std::ffi::{c_uint, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

unsafe extern "C" {
    safe fn ring_new(slots: c_uint) -> Option<NonNull<c_void>>;
    fn ring_free(ring: NonNull<c_void>);
    fn ring_push(ring: NonNull<c_void>, items: *const u64, count: c_uint) -> c_uint;
    fn ring_pop(ring: NonNull<c_void>, items: *mut u64, count: c_uint) -> c_uint;
}

pub struct RteRing(NonNull<c_void>);

// SAFETY: the ring is made for many producers and many consumers.
unsafe impl Send for RteRing {}
// SAFETY: as above.
unsafe impl Sync for RteRing {}

impl Drop for RteRing {
    fn drop(&mut self) {
        // SAFETY: the ring came from `ring_new`.
        unsafe { ring_free(self.0) }
    }
}

impl Queue<u64> for RteRing {
    type Tx = Arc<Self>;
    type Rx = Arc<Self>;

    fn ends(count: usize, capacity: usize) -> Vec<(Self::Tx, Self::Rx)> {
        let ring = Arc::new(Self(ring_new(capacity as c_uint).expect("rte_ring_init")));
        vec![(ring.clone(), ring); count]
    }

    fn send(ring: &mut Self::Tx, mut items: &[u64]) {
        while !items.is_empty() {
            // SAFETY: the ring is live, and the slice is as long as stated.
            let push =
                || unsafe { ring_push(ring.0, items.as_ptr(), items.len() as c_uint) } as usize;
            items = &items[retry(push)..];
        }
    }

    fn receive(ring: &mut Self::Rx, out: &mut [u64]) -> usize {
        // SAFETY: the ring is live, and the slice is as long as stated.
        retry(|| unsafe { ring_pop(ring.0, out.as_mut_ptr(), out.len() as c_uint) } as usize)
    }
}
