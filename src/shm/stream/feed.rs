//! The producer's side of a stream's segment.
//!
//! A kernel cannot see that the consumer's process has died, so a thread looks, and aborts for it.

use super::{Front, StreamSegment};
use crate::queue::{Peers, Side};
use crate::shm::error::failed_to;
use crate::shm::{Error, region::Region, seat::Seat};
use crate::stream::ToHost;
use crate::stream::layout::to_host;
use crate::sync::{AtomicU64, Words};
use bytemuck::Pod;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const PATROL: Duration = Duration::from_millis(100);

/// The producer's hold on a segment.
pub(crate) struct Feed {
    /// The segment's pages, and where the stream starts in them.
    pub(crate) base: NonNull<u8>,
    pub(crate) bytes: usize,
    pub(crate) offset: usize,
    region: Arc<Region>,
    _seat: Arc<Seat>,
    /// Dropping it ends the patrol.
    _patrol: mpsc::Sender<()>,
}

impl<T: Pod> StreamSegment<T> {
    pub(crate) fn feed(&self) -> Result<(Feed, ToHost<T>), Error> {
        let (base, offset) = (self.base()?, size_of::<Front>());
        let seat = Arc::new(self.join(Side::Producer)?);
        // SAFETY: the word is in the region, which the patrol's seat keeps.
        let aborted = unsafe { Words::<AtomicU64>::at(base.add(offset + to_host::ABORTED), 1) };
        let ((patrol, ended), notifier) = (mpsc::channel(), Arc::clone(&seat));
        let rounds = move || {
            while ended.recv_timeout(PATROL) == Err(RecvTimeoutError::Timeout) {
                if notifier.is_deserted(Side::Consumer) {
                    return aborted[0].store(1, Relaxed);
                }
            }
        };
        let thread = thread::Builder::new().name("wavequeue-patrol".into());
        thread.spawn(rounds).map_err(failed_to("start a thread"))?;
        let (shape, region) = (self.shape, Arc::clone(&self.region));
        Ok((
            Feed {
                base,
                bytes: offset + shape.pinned_bytes(),
                offset,
                region,
                _seat: seat,
                _patrol: patrol,
            },
            shape,
        ))
    }
}

impl Feed {
    /// Closes the stream. No kernel that pushes into it is running.
    pub(crate) fn finish(self) {
        // Release: pairs with the load in the consumer's watch.
        // Unchecked: it orders what a kernel wrote, across processes.
        Front::of(&self.region).finished.store(1, Release);
    }
}
