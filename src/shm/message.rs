//! A queue of messages in shared memory.
//!
//! Invariant: each slot of its ring is one word of a message. The array has extra words at its end,
//! so that no message has to wrap around.

use super::constructors::constructors;
use super::error::Error;
use super::format::Kind;
use super::region::Region;
use super::ring::{RingSegment, Shape};
use crate::message::{self, Frames};
use crate::queue::{self, Access};
use crate::ring::Side;
use std::alloc::Layout;
use std::fmt;
use std::os::fd::{AsFd, BorrowedFd};

const SHAPE: Shape = Shape {
    kind: Kind::MESSAGES,
    slot: Layout::new::<message::Word>(),
    array_len: Frames::array_len,
    // Nearly every message needs several slots, and a stopped sender must not hold up the rest.
    waves_hold_end: false,
};

/// A queue of [messages](crate::message) in memory that processes share. It is made, joined and
/// left as a [`Segment`](super::Segment) is. Its capacity is in bytes, as [`message::bounded`] counts
/// them, and is at most 4 GiB.
///
/// If a process is killed at any moment, each message is delivered whole or not at all, and no space
/// is lost. One that a dead consumer was reading goes to the next.
///
/// ```
/// use wavequeue::shm::{self, MessageSegment};
///
/// let name = format!("mail-{}", std::process::id());
/// MessageSegment::create(&name, 1 << 16)?.producer()?.push(b"hello")?;
///
/// // Later, in any process of the same user:
/// let rx = MessageSegment::open(&name)?.consumer()?;
/// shm::remove(&name)?;
/// assert_eq!(*rx.read()?, *b"hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct MessageSegment(pub(super) RingSegment);

impl MessageSegment {
    constructors!();

    /// As [`Segment::fail_when_deserted`](super::Segment::fail_when_deserted).
    #[must_use]
    pub fn fail_when_deserted(self) -> Self {
        Self(self.0.fail_when_deserted())
    }

    /// Makes handles taken from now on read and write messages where they lie. Otherwise each
    /// message and draft is a private copy.
    ///
    /// # Safety
    /// As for [`Segment::trust_peers`](super::Segment::trust_peers).
    #[must_use]
    pub unsafe fn trust_peers(mut self) -> Self {
        self.0.access = Access::Trusted;
        self
    }

    /// Joins the producers, as [`Segment::producer`](super::Segment::producer) does.
    pub fn producer(&self) -> Result<message::Producer, Error> {
        let ((ring, _), frames) = self.join(Side::Producer)?;
        // SAFETY: the frames are this ring's, and it keeps their memory.
        Ok(unsafe { message::Producer::new(ring, frames) })
    }

    /// Joins the consumers.
    pub fn consumer(&self) -> Result<message::Consumer, Error> {
        let ((_, ring), frames) = self.join(Side::Consumer)?;
        // SAFETY: as in `producer`.
        Ok(unsafe { message::Consumer::new(ring, frames) })
    }

    /// The number of bytes that the queue holds when it is full.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.0.capacity() * size_of::<message::Word>()
    }

    fn format(
        bytes: usize,
        memory: impl FnOnce(usize) -> Result<Region, Error>,
    ) -> Result<Self, Error> {
        RingSegment::create(SHAPE, Frames::capacity_for(bytes)?, memory).map(Self)
    }

    fn check(region: Region) -> Result<Self, Error> {
        RingSegment::open(SHAPE, region).map(Self)
    }

    fn join(&self, side: Side) -> Result<(queue::Ends<()>, Frames), Error> {
        // SAFETY: the handles are the ring alone. The array is as long as `SHAPE` says, and a file's
        // bytes are initialised.
        unsafe { Ok((self.0.join(side)?, Frames::new(self.0.array()?, self.0.capacity()))) }
    }
}

/// The segment's file. It is closed on exec, so give a child a duplicate.
impl AsFd for MessageSegment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.file()
    }
}

impl fmt::Debug for MessageSegment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageSegment").field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}
