//! Tuning: how long a call goes on as a newcomer before it lines up. None of it affects a result.

use super::core::{Core, Waiting};
use super::pace;
use super::ring::{Demand, Hold, Obstacle, Ring};
use crate::error::Refusal;
use crate::lock::{Flags, Scope, State};
use crate::sync::{BEFORE_TICKET, OVERDUE, TUNED, Wait};
use std::time::Duration;

impl Core {
    /// Tries again and again as a newcomer. `None` when it is time to line up.
    pub(super) fn spin_for_turn(
        &self,
        demand: Demand,
        mut obstacle: Obstacle,
        wait: &mut Wait,
    ) -> Result<Option<Hold>, Refusal> {
        let mut limit = match &self.waiting {
            Waiting::Threads(threads) if threads.is_strict(demand) => BEFORE_TICKET,
            Waiting::Threads(_) => Duration::MAX,
            Waiting::Processes(processes, _) if processes.holds_for(demand) => BEFORE_TICKET,
            Waiting::Processes(..) => OVERDUE,
        };
        let has_strict_waiter = || self.ring.word(demand.side).peek().has(Flags::PROMISED);
        if !TUNED || self.scope() == Scope::Threads && has_strict_waiter() {
            return Ok(None);
        }
        let mut first_seen: Option<State> = None;
        loop {
            let goes_on = match obstacle {
                Obstacle::Refused(refusal) => return Err(refusal),
                Obstacle::Short(theirs) => {
                    // The opposite end has moved and there is still too little: somebody passed.
                    if !first_seen.get_or_insert(theirs).is_unmoved_since(theirs) {
                        limit = limit.min(OVERDUE);
                    }
                    pace::fetch_awaited(&self.ring, &self.storage, demand.side);
                    wait.spin()
                }
                Obstacle::Held(own) => {
                    limit = limit.min(OVERDUE);
                    give_way(&self.ring, demand, own, wait)
                }
            };
            if !goes_on || wait.elapsed() >= limit {
                return Ok(None);
            }
            match self.attempt(demand) {
                Ok(hold) => return Ok(Some(hold)),
                Err(next) => obstacle = next,
            }
        }
    }
}

/// Backs off from an end that was `held`, and goes on doing so while its holder makes call after
/// call. Turns of many calls are much faster than passing the end's cache lines over for each. False when it
/// is time to sleep instead.
fn give_way(ring: &Ring, demand: Demand, held: State, wait: &mut Wait) -> bool {
    let (mut seen, mut calls) = (held.cursor(), 2);
    while wait.back_off() {
        let now = ring.word(demand.side).peek().cursor();
        if now.since(seen) < calls * demand.most as u64 || wait.has_backed_off() {
            return true;
        }
        (seen, calls) = (now, 2 * calls);
    }
    false
}
