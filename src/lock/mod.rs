//! What a lock is made of: a word that says who holds it, and a line of those who wait for it.

mod line;
mod mutex;
mod ticket;
mod word;

pub(crate) use line::{Line, LineGuard, Status, Ticket, Waiter};
pub use mutex::{TicketGuard, TicketLock};
pub(crate) use word::{Cursor, FlagError, Flags, Holder, Priority, Scope, State, Word};
