//! Queues between processes, on Linux.
//!
//! A [`Segment`] is a queue in shared memory. Its handles are the ordinary
//! [`Producer`](crate::Producer) and [`Consumer`](crate::Consumer), and any of their processes may
//! be killed at any moment: nobody sees a partial item, every push that returned is delivered, and
//! the others go on. A [`MessageSegment`] does the same for messages of any length.
//! [`docs/processes.md`](../../../../docs/processes.md) has the details and the byte layout.
//!
//! ```
//! use wavequeue::shm::{self, Segment};
//!
//! let name = format!("jobs-{}", std::process::id());
//! Segment::<u64>::create(&name, 1024)?.producer()?.push_slice(&[1, 2, 3])?;
//!
//! // Later, in any process of the same user:
//! let rx = Segment::<u64>::open(&name)?.consumer()?;
//! shm::remove(&name)?;
//! assert_eq!(rx.try_iter().collect::<Vec<_>>(), [1, 2, 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub mod bindings;
mod constructors;
mod descriptor;
mod error;
mod fork;
mod format;
mod futex;
mod message;
mod pages;
mod readiness;
mod region;
mod ring;
mod seat;
mod segment;
mod stream;
#[doc(hidden)]
pub mod untyped;

pub use error::Error;
pub use message::MessageSegment;
pub use region::remove;
pub use segment::Segment;
#[cfg(feature = "cuda")]
pub(crate) use stream::ProducerSeat;
pub use stream::StreamSegment;
