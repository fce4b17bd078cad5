//! The two locks that can guard an end of a ring.

pub(crate) mod barging;
mod mutex;
pub(crate) mod ticket;

pub use mutex::{TicketGuard, TicketLock};
