//! Sharing a ring between processes. None of it makes a system call: `kernel` names what it needs of
//! the system, so the same code runs on a real segment and in a model.

mod holder;
mod kernel;
mod recovery;
mod seat;
mod sleeper;

#[allow(unused_imports, reason = "for segments, which need a feature and Linux")]
pub(crate) use kernel::{Bitset, Peers};
pub(crate) use recovery::GRACE;
pub(crate) use seat::{EndWatch, Seat, Sharing};
pub(crate) use sleeper::Contender;
