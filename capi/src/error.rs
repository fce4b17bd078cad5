//! Turns an error or a panic into a status, and keeps its description for the thread.

use crate::cancellation::Uncancellable;
use crate::status::Status::{self, *};
use std::cell::Cell;
use std::ffi::c_char;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use wavequeue::{Refusal, message, shm};

/// Room for a description with the longest name in it.
const TEXT: usize = 512;

thread_local! {
    /// It has no destructor, so calls work while a thread or the process exits.
    static LAST_ERROR: Cell<[u8; TEXT]> = const { Cell::new([0; TEXT]) };
}

/// A failure whose description has been stored.
pub struct Failure(Status);

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub fn fail(status: Status, description: impl Display) -> Failure {
    let mut text = [0; TEXT];
    // What does not fit is cut off.
    _ = write!(&mut text[..TEXT - 1], "{description}");
    LAST_ERROR.set(text);
    Failure(status)
}

/// Runs the body of an exported function.
pub fn guard(body: impl FnOnce() -> Result) -> Status {
    let _uncancellable = Uncancellable::new();
    shm::bindings::notice_fork();
    // After a panic the queue has whole items, and its ends are unlocked.
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let owned = || panic.downcast_ref().map(String::as_str);
        let cause = panic.downcast_ref().copied().or_else(owned).unwrap_or("no message");
        Err(fail(WAVEQUEUE_INTERNAL, format_args!("wavequeue panicked: {cause}")))
    });
    result.map_or_else(|Failure(status)| status, |()| WAVEQUEUE_OK)
}

/// Describes the last call that failed on this thread, with the names and sizes involved. The text is
/// good until the thread's next failure or its exit. It is empty if no call has failed.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_last_error() -> *const c_char {
    LAST_ERROR.with(|text| text.as_ptr().cast())
}

fn status_of(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Full => WAVEQUEUE_FULL,
        Refusal::Empty => WAVEQUEUE_EMPTY,
        Refusal::Busy => WAVEQUEUE_BUSY,
        Refusal::TimedOut => WAVEQUEUE_TIMED_OUT,
        Refusal::Closed => WAVEQUEUE_CLOSED,
        Refusal::Deserted => WAVEQUEUE_DESERTED,
        Refusal::Damaged => WAVEQUEUE_DAMAGED,
        Refusal::NoSeat => WAVEQUEUE_NO_SEAT,
        Refusal::TooWide { .. } | Refusal::TooLarge => WAVEQUEUE_TOO_LARGE,
        Refusal::MissingLane { .. } => WAVEQUEUE_BAD_SIZE,
        _ => WAVEQUEUE_INTERNAL,
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        fail(status_of(refusal), refusal)
    }
}

impl From<message::Error> for Failure {
    fn from(error: message::Error) -> Self {
        fail(status_of(error.refusal()), error)
    }
}

impl From<shm::Error> for Failure {
    fn from(error: shm::Error) -> Self {
        use shm::Error::*;
        let status = match error {
            BadName(_) => WAVEQUEUE_BAD_ARGUMENT,
            Exists(_) => WAVEQUEUE_EXISTS,
            NotFound(_) => WAVEQUEUE_NOT_FOUND,
            NoSpace(_) => WAVEQUEUE_NO_SPACE,
            Capacity(_) | OverAligned(_) => WAVEQUEUE_BAD_SIZE,
            Unfinished => WAVEQUEUE_UNFINISHED,
            Foreign | Version(_) | Kind(_) | ItemSize { .. } | ItemAlignment { .. } => {
                WAVEQUEUE_MISMATCH
            }
            TooShort { .. } | Damaged(_) => WAVEQUEUE_DAMAGED,
            NoSeat => WAVEQUEUE_NO_SEAT,
            _ => WAVEQUEUE_SYSTEM,
        };
        fail(status, error)
    }
}
