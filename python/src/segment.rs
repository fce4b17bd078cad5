//! Making, opening and removing segments.

use crate::consumer::Consumer;
use crate::error::segment_error;
use crate::producer::Producer;
use pyo3::prelude::*;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use wavequeue::shm::{self, MessageSegment, bindings};

#[pyclass(frozen, module = "wavequeue._native")]
pub struct Segment(MessageSegment);

impl Segment {
    fn get(
        py: Python<'_>,
        get: impl FnOnce() -> Result<MessageSegment, shm::Error> + Send,
    ) -> PyResult<Self> {
        py.detach(get).map(Self).map_err(segment_error)
    }
}

#[pymethods]
impl Segment {
    #[staticmethod]
    fn create(py: Python<'_>, name: &str, nbytes: usize) -> PyResult<Self> {
        Self::get(py, || MessageSegment::create(name, nbytes))
    }

    #[staticmethod]
    fn open(py: Python<'_>, name: &str) -> PyResult<Self> {
        Self::get(py, || MessageSegment::open(name))
    }

    #[staticmethod]
    fn open_or_create(py: Python<'_>, name: &str, nbytes: usize) -> PyResult<Self> {
        Self::get(py, || MessageSegment::open_or_create(name, nbytes))
    }

    #[staticmethod]
    fn anonymous(py: Python<'_>, nbytes: usize) -> PyResult<Self> {
        Self::get(py, || MessageSegment::anonymous(nbytes))
    }

    #[staticmethod]
    fn from_fd(py: Python<'_>, number: RawFd) -> PyResult<Self> {
        // SAFETY: the only caller has just received the descriptor, and gives it up.
        Self::get(py, || MessageSegment::from_fd(unsafe { OwnedFd::from_raw_fd(number) }))
    }

    fn fileno(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }

    fn producer(&self) -> PyResult<Producer> {
        self.0.producer().map(Producer::new).map_err(segment_error)
    }

    fn consumer(&self) -> PyResult<Consumer> {
        self.0.consumer().map(Consumer::new).map_err(segment_error)
    }

    fn producer_placeholder(&self) -> PyResult<Placeholder> {
        bindings::Placeholder::for_producer(&self.0).map(Placeholder).map_err(segment_error)
    }

    fn consumer_placeholder(&self) -> PyResult<Placeholder> {
        bindings::Placeholder::for_consumer(&self.0).map(Placeholder).map_err(segment_error)
    }
}

#[pyclass(frozen, module = "wavequeue._native")]
pub struct Placeholder(bindings::Placeholder);

#[pymethods]
impl Placeholder {
    #[staticmethod]
    fn from_fd(number: RawFd) -> PyResult<Self> {
        // SAFETY: the only caller has just received the descriptor, and gives it up.
        let file = unsafe { OwnedFd::from_raw_fd(number) };
        bindings::Placeholder::from_fd(file).map(Self).map_err(segment_error)
    }

    fn fileno(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }
}

/// Removes a segment's name. Processes that have the segment open go on using it.
#[pyfunction]
pub fn remove(name: &str) -> PyResult<()> {
    shm::remove(name).map_err(segment_error)
}
