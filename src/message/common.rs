//! The methods that both ends of a message queue have. Each is the ring's.

macro_rules! common_methods {
    () => {
        /// As [`crate::Producer::set_spin`].
        pub fn set_spin(&mut self, spin: Duration) {
            self.ring.set_spin(spin);
        }

        /// Closes the queue for good, and wakes all who wait on it. Later pushes are refused.
        /// Consumers still get every message that was accepted.
        pub fn close(&self) {
            self.ring.close();
        }

        /// Whether the queue is closed. It may still hold messages.
        #[must_use]
        pub fn is_closed(&self) -> bool {
            self.ring.is_closed()
        }

        /// Whether the other end's handles are all gone. Between processes: whether there have been
        /// some, and there are none now.
        #[must_use]
        pub fn is_deserted(&self) -> bool {
            self.ring.is_deserted()
        }

        /// The number of bytes of the [capacity](Self::capacity) that messages take up.
        #[must_use]
        pub fn len(&self) -> usize {
            self.ring.len() * super::frames::WORD
        }

        /// Whether the queue holds no message.
        #[must_use]
        pub fn is_empty(&self) -> bool {
            self.ring.is_empty()
        }

        /// Whether the queue has no room even for an empty message.
        #[must_use]
        pub fn is_full(&self) -> bool {
            self.ring.is_full()
        }

        /// The queue's [`len`](Self::len), and how often its ends had to wait.
        #[must_use]
        pub fn stats(&self) -> crate::Stats {
            let stats = self.ring.stats();
            crate::Stats { len: stats.len * super::frames::WORD, ..stats }
        }

        /// The number of bytes that the queue holds when it is full.
        #[must_use]
        pub fn capacity(&self) -> usize {
            2 * self.max_len()
        }

        /// The length of the longest message, which is half the capacity.
        #[must_use]
        pub fn max_len(&self) -> usize {
            self.frames.max_len()
        }
    };
}
pub(super) use common_methods;
