//! Reads a message as a NumPy array. The message is a `.npy` file of version 1.0, as `numpy.save` writes it.
//!
//! This reads the order and the shape. `_arrays.py` reads the dtype, and writes headers.

use crate::buffer::{Buffer, RawBytes};
use crate::error::value_error;
use crate::receive::{Blank, Form, Outline};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The length of the header's text follows it, in two bytes.
const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
const TEXT_START: usize = MAGIC.len() + 2;
/// Every release of NumPy allows this many dimensions.
const DIMENSIONS: usize = 32;

struct Header<'a> {
    descr: &'a str,
    is_fortran_order: bool,
    shape: Vec<usize>,
}

impl<'a> Header<'a> {
    fn parse(header: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(header.strip_prefix(MAGIC)?.get(2..)?).ok()?;
        let (rest, shape) = text.strip_prefix("{'descr': ")?.rsplit_once('(')?;
        let (descr, order) = rest.strip_suffix(", 'shape': ")?.rsplit_once(' ')?;
        let lens =
            shape.split_once(')')?.0.split_terminator(',').map(|len| len.trim().parse().ok());
        Some(Self {
            descr: descr.strip_suffix(", 'fortran_order':")?,
            is_fortran_order: match order {
                "True" => true,
                "False" => false,
                _ => return None,
            },
            shape: lens.collect::<Option<_>>()?,
        })
    }

    fn body_len(&self, item_size: usize) -> Option<usize> {
        self.shape.iter().try_fold(item_size, |product, &len| product.checked_mul(len))
    }
}

/// How to make the array for one outline.
pub struct Plan {
    outline: Outline,
    descr: String,
    dtype: Py<PyAny>,
    item_size: usize,
    /// The arguments of `numpy.ndarray`.
    arguments: Py<PyTuple>,
}

impl Plan {
    /// With the dtype of `last` it runs no Python code, so no signal can be raised here.
    fn new(py: Python<'_>, outline: &Outline, last: Option<&Self>) -> PyResult<Self> {
        static DECODE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let header =
            Header::parse(&outline.header).ok_or_else(|| not_an_array("it has no .npy header"))?;
        let Header { descr, is_fortran_order, shape } = &header;
        let dtype = match last.filter(|last| last.descr == *descr) {
            Some(last) => last.dtype.bind(py).clone(),
            None => DECODE.import(py, "wavequeue._arrays", "decode_dtype")?.call1((descr,))?,
        };
        let (item_size, len) =
            (dtype.getattr(intern!(py, "itemsize"))?.extract()?, outline.body_len);
        if header.body_len(item_size) != Some(len) {
            let misfit =
                format!("its {len} bytes do not fit the dtype {descr} and the shape {shape:?}");
            return Err(not_an_array(&misfit));
        }
        let shape = PyTuple::new(py, shape)?;
        let arguments = match is_fortran_order {
            true => (shape, &dtype, py.None(), 0, py.None(), "F").into_pyobject(py),
            false => (shape, &dtype).into_pyobject(py),
        }?;
        Ok(Self {
            outline: outline.clone(),
            descr: (*descr).into(),
            dtype: dtype.unbind(),
            item_size,
            arguments: arguments.unbind(),
        })
    }

    /// Whether `outline` is that of a sound array with the same dtype.
    fn has_dtype_of(&self, outline: &Outline) -> bool {
        Header::parse(&outline.header).is_some_and(|header| {
            header.descr == self.descr
                && header.shape.len() <= DIMENSIONS
                && header.body_len(self.item_size) == Some(outline.body_len)
        })
    }
}

/// The plan of a consumer's last array. It is locked only by a thread that has the GIL and keeps it, so
/// never during a fork.
#[derive(Default)]
pub struct LastPlan(Mutex<Option<Arc<Plan>>>);

impl LastPlan {
    fn lock(&self) -> MutexGuard<'_, Option<Arc<Plan>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// NumPy's `ndarray`, for one call.
pub struct Array<'a> {
    last: &'a LastPlan,
    plan: Option<Arc<Plan>>,
}

impl<'a> Array<'a> {
    pub fn new(last: &'a LastPlan) -> Self {
        Self { last, plan: last.lock().clone() }
    }
}

impl Form for Array<'_> {
    unsafe fn header_len(message: RawBytes) -> usize {
        let mut start = [0; TEXT_START];
        // SAFETY: promised by the caller, and no more is copied than fits.
        unsafe { message.split_at(TEXT_START).0.copy_to(start.as_mut_ptr()) };
        let [.., low, high] = start;
        TEXT_START + usize::from(u16::from_le_bytes([low, high]))
    }

    fn accepts(&self, outline: &Outline) -> bool {
        // NumPy may refuse the shape of an empty array, whose other lengths could be anything.
        outline.body_len > 0
            && self
                .plan
                .as_ref()
                .is_some_and(|plan| plan.outline == *outline || plan.has_dtype_of(outline))
    }

    fn allocate<'py>(&mut self, py: Python<'py>, outline: &Outline) -> PyResult<Blank<'py>> {
        static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (plan, is_new) = match self.plan.take() {
            Some(plan) if plan.outline == *outline => (plan, false),
            last => (Arc::new(Plan::new(py, outline, last.as_deref())?), true),
        };
        let object = NDARRAY.import(py, "numpy", "ndarray")?.call1(plan.arguments.bind(py))?;
        let bytes = Buffer::to_write(&object)?.bytes();
        if bytes.len() != outline.body_len {
            return Err(not_an_array("its dtype has no size"));
        }
        if is_new {
            let _dropped_after_unlocking = self.last.lock().replace(Arc::clone(&plan));
        }
        self.plan = Some(plan);
        Ok(Blank { object, bytes })
    }
}

fn not_an_array(cause: &str) -> PyErr {
    value_error(format_args!("the next message is not an array: {cause}. It stays for receive()"))
}
