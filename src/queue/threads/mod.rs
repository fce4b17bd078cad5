//! Waiting between threads: at each end, a line of calls in the order of their tickets.
//!
//! Nobody sleeps holding an end. Whoever changes what a line waits for *advances*
//! it, and only a call that can go on is woken.
//!
//! While a *strict* call is in the line, the end is `PROMISED`: no newcomer passes, and whoever comes
//! by serves the line, moving the items of sleeping calls for them. On `ticketed` every call is
//! strict, which makes the end a ticket lock. On `bounded` only waves and overdue calls are.
//!
//! A future is woken and never served, so that dropping it loses nothing. Unless it is strict, it
//! leaves the line as it is woken, so that those behind it go on if it is not polled.

mod blocking;
mod call;
mod lines;
mod tasks;

pub(crate) use call::{Mover, Turn};
pub(crate) use lines::{Order, Threads};
pub(crate) use tasks::{Handling, Locking};
