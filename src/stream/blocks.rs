//! Both ends of a stream, made over memory that the caller has allocated. No driver is called.

use super::consumer::Consumer;
use super::layout::{ToDevice, ToHost};
use super::producer::Producer;
use crate::device::{self, LayoutError, check_block};
use bytemuck::Pod;
use std::ptr::NonNull;
use std::sync::Arc;

/// Where a stream's two blocks of memory are. Each address is a multiple of 128.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// Where the host finds the pinned block. The host polls it, so it should not be write-combined.
    pub pinned: *mut u8,
    /// Where a kernel finds the pinned block, as `cuMemHostGetDevicePointer` says.
    pub pinned_on_device: u64,
    /// Where a kernel finds the device block.
    pub device: u64,
}

impl Blocks {
    /// Checks the addresses, and zeroes the pinned block.
    ///
    /// # Safety
    /// The pinned block has `bytes` that nobody else is using.
    unsafe fn prepare(self, bytes: usize) -> Result<NonNull<u8>, LayoutError> {
        check_block("the pinned block", self.pinned.addr() as u64)?;
        check_block("the pinned block's device mapping", self.pinned_on_device)?;
        check_block("the device block", self.device)?;
        // SAFETY: promised by the caller, and the pointer is not null.
        unsafe {
            self.pinned.write_bytes(0, bytes);
            Ok(NonNull::new_unchecked(self.pinned))
        }
    }
}

impl<T: Pod> ToHost<T> {
    /// An empty stream in `blocks`: the kernels' handle, and the host's end. This zeroes the pinned
    /// block. **The caller zeroes the device block** before the first launch.
    ///
    /// `owner` is dropped once the host has done with the pinned block, so it can be what frees it.
    ///
    /// # Errors
    /// If an address is null or misaligned.
    ///
    /// # Safety
    /// The pinned block has [`pinned_bytes`](Self::pinned_bytes), and stays valid until `owner` is
    /// dropped. Until then nothing else writes to either block but kernels, through the handle.
    pub unsafe fn at(
        self,
        blocks: Blocks,
        owner: impl Send + Sync + 'static,
    ) -> Result<(device::StreamProducer, Consumer<T>), LayoutError> {
        // SAFETY: promised by the caller.
        let consumer =
            unsafe { Consumer::at(blocks.prepare(self.pinned_bytes())?, self, Arc::new(owner)) };
        Ok((self.handle(blocks.pinned_on_device, blocks.device), consumer))
    }
}

impl<T: Pod> ToDevice<T> {
    /// Like [`ToHost::at`]: the host's end, and the kernels' handle.
    ///
    /// # Errors
    /// If an address is null or misaligned.
    ///
    /// # Safety
    /// As for [`ToHost::at`].
    pub unsafe fn at(
        self,
        blocks: Blocks,
        owner: impl Send + Sync + 'static,
    ) -> Result<(Producer<T>, device::StreamConsumer), LayoutError> {
        // SAFETY: promised by the caller.
        let producer =
            unsafe { Producer::at(blocks.prepare(self.pinned_bytes())?, self, Arc::new(owner)) };
        Ok((producer, self.handle(blocks.pinned_on_device, blocks.device)))
    }
}
