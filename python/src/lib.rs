//! The native part of the Python package. `lib/wavequeue` wraps it, and `_native.pyi` there has its types.
//!
//! A call here waits for one short slice of time, and returns `None` if that was not enough. The loop
//! around it is in Python, where signal handlers run.
//!
//! Invariant: no thread waits for an end of a queue while it has the GIL. Except in `handle`, none waits
//! for the GIL while it holds an end, so a busy interpreter holds up no other process.

mod array;
mod buffer;
mod consumer;
mod error;
mod producer;
mod receive;
mod segment;
mod stream;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        consumer::Consumer,
        error::{Closed, Deserted},
        producer::Producer,
        segment::{Placeholder, Segment, remove},
        stream::Stream,
    };
}
