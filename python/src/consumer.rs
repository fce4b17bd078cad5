//! The end that messages come out at.

use crate::array::{Array, LastPlan};
use crate::error::{segment_error, slice, unless_early};
use crate::receive::{Bytes, receive};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::os::fd::RawFd;
use wavequeue::message;
use wavequeue::shm::bindings::Readiness;

#[pyclass(frozen, module = "wavequeue._native")]
pub struct Consumer {
    readiness: Readiness,
    rx: message::Consumer,
    last_plan: LastPlan,
}

impl Consumer {
    pub fn new(rx: message::Consumer) -> Self {
        Self { readiness: Readiness::default(), rx, last_plan: LastPlan::default() }
    }
}

#[pymethods]
impl Consumer {
    fn receive<'py>(&self, py: Python<'py>, seconds: f64) -> PyResult<Option<Bound<'py, PyAny>>> {
        receive(py, &self.rx, slice(seconds)?, Bytes)
    }

    fn receive_array<'py>(
        &self,
        py: Python<'py>,
        seconds: f64,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        receive(py, &self.rx, slice(seconds)?, Array::new(&self.last_plan))
    }

    /// The handler's result is in a tuple, to tell a `None` of its own from ours.
    fn handle<'py>(
        &self,
        seconds: f64,
        handler: &Bound<'py, PyAny>,
    ) -> PyResult<Option<(Bound<'py, PyAny>,)>> {
        let (py, slice) = (handler.py(), slice(seconds)?);
        let read = || slice.map_or_else(|| self.rx.try_read(), |slice| self.rx.read_timeout(slice));
        let Some(message) = unless_early(py.detach(read))? else { return Ok(None) };
        let result = py.check_signals().and_then(|()| handler.call1((PyBytes::new(py, &message),)));
        if result.is_err() {
            message.keep();
        }
        Ok(Some((result?,)))
    }

    /// For a caller that has just been refused.
    fn descriptor(&self) -> PyResult<RawFd> {
        self.readiness.descriptor(&self.rx).map_err(segment_error)
    }

    /// Whether no message can come, unless a new producer does.
    fn is_deserted(&self) -> bool {
        self.rx.is_deserted() && self.rx.is_empty()
    }

    fn close(&self) {
        self.rx.close();
    }

    fn len(&self) -> usize {
        self.rx.len()
    }
}
