//! The host's ends of streams, over memory that a modelled kernel can reach.

use crate::device::Laps;
use crate::memory::{Allocation, LINE};
use crate::stream::layout::{Kind, to_device, to_host};
use crate::stream::{self, ToDevice, ToHost};
use bytemuck::Pod;
use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Arc;

/// A stream to the host, and the addresses of its cursor, abort flag, end, stamps and slots.
pub fn stream_to_host<T: Pod>(capacity: usize) -> (stream::Consumer<T>, [*mut u8; 5]) {
    to_host(capacity, Kind::Ordered)
}

/// The same, for a relaxed stream.
pub fn relaxed_stream_to_host<T: Pod>(capacity: usize) -> (stream::Consumer<T>, [*mut u8; 5]) {
    to_host(capacity, Kind::Relaxed)
}

fn to_host<T: Pod>(capacity: usize, kind: Kind) -> (stream::Consumer<T>, [*mut u8; 5]) {
    let layout = ToHost::of(Laps { shift: capacity.ilog2() }, kind).expect("a small stream");
    let (base, memory) = zeroes(layout.pinned_bytes());
    let parts = [to_host::CURSOR, to_host::ABORTED, to_host::END, to_host::STAMPS, layout.slots];
    // SAFETY: the memory is new, and of this layout.
    (
        unsafe { stream::Consumer::at(base, layout, memory) },
        parts.map(|at| base.as_ptr().wrapping_add(at)),
    )
}

/// A stream to the device, and the addresses of its end, words and receipts.
pub fn stream_to_device<T: Pod>(capacity: usize) -> (stream::Producer<T>, [*mut u8; 3]) {
    let layout = ToDevice::of(Laps { shift: capacity.ilog2() }).expect("a small stream");
    let (base, memory) = zeroes(layout.pinned_bytes());
    let parts = [to_device::END, layout.words, to_device::RECEIPTS];
    // SAFETY: the memory is new, and of this layout.
    (
        unsafe { stream::Producer::at(base, layout, memory) },
        parts.map(|at| base.as_ptr().wrapping_add(at)),
    )
}

fn zeroes(bytes: usize) -> (NonNull<u8>, Arc<Allocation>) {
    let layout = Layout::from_size_align(bytes, LINE).expect("a small stream");
    let memory = Allocation::zeroed(layout).expect("a small stream");
    (memory.base(), Arc::new(memory))
}
