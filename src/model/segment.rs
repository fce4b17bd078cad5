//! A segment whose seats and deaths are in the model's hands, for the models of recovery itself.

use super::kernel::{Kernel, Options};
use crate::queue::{Consumer, Producer};
use crate::ring::Holder;
use crate::ring::{Demand, Side};
use crate::sync::WaitLimit;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// A queue of `u64` that modelled processes share.
#[derive(Clone)]
pub struct Segment(Arc<Kernel<u64>>);

impl Segment {
    pub fn new(capacity: usize) -> Self {
        Self(Kernel::new(capacity, ()).expect("a small queue"))
    }

    /// The handles of the process in `seat`.
    pub fn attach(&self, seat: u16) -> (Producer<u64>, Consumer<u64>) {
        self.0.attach(Holder(seat), Options::QUEUE, false)
    }

    /// The first half of a push: locks the end and writes the item. The process must die next.
    pub fn begin_push(producer: &Producer<u64>, item: u64) {
        let reservation =
            producer.0.reserve(Demand::exactly(Side::Producer, 1), WaitLimit::Forever);
        let reservation = ManuallyDrop::new(reservation.expect("the queue is open"));
        // SAFETY: the slot is reserved.
        unsafe { producer.0.slots.put(reservation.run().slot, item) };
    }

    /// Reports the process in `seat` dead. It must do nothing afterwards.
    pub fn kill(&self, seat: u16) {
        self.0.kill(Holder(seat));
    }
}

impl std::fmt::Debug for Segment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Segment").finish_non_exhaustive()
    }
}
