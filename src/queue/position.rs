//! An item's place in the order of its queue.

/// An item's place in its queue: the first item ever pushed is at 1.
///
/// A push returns the position of the last item that it added, so waiting for that position waits
/// for them all. A push of nothing returns the default, 0, which is always handled.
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

    #[inline]
    pub(crate) fn after(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count as u64))
    }
}
