//! The handles that kernels take by value, as `repr(C)` twins of the C++ header's. They need no
//! feature, and own nothing.
//!
//! Each is [`Pod`](bytemuck::Pod), so it goes through any way of launching a kernel. With cudarc
//! that is `builder.arg(handle.as_words())`. A handle records the size of its items, and a kernel
//! that expects another size is refused with `Status::wrong_item`.
//!
//! | handle | over the caller's memory | with an owner, in `cuda` |
//! |---|---|---|
//! | [`Queue`], [`TryQueue`], [`Pool`] | their `bytes` and `at` | the type of the same name |
//! | [`StreamProducer`] | [`ToHost`](crate::stream::ToHost) | `stream_to_host` |
//! | [`StreamConsumer`] | [`ToDevice`](crate::stream::ToDevice) | `stream_to_device` |
//! | [`Heap`] | its fields | `Heap` |
//!
//! To seed, fill, close or abort one from the host, pass its handle to `from_handle` of the type in `cuda`.
//!
//! Invariant: each handle has the header's size and field offsets, which `tests.rs` checks.

mod address;
mod handles;
mod laps;
pub(crate) mod pool;
pub(crate) mod queue;
#[cfg(all(test, unix, not(loom)))]
mod tests;

pub use address::LayoutError;
pub(crate) use address::check_block;
pub use handles::{Heap, Pool, Queue, StreamConsumer, StreamProducer, TryQueue};
#[cfg(all(feature = "cuda", not(all(loom, feature = "loom"))))]
pub(crate) use laps::COUNT;
pub(crate) use laps::{CLOSED, Laps};
