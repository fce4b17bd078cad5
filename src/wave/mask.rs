//! A set of lanes, and the arithmetic of ranks and leaders on it.

use super::vector;
use crate::Refusal;
use std::fmt;
use std::ops::{BitAnd, BitOr, Not};

/// The active lanes of a wave: bit `i` stands for lane `i`.
///
/// ```
/// use wavequeue::Mask;
///
/// let mask = Mask::ballot(&[5, 8, 3, 6], |value| value % 2 == 0);
/// assert_eq!(mask, Mask::from_bits(0b1010));
/// assert_eq!((mask.leader(), mask.rank(3)), (Some(1), 1));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Mask(u64);

impl Mask {
    /// The most lanes in a wave.
    pub const LANES: usize = 64;
    /// No lane.
    pub const NONE: Self = Self(0);
    /// All 64 lanes.
    pub const ALL: Self = Self(u64::MAX);

    /// The lanes whose bits are set.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The lanes below `count`.
    #[inline]
    pub const fn first(count: usize) -> Self {
        if count >= Self::LANES { Self::ALL } else { Self((1 << count) - 1) }
    }

    /// The lanes whose value gets a yes from `vote`, gathered with vector instructions.
    ///
    /// # Panics
    /// If there are more than 64 values.
    #[inline]
    #[track_caller]
    pub fn ballot<T>(values: &[T], vote: impl FnMut(&T) -> bool) -> Self {
        assert!(values.len() <= Self::LANES, "a wave has at most 64 lanes, not {}", values.len());
        Self(vector::ballot(values, vote))
    }

    /// One bit for each lane.
    #[inline]
    #[must_use]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// The number of active lanes.
    #[inline]
    #[must_use]
    pub const fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether no lane is active.
    #[inline]
    #[must_use]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `lane` is active.
    #[inline]
    #[must_use]
    pub const fn contains(self, lane: usize) -> bool {
        lane < Self::LANES && self.0 >> lane & 1 != 0
    }

    /// The lowest active lane.
    #[inline]
    #[must_use]
    pub const fn leader(self) -> Option<usize> {
        if self.is_empty() { None } else { Some(self.0.trailing_zeros() as usize) }
    }

    /// The number of active lanes below `lane`.
    #[inline]
    #[must_use]
    pub const fn rank(self, lane: usize) -> usize {
        Self(self.0 & Self::first(lane).0).count()
    }

    /// The active lanes, lowest first.
    #[inline]
    pub fn lanes(mut self) -> impl Iterator<Item = usize> + Clone {
        std::iter::from_fn(move || {
            let lane = self.leader()?;
            self.0 &= self.0 - 1;
            Some(lane)
        })
    }

    /// Copies `values[lane]` to `out[rank]` for each active lane, with vector instructions for
    /// values of 4 or 8 bytes. Returns the part of `out` that it filled.
    ///
    /// # Panics
    /// If `values` does not reach every active lane, or `out` is too short.
    #[track_caller]
    pub fn compact<'a, T: Copy>(self, values: &[T], out: &'a mut [T]) -> &'a mut [T] {
        if let Err(refusal) = self.check_within(values.len()) {
            panic!("{refusal}");
        }
        let out = &mut out[..self.count()];
        // SAFETY: both lengths were just checked.
        unsafe { self.compact_to(values, out.as_mut_ptr()) };
        out
    }

    /// # Safety
    /// `values` reaches every active lane, and `out` has room for `self.count()` values.
    #[inline(always)]
    pub(crate) unsafe fn compact_to<T: Copy>(self, values: &[T], out: *mut T) {
        // SAFETY: promised by the caller.
        unsafe {
            if self.is_prefix() {
                std::ptr::copy_nonoverlapping(values.as_ptr(), out, self.count());
            } else {
                vector::compact(self.0, values, out);
            }
        }
    }

    pub(crate) const fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    /// Whether every active lane's rank is its id.
    #[inline]
    pub(crate) const fn is_prefix(self) -> bool {
        self.0 & self.0.wrapping_add(1) == 0
    }

    /// The lowest `count` active lanes.
    #[inline]
    pub(crate) fn lowest(self, count: usize) -> Self {
        if count >= self.count() {
            self
        } else {
            self.lanes().nth(count).map_or(self, |lane| self & Self::first(lane))
        }
    }

    /// Checks that a slice of `len` values reaches every active lane.
    #[inline]
    pub(crate) fn check_within(self, len: usize) -> Result<(), Refusal> {
        match self.0.checked_ilog2() {
            Some(lane) if lane as usize >= len => {
                Err(Refusal::MissingLane { lane: lane as u8, len: len as u8 })
            }
            _ => Ok(()),
        }
    }

    /// Checks that `capacity` places are enough for the active lanes.
    #[inline]
    pub(crate) fn check_fits(self, capacity: usize) -> Result<(), Refusal> {
        if self.count() > capacity {
            Err(Refusal::TooWide { lanes: self.count() as u8, capacity: capacity as u8 })
        } else {
            Ok(())
        }
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.lanes()).finish()
    }
}
