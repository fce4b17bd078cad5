//! The methods that both handles have.

macro_rules! common_methods {
    () => {
        /// Sets how long this handle's calls spin before they sleep. Its later clones do the same.
        ///
        /// [`Duration::MAX`] spins for ever, which suits a proxy thread on a core of its own, and
        /// [`Duration::ZERO`] sleeps at once. By default a call spins for 10 µs, or for less while
        /// recent calls at its end have had to sleep anyway.
        pub fn set_spin(&mut self, spin: Duration) {
            self.0.spin = Some(spin);
        }

        /// Closes the queue for good, and wakes all who wait on it. Later pushes are refused.
        /// Consumers still get every item that was accepted.
        pub fn close(&self) {
            self.0.core.close(None);
        }

        /// Whether the queue is closed. It may still hold items.
        #[must_use]
        pub fn is_closed(&self) -> bool {
            self.0.is_closed()
        }

        /// The number of items in the queue. While others use it, this may count some that were
        /// popped during the call.
        #[must_use]
        pub fn len(&self) -> usize {
            self.0.core.ring.len()
        }

        /// Whether [`len`](Self::len) is zero.
        #[must_use]
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// Whether [`len`](Self::len) is the capacity.
        #[must_use]
        pub fn is_full(&self) -> bool {
            self.len() == self.capacity()
        }

        /// The number of items that the queue holds when it is full.
        #[must_use]
        pub fn capacity(&self) -> usize {
            self.0.core.ring.capacity()
        }

        /// The queue's depth, and how often its ends had to wait.
        #[must_use]
        pub fn stats(&self) -> super::Stats {
            super::Stats::of(&self.0.core.ring)
        }
    };
}
pub(super) use common_methods;
