//! A ticket lock whose waiters sleep, and may give up.
//!
//! Invariant: the word is `PROMISED` while anyone has a ticket, so only the lowest ticket can lock.

use super::line::{Line, LineGuard, Waiter};
use super::word::{Flags, Holder, Priority, State, Word};
use crate::sync::{self, AnyWaker, History, Wait, WaitLimit};
use std::pin::pin;

/// The cursor of this lock never moves.
const HELD: State = State::held_by(Holder::THREAD);

#[derive(Default)]
pub(super) struct RawTicketLock {
    word: Word,
    line: Line<()>,
    history: History,
}

impl RawTicketLock {
    /// False if `limit` ran out.
    #[inline]
    pub(super) fn lock(&self, limit: WaitLimit) -> bool {
        self.attempt(Priority::Newcomer) || limit != WaitLimit::Try && self.lock_slowly(limit)
    }

    #[inline]
    fn attempt(&self, priority: Priority) -> bool {
        self.word.lock(HELD, priority, Holder::THREAD).is_some()
    }

    #[cold]
    fn lock_slowly(&self, limit: WaitLimit) -> bool {
        let mut wait = Wait::new(limit, self.history.spin());
        while wait.elapsed() < sync::BEFORE_TICKET && wait.back_off() {
            if self.attempt(Priority::Newcomer) {
                return true;
            }
        }
        let waiter = pin!(Waiter::new((), AnyWaker::this_thread()));
        let (me, mut line) = (&*waiter, self.line.lock());
        line.take_ticket(waiter.as_ref());
        line.make_strict(me);
        self.promise(&mut line);
        let is_locked = loop {
            let is_locked = line.is_front(me) && self.attempt(Priority::Next);
            if is_locked || wait.verdict().is_err() {
                break is_locked;
            }
            drop(line);
            me.sleep(&mut wait);
            line = self.line.lock();
            line.rearm(me, AnyWaker::this_thread());
        };
        // One that gives up at the front has just seen the lock held, so an unlock is still to come.
        line.leave(me);
        self.promise(&mut line);
        wait.record_in(&self.history);
        is_locked
    }

    fn promise(&self, line: &mut LineGuard<'_, ()>) {
        assert!(line.promise(&self.word).is_ok(), "this lock has no brief holders");
    }

    /// Serves the next ticket. The caller holds the lock.
    #[inline]
    pub(super) fn unlock(&self) {
        let old = self.word.release(HELD, 0, Flags::NONE);
        if old.has(Flags::PROMISED) && !sync::has_failed() {
            self.line.lock().wake_front();
        }
    }
}
