//! One observer of a queue, for a `Select`, a `Stream`, or a future on a segment.

use super::core::{Core, Waiting};
use super::end::Side;
use super::ring::Obstacle;
use super::{Consumer, Producer};
use crate::select::{AsConsumer, AsProducer};
use crate::sync::{self, Key, Source};
use std::task::Waker;

/// It is ready when a `try_` call for one item at its side would succeed, or be refused for good.
pub(super) struct Observer {
    core: Core,
    side: Side,
    key: Key,
}

impl Observer {
    pub(super) fn new(core: &Core, side: Side) -> Self {
        Self { core: core.clone(), side, key: Key::new() }
    }
}

impl Source for Observer {
    fn is_ready(&self, is_thorough: bool) -> bool {
        let Self { core, side, .. } = self;
        if is_thorough {
            core.ring.word(side.opposite()).settle(core.scope());
        }
        match core.ring.readiness(*side, core.scope()) {
            Ok(()) => true,
            Err(Obstacle::Short(_)) => is_thorough && core.is_abandoned(*side),
            Err(_) => false,
        }
    }

    fn observe(&self, waker: &Waker) -> bool {
        let Self { core, side, key } = self;
        match &core.waiting {
            Waiting::Threads(threads) => threads.observe(&core.ring, *side, *key, waker),
            Waiting::Processes(_, lookouts) => {
                lookouts.ends[*side as usize].observe(*key, (), waker)
            }
        }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        match &self.core.waiting {
            _ if sync::has_failed() => {}
            Waiting::Threads(threads) => threads.forget(self.side, self.key),
            Waiting::Processes(_, lookouts) => lookouts.ends[self.side as usize].forget(self.key),
        }
    }
}

impl<T> AsProducer for Producer<T> {
    fn source(&self) -> Box<dyn Source> {
        Box::new(Observer::new(&self.0.core, Side::Producer))
    }
}

impl<T> AsConsumer for Consumer<T> {
    fn source(&self) -> Box<dyn Source> {
        Box::new(Observer::new(&self.0.core, Side::Consumer))
    }
}
