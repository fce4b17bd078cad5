//! The sizes that waves and workgroups can have.

use super::Mask;

/// The most threads in a workgroup.
pub const MAX_THREADS: usize = 1024;

/// The number of lanes in a full wave: 1 to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Width(u8);

impl Width {
    /// NVIDIA's warps, and AMD's RDNA wavefronts.
    pub const WAVE32: Self = Self(32);
    /// AMD's CDNA wavefronts.
    pub const WAVE64: Self = Self(64);

    /// A width of `lanes`.
    ///
    /// # Errors
    /// Unless `lanes` is from 1 to 64.
    pub fn new(lanes: usize) -> Result<Self, ShapeError> {
        if (1..=Mask::LANES).contains(&lanes) {
            Ok(Self(lanes as u8))
        } else {
            Err(ShapeError::Width(lanes))
        }
    }

    /// The number of lanes.
    #[must_use]
    pub const fn get(self) -> usize {
        self.0 as usize
    }

    /// The lanes of each wave in a workgroup of `threads`. The last wave may be partial.
    pub(crate) fn waves(self, threads: usize) -> impl Iterator<Item = Mask> {
        (0..threads)
            .step_by(self.get())
            .map(move |first| Mask::first((threads - first).min(self.get())))
    }
}

/// A wave, workgroup or grid that cannot exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// A wave's width.
    #[error("a wave has 1 to 64 lanes, not {0}")]
    Width(usize),
    /// A workgroup's size.
    #[error("a workgroup has 1 to 1,024 threads, not {0}")]
    Threads(usize),
    /// A grid's size, with its offset.
    #[error("a grid has at least one workgroup, and its threads' coordinates fit in 32 bits")]
    Grid,
}

pub(crate) fn check_threads(threads: usize) -> Result<(), ShapeError> {
    if (1..=MAX_THREADS).contains(&threads) { Ok(()) } else { Err(ShapeError::Threads(threads)) }
}
