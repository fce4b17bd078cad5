//! A bounded queue in which one atomic reservation serves a whole wavefront.
//!
//! A wave is up to 64 lanes that run together. Its active lanes ballot, the lowest is elected, it
//! takes the ticket for all of them, and it broadcasts the result. This crate runs that between
//! threads, between processes and on GPUs, and checks the code that ships under loom.
//!
//! ```
//! use wavequeue::Mask;
//!
//! let (tx, rx) = wavequeue::bounded(256);
//! std::thread::spawn(move || {
//!     let lanes: Vec<u32> = (0..64).collect();
//!     let even = Mask::ballot(&lanes, |value| value % 2 == 0);
//!     tx.push_wave(even, &lanes)
//! });
//! assert_eq!(rx.iter().count(), 32);
//! ```
//!
//! # Where to start
//!
//! | to | use |
//! |---|---|
//! | move items between threads | [`bounded`], with its [`Producer`] and [`Consumer`] |
//! | do so first come, first served | [`ticketed`] |
//! | handle commands in a proxy thread | [`Consumer::read`] and [`Producer::quiet`] |
//! | move items between processes | `shm::Segment`, with the feature `shm` |
//! | send bytes of any length | [`message`], and `shm::MessageSegment` |
//! | move items to, from or within a GPU | the `cuda` module, with the feature `cuda`, and [`device_header`] |
//! | do so in memory and launches of your own | [`stream`] and [`device`] |
//! | await a queue | [`Producer::push_async`] and [`Consumer::pop_async`] |
//! | wait for several queues at once | [`Select`] |
//! | lend buffers to waves | [`Pool`] |
//! | allocate blocks, a wave at a time | [`Heap`] |
//! | run a kernel in software | [`launch`], or [`wave`] for a thread for each lane |
//!
//! # Conventions
//!
//! A call that can wait has four forms: `pop` waits, `try_pop` does not, `pop_timeout` waits for a
//! time, and `pop_async` is a future. Each is refused with a [`Refusal`], and a refused value goes back
//! to its caller in a [`PushError`]. Threads spin briefly and then sleep, which [`Consumer::set_spin`]
//! changes.
//!
//! The queue is not lock-free: a thread that is descheduled in the middle of a call holds up its own
//! end of the queue. Even a `try_` call waits for it, and sleeps so that it can finish.
//!
//! # Checking your own code
//!
//! With the feature `loom` and `RUSTFLAGS="--cfg loom"`, the queues, the pool, the heap and the lock
//! are built on loom's atomics, and work inside your own `loom::model`. So do anonymous segments, in
//! which a model can stage a death.

#[cfg(all(feature = "cuda", not(all(loom, feature = "loom")), not(wavequeue_shuttle)))]
pub mod cuda;
#[cfg(not(wavequeue_shuttle))]
pub mod device;
mod error;
mod header;
mod heap;
pub mod launch;
mod lock;
mod memory;
pub mod message;
#[cfg(all(loom, feature = "loom"))]
#[doc(hidden)]
pub mod model;
mod peers;
mod pool;
mod queue;
mod ring;
mod select;
#[cfg(all(feature = "shm", target_os = "linux"))]
#[cfg(not(any(all(loom, feature = "loom"), wavequeue_shuttle)))]
pub mod shm;
#[cfg(all(loom, feature = "loom"))]
#[path = "shm/model.rs"]
pub mod shm;
#[cfg(not(wavequeue_shuttle))]
pub mod stream;
mod sync;
mod wait;
pub mod wave;

#[cfg(all(feature = "shm", not(target_os = "linux")))]
compile_error!("wavequeue's feature `shm` needs Linux, for its futexes and its locks on files");

pub use error::{CapacityError, PushError, PushSliceError, Refusal};
pub use header::device_header;
pub use heap::{Block, Heap, HeapError, RegionError};
pub use lock::{TicketGuard, TicketLock};
pub use pool::{LaneLease, Lease, Pool};
pub use queue::{Batch, BatchIter, Consumer, Draft, IntoIter, Iter, Producer, Stats, TryIter};
pub use queue::{bounded, ticketed, try_bounded, try_ticketed};
pub use ring::Position;
pub use select::Select;
pub use wait::{AsConsumer, AsProducer};
pub use wave::Mask;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
