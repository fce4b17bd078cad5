//! What the C and Python packages need from this module. None of it is part of the crate's API.

pub use super::fork::notice_fork;
pub use super::readiness::{Readiness, Selectable};
pub use super::region::open_or_create;

use super::descriptor::{Descriptor, InChild};
use super::error::{Error, failed_to};
use crate::ring::Side;
use crate::{Select, message};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// A descriptor that keeps one end of a segment from counting as deserted. Unlike a seat it is inherited
/// and can be sent, so it stands in for a process that has yet to start. It lasts until every copy is closed.
#[derive(Debug)]
pub struct Placeholder(Descriptor);

impl Placeholder {
    pub fn for_producer(segment: &super::MessageSegment) -> Result<Self, Error> {
        segment.0.placeholder(Side::Producer).map(Self)
    }

    pub fn for_consumer(segment: &super::MessageSegment) -> Result<Self, Error> {
        segment.0.placeholder(Side::Consumer).map(Self)
    }

    /// Takes over one that another process has sent.
    pub fn from_fd(file: OwnedFd) -> Result<Self, Error> {
        let file = Descriptor::open(InChild::Keep, || io::Result::Ok(file));
        file.map(Self).map_err(failed_to("keep the descriptor"))
    }
}

impl AsFd for Placeholder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.unchecked()
    }
}

impl Selectable for message::Producer {
    fn add_to(&self, select: &mut Select) {
        select.producer(self);
    }
}

impl Selectable for message::Consumer {
    fn add_to(&self, select: &mut Select) {
        select.consumer(self);
    }
}
