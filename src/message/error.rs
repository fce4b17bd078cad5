//! Why a message was not sent.

use crate::error::Refusal;

/// Why a message was not sent. Nothing of it went in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The queue refused it, as it would an item.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// It could never fit.
    #[error("{len} bytes are too many to send at once: this queue takes {max} at most")]
    TooLarge {
        /// The message's length, or all the room that a wave would take.
        len: usize,
        /// The longest message, or for a wave the queue's capacity.
        max: usize,
    },
}

impl Error {
    /// The cause, without the sizes.
    #[must_use]
    pub fn refusal(&self) -> Refusal {
        match *self {
            Self::Refused(refusal) => refusal,
            Self::TooLarge { .. } => Refusal::TooLarge,
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        error.refusal()
    }
}
