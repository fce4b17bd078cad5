//! The producer's seat in a stream's segment.
//!
//! A kernel cannot see that the consumer's process has died, so a thread checks, and aborts the
//! stream on the consumer's behalf.

use super::front::Front;
use crate::peers::Peers;
use crate::ring::Side;
use crate::shm::error::{Error, failed_to};
use crate::shm::{region::Region, seat::Seat};
use crate::stream::layout::to_host;
use crate::sync::{AtomicU64, Words};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct ProducerSeat {
    /// The segment's pages.
    pub(crate) pages: NonNull<[u8]>,
    region: Arc<Region>,
    _seat: Arc<Seat>,
    /// Dropping it ends the thread.
    _stop: mpsc::Sender<()>,
}

// SAFETY: the pointer is the region's, which any thread may use.
unsafe impl Send for ProducerSeat {}
// SAFETY: as above.
unsafe impl Sync for ProducerSeat {}

impl ProducerSeat {
    /// Where the stream starts in the pages.
    pub(crate) const STREAM: usize = size_of::<Front>();

    /// # Safety
    /// `pages` are the region's, and hold a whole stream segment.
    pub(super) unsafe fn new(
        region: &Arc<Region>,
        pages: NonNull<[u8]>,
        seat: Seat,
    ) -> Result<Self, Error> {
        // SAFETY: the word is in the region, which the thread keeps.
        let aborted = unsafe {
            Words::<AtomicU64>::at(pages.cast::<u8>().add(Self::STREAM + to_host::ABORTED), 1)
        };
        let (seat, (stop, stopped)) = (Arc::new(seat), mpsc::channel());
        let kept = (Arc::clone(&seat), Arc::clone(region));
        let check = move || {
            let (seat, _region) = kept;
            while stopped.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if seat.is_deserted(Side::Consumer) {
                    return aborted[0].store(1, Relaxed);
                }
            }
        };
        let thread = thread::Builder::new().name("wavequeue-watch".into());
        thread.spawn(check).map_err(failed_to("start a thread"))?;
        Ok(Self { pages, region: Arc::clone(region), _seat: seat, _stop: stop })
    }

    /// Closes the stream. No kernel may be pushing to it any more.
    /// The result keeps the pages mapped.
    pub(crate) fn finish(self) -> Arc<dyn Send + Sync> {
        // Release: pairs with the load in `StreamSegment::consumer`.
        // Unchecked: it orders what a kernel wrote, across processes.
        Front::of(&self.region).finished.store(1, Release);
        self.region
    }
}
