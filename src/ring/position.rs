//! An item's place in the order of its queue.

/// An item's place in its queue: the first item ever pushed is at 1.
///
/// A push returns the position of the last item that it added, so waiting for that position waits
/// for them all. A push of nothing returns the default, 0, which is always handled. A position
/// that no push has reached yet is not, and can be waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub(crate) u64);

impl Position {
    /// The position that another process or a kernel has passed on as a number.
    #[must_use]
    pub fn new(number: u64) -> Self {
        Self(number)
    }

    /// The position as a number, which is how the C++ header gives it.
    #[must_use]
    pub fn get(self) -> u64 {
        self.0
    }

    /// Like `<`, but right across the wrap.
    #[inline]
    pub(crate) fn precedes(self, other: Self) -> bool {
        other.0.wrapping_sub(self.0).cast_signed() > 0
    }

    #[inline]
    pub(crate) fn after(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count as u64))
    }
}
