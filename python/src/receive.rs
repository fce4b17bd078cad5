//! Copies a message into a new Python object.
//!
//! Making the object needs the GIL, which we must not wait for while we hold the consumers' end. So a long
//! message takes two visits: one to see its size, and one to copy it. A short one is copied out at the first.
//!
//! Invariant: a message is popped only once it is known to make an object, and never by a visit that has
//! waited. So a signal that came during the wait is raised while the message is still in the queue.

use crate::buffer::RawBytes;
use crate::error::unless_early;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ptr;
use std::time::Duration;
use wavequeue::message;

/// Up to this many bytes, a second copy costs less than a second visit.
const SHORT: usize = 8192;

/// A type of object that a message can become.
pub trait Form: Sync {
    /// How many bytes at the start of `message` describe the rest.
    ///
    /// # Safety
    /// The message can be read.
    unsafe fn header_len(message: RawBytes) -> usize;

    /// Whether it is certain that [`allocate`](Self::allocate) will accept `outline`.
    fn accepts(&self, outline: &Outline) -> bool;

    /// A new object for a message with this outline.
    fn allocate<'py>(&mut self, py: Python<'py>, outline: &Outline) -> PyResult<Blank<'py>>;
}

/// All that decides which object a message needs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Outline {
    pub header: Vec<u8>,
    pub body_len: usize,
}

/// An object that nobody else has seen, and its bytes, which are as many as its outline's body.
pub struct Blank<'py> {
    pub object: Bound<'py, PyAny>,
    pub bytes: RawBytes,
}

/// What a visit did with the message's body.
enum Body {
    Left,
    InBlank,
    Copied(Vec<u8>),
}

pub fn receive<'py, F: Form>(
    py: Python<'py>,
    rx: &message::Consumer,
    mut slice: Option<Duration>,
    mut form: F,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let mut prepared: Option<(Outline, Blank<'py>)> = None;
    let mut wait = slice.take_if(|_| rx.is_empty());
    loop {
        let room = prepared.as_ref().map(|(outline, blank)| (outline, blank.bytes));
        let (mut outline, mut body) = (Outline::default(), Body::Left);
        let visit = py.detach(|| {
            rx.pop_with(wait, |message| {
                let message = RawBytes(message.cast_mut());
                // SAFETY: the message can be read during this call, and a blank with its outline has room.
                unsafe {
                    let (header, rest) = message.split_at(F::header_len(message));
                    outline = Outline { header: header.to_vec(), body_len: rest.len() };
                    body = match room {
                        _ if wait.is_some() => Body::Left,
                        Some((expected, bytes)) if *expected == outline => {
                            rest.copy_to(bytes.first());
                            Body::InBlank
                        }
                        // After losing one message to another consumer, it does not risk losing again.
                        _ if (rest.len() <= SHORT || room.is_some()) && form.accepts(&outline) => {
                            Body::Copied(rest.to_vec())
                        }
                        _ => Body::Left,
                    };
                }
                !matches!(body, Body::Left)
            })
        });
        match (unless_early(visit)?, body) {
            (None, _) if slice.is_some() => wait = slice.take(),
            (None, _) => return Ok(None),
            (_, Body::Left) => {
                let blank = form.allocate(py, &outline)?;
                (prepared, wait) = (Some((outline, blank)), None);
                py.check_signals()?;
            }
            (_, Body::InBlank) => return Ok(prepared.map(|(_, blank)| blank.object)),
            (_, Body::Copied(mut body)) => {
                let Blank { object, bytes } = form.allocate(py, &outline)?;
                // SAFETY: the blank has room for the body.
                unsafe { RawBytes(body.as_mut_slice()).copy_to(bytes.first()) };
                return Ok(Some(object));
            }
        }
    }
}

/// Python's `bytes`.
pub struct Bytes;

impl Form for Bytes {
    unsafe fn header_len(_: RawBytes) -> usize {
        0
    }

    fn accepts(&self, _: &Outline) -> bool {
        true
    }

    fn allocate<'py>(&mut self, py: Python<'py>, outline: &Outline) -> PyResult<Blank<'py>> {
        let len = outline.body_len;
        // SAFETY: we have the GIL. Without a source, the call makes an object for its caller to fill.
        unsafe {
            let object = ffi::PyBytes_FromStringAndSize(ptr::null(), len.cast_signed());
            let object = Bound::from_owned_ptr_or_err(py, object)?;
            Ok(Blank {
                bytes: RawBytes::new(ffi::PyBytes_AsString(object.as_ptr()).cast(), len),
                object,
            })
        }
    }
}
