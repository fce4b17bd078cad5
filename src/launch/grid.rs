//! The shape of a launch.
//!
//! Invariant: a grid has at least one thread, and every thread's global id fits in 32 bits along
//! each axis.

use crate::wave::{ShapeError, Width, check_threads};

/// Workgroups of threads in one to three dimensions, for a launch in software or on a GPU.
///
/// Along each axis, a thread's global id is `offset + workgroup id × workgroup size + local id`.
///
/// ```
/// use wavequeue::launch::Grid;
///
/// let grid = Grid::new([8, 4], [16, 16])?.with_offset([100, 0])?;
/// assert_eq!((grid.workgroups(), grid.threads()), ([8, 4, 1], [16, 16, 1]));
/// assert!(Grid::new([1], [1025]).is_err());
/// # Ok::<(), wavequeue::wave::ShapeError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Grid {
    workgroups: [u32; 3],
    threads: [u32; 3],
    offset: [u32; 3],
    width: Width,
}

impl Grid {
    /// A grid of `workgroups`, each of `threads`, with no offset and waves of 32.
    ///
    /// # Errors
    /// Unless a workgroup has 1 to 1,024 threads, there is a workgroup, and all ids fit in 32 bits.
    pub fn new<const N: usize>(
        workgroups: [u32; N],
        threads: [u32; N],
    ) -> Result<Self, ShapeError> {
        let (workgroups, threads) = (in_three(workgroups, 1), in_three(threads, 1));
        check_threads(threads.iter().fold(1, |all, &axis| all.saturating_mul(axis as usize)))?;
        Self { workgroups, threads, offset: [0; 3], width: Width::WAVE32 }.checked()
    }

    /// The same grid, with `offset` added to every global id.
    ///
    /// # Errors
    /// If an id would then not fit in 32 bits.
    pub fn with_offset<const N: usize>(self, offset: [u32; N]) -> Result<Self, ShapeError> {
        Self { offset: in_three(offset, 0), ..self }.checked()
    }

    /// The same grid, with waves of `width` in software. A GPU always uses its own width.
    pub fn with_width(self, width: Width) -> Self {
        Self { width, ..self }
    }

    /// The number of workgroups along each axis.
    #[must_use]
    pub fn workgroups(&self) -> [u32; 3] {
        self.workgroups
    }

    /// The number of threads in a workgroup along each axis.
    #[must_use]
    pub fn threads(&self) -> [u32; 3] {
        self.threads
    }

    /// The global id of the first thread.
    #[must_use]
    pub fn offset(&self) -> [u32; 3] {
        self.offset
    }

    /// The width of a wave in software.
    #[must_use]
    pub fn width(&self) -> Width {
        self.width
    }

    fn checked(self) -> Result<Self, ShapeError> {
        let fits = |axis: usize| {
            let threads = u64::from(self.workgroups[axis]) * u64::from(self.threads[axis]);
            threads > 0 && u64::from(self.offset[axis]) + threads <= 1 << 32
        };
        let countable = self.workgroups.iter().try_fold(1i64, |all, &n| all.checked_mul(n.into()));
        if (0..3).all(fits) && countable.is_some() { Ok(self) } else { Err(ShapeError::Grid) }
    }
}

fn in_three<const N: usize>(axes: [u32; N], rest: u32) -> [u32; 3] {
    const { assert!(N >= 1 && N <= 3, "a grid has one to three dimensions") };
    std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(rest))
}

/// The coordinates of the cell at `index` in a box of `size`, counted along x first.
#[inline]
pub(super) fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|axis| axis as u32)
}
