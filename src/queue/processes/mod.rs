//! Sharing a ring between processes. None of it makes a system call: `peers` names what it needs of
//! the kernel, so the same code runs on a real segment and in a model.

mod holder;
mod notifiers;
mod peers;
mod recovery;
mod turnstile;
mod wait;

pub(crate) use notifiers::Notifiers;
pub(crate) use peers::{Bitset, Peers};
pub(crate) use recovery::GRACE;
pub(crate) use turnstile::Turnstiles;
pub(crate) use wait::{Processes, Sharing};
