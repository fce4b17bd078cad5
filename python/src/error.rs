//! Turns the crate's errors into Python's exceptions.

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyOSError, PyValueError};
use pyo3::prelude::*;
use std::time::Duration;
use wavequeue::{Refusal, shm};

create_exception!(
    wavequeue,
    Closed,
    PyException,
    "The queue is closed. A consumer gets this only after the last message."
);
create_exception!(
    wavequeue,
    Deserted,
    PyException,
    "The call would have to wait, and every process at the other end has gone."
);

pub fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

/// A slice of time to wait for, or `None` for a call that does not wait.
pub fn slice(seconds: f64) -> PyResult<Option<Duration>> {
    let slice = Duration::try_from_secs_f64(seconds).map_err(value_error)?;
    Ok(Some(slice).filter(|slice| !slice.is_zero()))
}

/// `None` if a longer wait could mend the refusal.
pub fn unless_early<T>(result: Result<T, Refusal>) -> PyResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Refusal::Full | Refusal::Empty | Refusal::Busy | Refusal::TimedOut) => Ok(None),
        Err(refusal @ Refusal::Closed) => Err(Closed::new_err(refusal.to_string())),
        Err(refusal @ Refusal::Deserted) => Err(Deserted::new_err(refusal.to_string())),
        Err(refusal) => Err(PyOSError::new_err(refusal.to_string())),
    }
}

/// Python picks the subclass of `OSError` by the error number.
pub fn segment_error(error: shm::Error) -> PyErr {
    use shm::Error::*;
    let number = match &error {
        BadName(_) | Capacity(_) => return value_error(error),
        Exists(_) => Some(libc::EEXIST),
        NotFound(_) => Some(libc::ENOENT),
        NoSpace(_) => Some(libc::ENOSPC),
        System { cause, .. } => cause.raw_os_error(),
        _ => None,
    };
    match number {
        Some(number) => PyOSError::new_err((number, error.to_string())),
        None => PyOSError::new_err(error.to_string()),
    }
}
