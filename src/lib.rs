//! A bounded queue in which one atomic reservation serves a whole wavefront.

#[cfg(all(feature = "cuda", not(all(loom, feature = "loom")), not(wavequeue_shuttle)))]
pub mod cuda;
mod error;
mod header;
mod heap;
pub mod launch;
mod lock;
mod memory;
#[cfg(all(loom, feature = "loom"))]
#[doc(hidden)]
pub mod model;
mod pool;
mod queue;
#[cfg(all(feature = "shm", not(all(loom, feature = "loom")), not(wavequeue_shuttle)))]
pub mod shm;
#[cfg(any(feature = "cuda", feature = "shm", all(loom, feature = "loom")))]
pub mod stream;
mod sync;
pub mod wave;

pub use error::{CapacityError, PushError, PushSliceError, Refusal};
pub use header::device_header;
pub use heap::{Block, Heap, HeapError, RegionError};
pub use lock::{TicketGuard, TicketLock};
pub use pool::{LaneLease, Lease, Pool};
pub use queue::{Batch, Consumer, IntoIter, Iter, Position, Producer, Stats, TryIter};
pub use queue::{bounded, ticketed, try_bounded, try_ticketed};
pub use wave::Mask;
