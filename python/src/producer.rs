//! The end that messages go in at.

use crate::buffer::Buffer;
use crate::error::{segment_error, slice, unless_early, value_error};
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use std::os::fd::RawFd;
use wavequeue::message;
use wavequeue::shm::bindings::Readiness;

#[pyclass(frozen, module = "wavequeue._native")]
pub struct Producer {
    readiness: Readiness,
    tx: message::Producer,
}

impl Producer {
    pub fn new(tx: message::Producer) -> Self {
        Self { readiness: Readiness::default(), tx }
    }
}

#[pymethods]
impl Producer {
    /// Sends an array's `header`, which is empty for plain bytes, and `body` as one message.
    fn send(&self, seconds: f64, header: &[u8], body: &Bound<'_, PyAny>) -> PyResult<Option<bool>> {
        let (mut buffer, slice) = (Buffer::to_read(body)?, slice(seconds)?);
        if !buffer.is_row_major() {
            buffer = Buffer::to_read(&PyMemoryView::from(body)?.call_method0("tobytes")?)?;
        }
        // SAFETY: the buffer is contiguous, and keeps its bytes until it is dropped.
        match body.py().detach(|| unsafe { self.tx.push_joined(header, buffer.bytes().0, slice) }) {
            Err(message::Error::TooLarge { len, max }) => {
                let what = match header.len() {
                    0 => format!("a message of {len} bytes"),
                    header => {
                        format!("an array of {} bytes, with its header of {header},", len - header)
                    }
                };
                let limit = format!("this segment takes {max} at most, which is half its capacity");
                Err(value_error(format_args!("{what} is too large: {limit}")))
            }
            sent => unless_early(sent.map(|_| true).map_err(|error| error.refusal())),
        }
    }

    fn quiet(&self, py: Python<'_>, seconds: f64) -> PyResult<Option<bool>> {
        let slice = slice(seconds)?.unwrap_or_default();
        unless_early(py.detach(|| self.tx.quiet_timeout(slice)).map(|()| true))
    }

    /// For a caller that has just been refused.
    fn descriptor(&self) -> PyResult<RawFd> {
        self.readiness.descriptor(&self.tx).map_err(segment_error)
    }

    fn is_deserted(&self) -> bool {
        self.tx.is_deserted()
    }

    fn close(&self) {
        self.tx.close();
    }

    fn len(&self) -> usize {
        self.tx.len()
    }
}
