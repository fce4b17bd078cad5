//! Why a segment could not be made, opened or joined.

use crate::CapacityError;
use std::io;

/// Why a segment could not be made, opened or joined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name cannot be a file's in `/dev/shm`.
    #[error("{0:?} is not a segment name: use one file name of up to 254 bytes")]
    BadName(String),
    /// The name is taken.
    #[error("a segment named {0:?} exists already")]
    Exists(String),
    /// The name is not in use.
    #[error("no segment is named {0:?}")]
    NotFound(String),
    /// There is not that much shared memory left.
    #[error("no space for {0} bytes of shared memory")]
    NoSpace(usize),
    /// No segment can have that capacity.
    #[error(transparent)]
    Capacity(#[from] CapacityError),
    /// The item type needs more alignment than a mapping has.
    #[error("items aligned to {0} bytes cannot be shared: the limit is 4096")]
    OverAligned(usize),
    /// The caller's memory does not start on a multiple of this many bytes.
    #[error("the memory must be aligned to {0} bytes")]
    Misaligned(usize),
    /// The memory ends before the segment does.
    #[error("the segment is too short: {found} bytes, where {needed} are needed")]
    TooShort {
        /// The length of the memory.
        found: usize,
        /// The least that would do.
        needed: usize,
    },
    /// There is no magic number yet. The creator is slow, or has died.
    #[error("the segment is not initialised: its creator has not finished, or has died")]
    Unfinished,
    /// The memory holds something else.
    #[error("not a wavequeue segment: the magic number is wrong")]
    Foreign,
    /// The segment has a format that this release does not know.
    #[error("the segment has format version {0}, which this release cannot read")]
    Version(u32),
    /// The segment is not the kind that was asked for: a queue, a message queue or a stream.
    #[error("the segment is of the wrong kind: it does not hold a {0}")]
    Kind(&'static str),
    /// The segment was made for items of another size.
    #[error("the segment's item size is {found} bytes, not {expected}")]
    ItemSize {
        /// What the header says.
        found: u64,
        /// The size of the caller's type.
        expected: usize,
    },
    /// The segment was made for items of another alignment.
    #[error("the segment's item alignment is {found} bytes, not {expected}")]
    ItemAlignment {
        /// What the header says.
        found: u64,
        /// The alignment of the caller's type.
        expected: usize,
    },
    /// The segment holds values that cannot be right.
    #[error("the segment is damaged: {0}")]
    Damaged(&'static str),
    /// As many producers and consumers are attached as can be, or the program has closed the
    /// descriptor through which a seat is taken.
    #[error(
        "every seat of the segment is taken, or this process has closed the segment's descriptor"
    )]
    NoSeat,
    /// A seat is taken by opening the segment's file again, through `/proc`.
    #[error("/proc is not mounted, or is that of a pid namespace which cannot see this process")]
    NoProc,
    /// A stream has one producer and one consumer in its life.
    #[error("this end of the stream has been taken")]
    Taken,
    /// The system refused a call.
    #[error("cannot {action}: {cause}")]
    System {
        /// What was being done.
        action: &'static str,
        /// The system's answer.
        cause: io::Error,
    },
}

/// The result has the nearest [`io::ErrorKind`], and keeps the error as its inner one.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        use io::ErrorKind::*;
        let kind = match &error {
            Error::BadName(_)
            | Error::Capacity(_)
            | Error::OverAligned(_)
            | Error::Misaligned(_) => InvalidInput,
            Error::Exists(_) => AlreadyExists,
            Error::NotFound(_) => NotFound,
            Error::NoSpace(_) => StorageFull,
            Error::TooShort { .. }
            | Error::Unfinished
            | Error::Foreign
            | Error::Version(_)
            | Error::Kind(_)
            | Error::ItemSize { .. }
            | Error::ItemAlignment { .. }
            | Error::Damaged(_) => InvalidData,
            Error::NoSeat | Error::Taken => ResourceBusy,
            Error::NoProc => Unsupported,
            Error::System { cause, .. } => cause.kind(),
        };
        Self::new(kind, error)
    }
}

/// Wraps the failure of a system call, for `map_err`.
pub(super) fn failed_to<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::System { action, cause: cause.into() }
}
