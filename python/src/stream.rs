//! The host's end of a stream from a GPU.

use crate::buffer::Buffer;
use crate::error::{slice, unless_early, value_error};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use wavequeue::device::StreamProducer;
use wavequeue::stream::Blocks;
use wavequeue::stream::untyped::{Consumer, Layout};

#[pyclass(frozen, module = "wavequeue._native")]
pub struct Stream {
    handle: StreamProducer,
    /// Locked only without the GIL.
    rx: Mutex<Consumer>,
}

impl Stream {
    fn rx(&self) -> MutexGuard<'_, Consumer> {
        self.rx.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Stream {
    #[staticmethod]
    fn sizes(item_size: NonZeroU16, capacity: usize) -> PyResult<(usize, usize)> {
        let layout = Layout::new(item_size, capacity).map_err(value_error)?;
        Ok((layout.pinned_bytes(), layout.device_bytes()))
    }

    /// The caller has checked the block at the address `device`, and keeps it.
    #[new]
    fn new(
        item_size: NonZeroU16,
        capacity: usize,
        pinned: &Bound<'_, PyAny>,
        device: u64,
    ) -> PyResult<Self> {
        let layout = Layout::new(item_size, capacity).map_err(value_error)?;
        let buffer = Buffer::to_write(pinned)?;
        let (pinned, needed) = (buffer.bytes(), layout.pinned_bytes());
        if pinned.len() < needed {
            let found = pinned.len();
            return Err(value_error(format_args!(
                "the pinned block has {found} bytes, and needs {needed}"
            )));
        }
        // With unified addressing, a kernel finds pinned memory where the host does.
        let pinned_on_device = pinned.first().expose_provenance() as u64;
        let blocks = Blocks { pinned: pinned.first(), pinned_on_device, device };
        // SAFETY: the block is long enough, and the buffer keeps it. The manual forbids other writes to it.
        let (handle, rx) = unsafe { layout.at(blocks, buffer) }.map_err(value_error)?;
        Ok(Self { handle, rx: Mutex::new(rx) })
    }

    fn handle(&self) -> Vec<u64> {
        self.handle.as_words().into()
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        seconds: f64,
        most: NonZeroUsize,
    ) -> PyResult<Option<Bound<'py, PyByteArray>>> {
        if let Some(slice) = slice(seconds)? {
            unless_early(py.detach(|| self.rx().wait(slice)))?;
            py.check_signals()?;
        }
        let items = unless_early(py.detach(|| self.rx().try_pop(most.get())))?;
        Ok(items.map(|items| PyByteArray::new(py, &items)))
    }

    fn abort(&self, py: Python<'_>) {
        py.detach(|| self.rx().abort());
    }
}
