//! Keeps a process's threads from all sleeping on one futex of a segment.
//!
//! A peer wakes everyone who watches a cursor, since it cannot tell which of them can go on. So the
//! threads that wait for the same thing line up here, and only the front watches.
//!
//! Invariant: whoever leaves a line wakes its new front.

use super::end::Side;
use crate::Refusal;
use crate::lock::{Line, Ticket, Waiter};
use crate::sync::{Sleeper, Wait};
use std::pin::Pin;
use std::process;

/// The lines of all the handles that were taken from one segment.
pub(crate) struct Turnstiles {
    sides: [Line<()>; 2],
    unhandled: Line<()>,
    /// A child made by `fork` has a copy of the lines but not their threads, so it goes round them.
    process: u32,
}

impl Default for Turnstiles {
    fn default() -> Self {
        Self { sides: Default::default(), unhandled: Line::default(), process: process::id() }
    }
}

impl Turnstiles {
    /// Joins those who wait to push, or to pop.
    pub(super) fn enter<'w, 'a>(
        &'a self,
        side: Side,
        me: Pin<&'w Waiter<'a, ()>>,
    ) -> Place<'w, 'a> {
        let line = self.usable(&self.sides[side as usize]);
        Place { line: line.inspect(|line| line.lock().take_ticket(me)), me }
    }

    /// Joins those who wait for a position to be handled.
    pub(super) fn enter_unhandled<'w, 'a>(
        &'a self,
        position: Ticket,
        me: Pin<&'w Waiter<'a, ()>>,
    ) -> Place<'w, 'a> {
        let line = self.usable(&self.unhandled);
        Place { line: line.inspect(|line| line.lock().join(me, position)), me }
    }

    fn usable<'a>(&self, line: &'a Line<()>) -> Option<&'a Line<()>> {
        (self.process == process::id()).then_some(line)
    }
}

/// A place in a line, which is given up when this is dropped.
pub(super) struct Place<'w, 'a> {
    line: Option<&'a Line<()>>,
    me: Pin<&'w Waiter<'a, ()>>,
}

impl Place<'_, '_> {
    pub(super) fn wait_for_front(&self, wait: &mut Wait) -> Result<(), Refusal> {
        while let Some(mut line) = self.line.map(Line::lock) {
            line.rearm(&self.me, Sleeper::this_thread());
            if line.is_front(&self.me) {
                break;
            }
            drop(line);
            wait.verdict()?;
            self.me.sleep(wait);
        }
        Ok(())
    }
}

impl Drop for Place<'_, '_> {
    fn drop(&mut self) {
        if let Some(mut line) = self.line.map(Line::lock) {
            let was_front = line.is_front(&self.me);
            line.leave(&self.me);
            if was_front {
                line.wake_front();
            }
        }
    }
}
