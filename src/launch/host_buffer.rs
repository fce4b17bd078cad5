//! The global memory of a kernel in software.
//!
//! Invariant: each cell is read and written whole, so waves that race on one get a stale value at
//! worst.

use super::{Access, BufferArg};
use bytemuck::Pod;
use crossbeam_utils::atomic::AtomicCell;
use std::fmt;
use std::sync::Arc;

pub(super) struct Cells<T>(pub(super) Box<[AtomicCell<T>]>);

/// An array that the host shares with kernels in software. Its clones are the same array.
#[derive(Clone)]
pub struct Buffer<T>(Arc<Cells<T>>);

impl<T: Pod> Buffer<T> {
    /// A buffer that holds a copy of `values`.
    #[must_use]
    pub fn from_slice(values: &[T]) -> Self {
        Self(Arc::new(Cells(values.iter().copied().map(AtomicCell::new).collect())))
    }

    /// Sets every cell to `value`.
    pub fn fill(&self, value: T) {
        self.0.0.iter().for_each(|cell| cell.store(value));
    }

    /// A copy of the cells.
    #[must_use]
    pub fn to_vec(&self) -> Vec<T> {
        self.0.0.iter().map(AtomicCell::load).collect()
    }
}

impl<T: Send + 'static> From<&Buffer<T>> for BufferArg {
    fn from(buffer: &Buffer<T>) -> Self {
        let cells = &*buffer.0.0;
        Self::on_host(cells.as_ptr().addr() as u64, size_of_val(cells), buffer.0.clone())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.0.0.len()).finish()
    }
}

/// A [`Buffer`] as a wave sees it. It allows only the access that its argument declares.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(super) cells: &'a [AtomicCell<T>],
    pub(super) index: usize,
    pub(super) access: Access,
}

impl<T: Pod> View<'_, T> {
    /// The value of the cell `at`.
    ///
    /// # Panics
    /// If there is no such cell, or the argument is write-only.
    #[must_use]
    pub fn get(&self, at: usize) -> T {
        assert!(self.access != Access::Write, "argument {} is write-only", self.index);
        self.cells[at].load()
    }

    /// Writes the cell `at`.
    ///
    /// # Panics
    /// If there is no such cell, or the argument is read-only.
    pub fn set(&self, at: usize, value: T) {
        assert!(self.access != Access::Read, "argument {} is read-only", self.index);
        self.cells[at].store(value);
    }

    /// The number of cells.
    #[must_use]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether there are no cells.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("len", &self.cells.len())
            .field("access", &self.access)
            .finish()
    }
}
