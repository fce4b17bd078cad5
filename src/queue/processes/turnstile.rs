//! Keeps a process's threads from all sleeping on one futex of a segment.
//!
//! A peer wakes everyone who watches a cursor, since it cannot tell which of them can go on. So the
//! threads that wait for the same thing line up here, and only the front watches.
//!
//! Invariant: whoever leaves a line wakes its new front.

use crate::Refusal;
use crate::lock::{Line, Ticket, Waiter};
use crate::queue::ring::Side;
use crate::sync::{AnyWaker, PerProcess, Wait};
use std::pin::Pin;

/// The lines of all the handles that were taken from one segment.
#[derive(Default)]
pub(crate) struct Turnstiles(PerProcess<Lines>);

#[derive(Default)]
struct Lines {
    sides: [Line<()>; 2],
    unhandled: Line<()>,
}

impl Turnstiles {
    /// Joins those who wait to push, or to pop.
    pub(super) fn enter<'w, 'a>(
        &'a self,
        side: Side,
        me: Pin<&'w Waiter<'a, ()>>,
    ) -> Place<'w, 'a> {
        let line = &self.0.get().sides[side as usize];
        line.lock().take_ticket(me);
        Place { line, me }
    }

    /// Joins those who wait for a position to be handled.
    pub(super) fn enter_unhandled<'w, 'a>(
        &'a self,
        position: Ticket,
        me: Pin<&'w Waiter<'a, ()>>,
    ) -> Place<'w, 'a> {
        let line = &self.0.get().unhandled;
        line.lock().join(me, position);
        Place { line, me }
    }
}

/// A place in a line, which is given up when this is dropped.
pub(super) struct Place<'w, 'a> {
    line: &'a Line<()>,
    me: Pin<&'w Waiter<'a, ()>>,
}

impl Place<'_, '_> {
    pub(super) fn wait_for_front(&self, wait: &mut Wait) -> Result<(), Refusal> {
        loop {
            let mut line = self.line.lock();
            line.rearm(&self.me, AnyWaker::this_thread());
            if line.is_front(&self.me) {
                return Ok(());
            }
            drop(line);
            wait.verdict()?;
            self.me.sleep(wait);
        }
    }
}

impl Drop for Place<'_, '_> {
    fn drop(&mut self) {
        let mut line = self.line.lock();
        let was_front = line.is_front(&self.me);
        line.leave(&self.me);
        if was_front {
            line.wake_front();
        }
    }
}
