//! The statuses and their texts. A number, once released, keeps its meaning.

use Status::*;
use std::ffi::{CStr, c_char, c_int};

/// How a call ended. One that fails has changed nothing, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "these are the C names")]
pub enum Status {
    WAVEQUEUE_OK = 0,
    /// With WAVEQUEUE_NO_WAIT: there is too little room.
    WAVEQUEUE_FULL = 1,
    /// With WAVEQUEUE_NO_WAIT: there are too few items, or no message.
    WAVEQUEUE_EMPTY = 2,
    /// With WAVEQUEUE_NO_WAIT: a waiting wave, a handler, a writer or a stopped process holds this end.
    WAVEQUEUE_BUSY = 3,
    WAVEQUEUE_TIMED_OUT = 4,
    /// A consumer gets this only after the last item or message.
    WAVEQUEUE_CLOSED = 5,
    /// With WAVEQUEUE_FAIL_WHEN_DESERTED: nobody is left at the other end.
    WAVEQUEUE_DESERTED = 6,
    /// The message or the wave could never fit in the queue.
    WAVEQUEUE_TOO_LARGE = 7,
    /// The next message is longer than the caller's buffer, and stays in the queue.
    WAVEQUEUE_BUFFER_TOO_SMALL = 8,
    WAVEQUEUE_NULL_POINTER = 9,
    /// A size, an alignment, a capacity or a count is out of range.
    WAVEQUEUE_BAD_SIZE = 10,
    /// A name, a mode, a flag or a timeout is not valid.
    WAVEQUEUE_BAD_ARGUMENT = 11,
    WAVEQUEUE_EXISTS = 12,
    WAVEQUEUE_NOT_FOUND = 13,
    WAVEQUEUE_NO_SPACE = 14,
    /// The segment is not what the call takes: it has another kind, item layout or format version.
    WAVEQUEUE_MISMATCH = 15,
    /// The segment's creator has not finished, or has died.
    WAVEQUEUE_UNFINISHED = 16,
    /// Another process has written values into the segment that cannot be right.
    WAVEQUEUE_DAMAGED = 17,
    /// As many producers and consumers are attached as can be.
    WAVEQUEUE_NO_SEAT = 18,
    /// The system refused a call. wavequeue_last_error() says which, and why.
    WAVEQUEUE_SYSTEM = 19,
    /// A bug in the library.
    WAVEQUEUE_INTERNAL = 20,
    /// The caller's own handler or writer has refused.
    WAVEQUEUE_REFUSED = 21,
}

const TEXTS: [(Status, &CStr); WAVEQUEUE_REFUSED as usize + 1] = [
    (WAVEQUEUE_OK, c"success"),
    (WAVEQUEUE_FULL, c"the queue is full"),
    (WAVEQUEUE_EMPTY, c"the queue is empty"),
    (WAVEQUEUE_BUSY, c"another caller holds this end of the queue"),
    (WAVEQUEUE_TIMED_OUT, c"the call timed out"),
    (WAVEQUEUE_CLOSED, c"the queue is closed"),
    (WAVEQUEUE_DESERTED, c"nobody is left at the other end of the queue"),
    (WAVEQUEUE_TOO_LARGE, c"the request is too large for the queue"),
    (WAVEQUEUE_BUFFER_TOO_SMALL, c"the buffer is too small for the message"),
    (WAVEQUEUE_NULL_POINTER, c"a pointer is null"),
    (WAVEQUEUE_BAD_SIZE, c"a size is out of range"),
    (WAVEQUEUE_BAD_ARGUMENT, c"an argument is not valid"),
    (WAVEQUEUE_EXISTS, c"a segment has that name already"),
    (WAVEQUEUE_NOT_FOUND, c"no segment has that name"),
    (WAVEQUEUE_NO_SPACE, c"there is too little shared memory"),
    (WAVEQUEUE_MISMATCH, c"the segment is not what the call takes"),
    (WAVEQUEUE_UNFINISHED, c"the segment is not initialised"),
    (WAVEQUEUE_DAMAGED, c"the segment is damaged"),
    (WAVEQUEUE_NO_SEAT, c"every seat of the segment is taken"),
    (WAVEQUEUE_SYSTEM, c"the system refused a call"),
    (WAVEQUEUE_INTERNAL, c"an internal error in wavequeue"),
    (WAVEQUEUE_REFUSED, c"the handler or the writer refused"),
];

/// A short text for any status, which lasts for ever.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_status_text(status: c_int) -> *const c_char {
    let entry = TEXTS.iter().find(|entry| entry.0 as c_int == status);
    entry.map_or(c"not a wavequeue status", |entry| entry.1).as_ptr()
}
