//! The bytes of a Python object. PyO3's own buffer asks for a format, which NumPy lacks for dates.

use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr;

const ROW_MAJOR: c_char = b'C' as c_char;

/// Bytes that another thread or process could change, so that no reference may point to them.
#[derive(Clone, Copy)]
pub struct RawBytes(pub *mut [u8]);

// SAFETY: it is only an address and a length. Each use has its own proof.
unsafe impl Send for RawBytes {}
// SAFETY: as above.
unsafe impl Sync for RawBytes {}

impl RawBytes {
    pub fn new(first: *mut u8, len: usize) -> Self {
        Self(ptr::slice_from_raw_parts_mut(first, len))
    }

    pub fn first(self) -> *mut u8 {
        self.0.cast()
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// The first `len` bytes, or all if there are fewer, and then the rest.
    pub fn split_at(self, len: usize) -> (Self, Self) {
        let len = len.min(self.len());
        (Self::new(self.first(), len), Self::new(self.first().wrapping_add(len), self.len() - len))
    }

    /// # Safety
    /// These bytes can be read, and `to` has room for them elsewhere.
    pub unsafe fn copy_to(self, to: *mut u8) {
        // SAFETY: promised by the caller.
        unsafe { to.copy_from_nonoverlapping(self.first(), self.len()) }
    }

    /// # Safety
    /// These bytes can be read.
    pub unsafe fn to_vec(self) -> Vec<u8> {
        let mut copy = Vec::with_capacity(self.len());
        // SAFETY: promised by the caller, and the copy fills the vector's room.
        unsafe {
            self.copy_to(copy.as_mut_ptr());
            copy.set_len(self.len());
        }
        copy
    }
}

/// While it lives, the object keeps its bytes where they are. It is boxed because it may point into itself.
pub struct Buffer(Box<ffi::Py_buffer>);

// SAFETY: its fields do not change, and it is released with the GIL.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Its bytes need not be contiguous.
    pub fn to_read(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::get(object, ffi::PyBUF_INDIRECT)
    }

    /// Its bytes are contiguous.
    pub fn to_write(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::get(object, ffi::PyBUF_ANY_CONTIGUOUS | ffi::PyBUF_WRITABLE)
    }

    fn get(object: &Bound<'_, PyAny>, flags: c_int) -> PyResult<Self> {
        let mut view = Box::new(MaybeUninit::uninit());
        // SAFETY: we have the GIL, and a call that succeeds has filled the view.
        unsafe {
            match ffi::PyObject_GetBuffer(object.as_ptr(), view.as_mut_ptr(), flags) {
                0 => Ok(Self(view.assume_init())),
                _ => Err(PyErr::fetch(object.py())),
            }
        }
    }

    /// The object's bytes, if they are contiguous.
    pub fn bytes(&self) -> RawBytes {
        RawBytes::new(self.0.buf.cast(), self.0.len.cast_unsigned())
    }

    pub fn is_row_major(&self) -> bool {
        // SAFETY: the view is filled.
        unsafe { ffi::PyBuffer_IsContiguous(&*self.0, ROW_MAJOR) != 0 }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: we have the GIL, and the view is not used again.
        Python::try_attach(|_| unsafe { ffi::PyBuffer_Release(&mut *self.0) });
    }
}
