//! Tuning: how long a call goes on as a newcomer before it takes a ticket. None of it affects a result.

use super::core::Core;
use super::gate::Order;
use super::thread::WaitOptions;
use crate::ring::{Claim, Demand, Flags, Hold, Obstacle, Position, Ring, State, pace};
use crate::sync::{BEFORE_TICKET, OVERDUE, TUNED, Wait, WaitLimit};
use std::time::Duration;

impl Core {
    /// A newcomer's attempt, which first keeps clear of the other callers' cache lines. Also returns
    /// how long it has spun for that.
    #[inline(always)]
    pub(super) fn attempt_calmly(
        &self,
        demand: Demand,
        claim: Claim,
        options: WaitOptions,
    ) -> (Result<Hold, Obstacle>, Duration) {
        let mut spun = Duration::ZERO;
        if TUNED
            && options.limit != WaitLimit::Try
            && options.spin != Some(Duration::ZERO)
            && self.gate(demand.side).is_open()
        {
            let own = self.ring.word(demand.side).peek();
            if own.holder().is_some() {
                return (Err(Obstacle::Held(own)), spun);
            }
            spun = pace::slip(&self.ring, demand);
        }
        (self.attempt(demand, claim), spun)
    }

    /// Tries again and again after a `first` obstacle, for which the call has already spun a while.
    /// `None` when it is time to line up.
    #[inline(always)]
    pub(super) fn spin_for_turn(
        &self,
        demand: Demand,
        claim: Claim,
        first: (Obstacle, Duration),
        spin: Option<Duration>,
        wait: &mut Wait,
    ) -> Option<Hold> {
        let (mut obstacle, spun) = first;
        let mut limit = match self.seat() {
            _ if !TUNED => return None,
            None if self.gate(demand.side).order == Order::Ticketed => {
                spin.map_or(BEFORE_TICKET, |spin| spin.min(BEFORE_TICKET)).saturating_sub(spun)
            }
            seat if demand.is_wave() && seat.is_none_or(|seat| seat.waves_hold_end) => {
                BEFORE_TICKET
            }
            None => Duration::MAX,
            Some(_) => OVERDUE,
        };
        let mut first_seen: Option<State> = None;
        loop {
            let goes_on = match obstacle {
                Obstacle::Short(theirs) => {
                    // The opposite end has moved and there is still too little: somebody passed.
                    if !first_seen.get_or_insert(theirs).is_unmoved_since(theirs) {
                        limit = limit.min(OVERDUE);
                    }
                    pace::fetch_awaited(&self.ring, &self.storage, demand.side);
                    wait.elapsed() < limit && wait.spin()
                }
                Obstacle::Held(own) if !own.has(Flags::CLAIMED) || wait.verdict().is_ok() => {
                    give_way(&self.ring, demand, own, limit.min(OVERDUE), wait)
                }
                _ => false,
            };
            if !goes_on {
                return None;
            }
            match self.attempt(demand, claim) {
                Ok(hold) => return Some(hold),
                Err(next) => obstacle = next,
            }
        }
    }

    /// False when it is time to line up.
    pub(super) fn spin_until_handled(&self, position: Position, wait: &mut Wait) -> bool {
        let limit = self.seat().map_or(Duration::MAX, |_| OVERDUE);
        while wait.elapsed() < limit && wait.spin() {
            match self.ring.check_handled(position) {
                Err(Obstacle::Short(_)) => {}
                settled => return settled.is_ok(),
            }
        }
        false
    }
}

/// Backs off from an end that was `held`, and goes on doing so while its holder makes call after call.
/// Turns of many calls are much faster than passing the end's cache lines over for each. False when the
/// call should line up instead, at `limit` at the latest.
fn give_way(ring: &Ring, demand: Demand, held: State, limit: Duration, wait: &mut Wait) -> bool {
    let (mut seen, mut calls) = (held.cursor(), 2);
    while wait.elapsed() + wait.next_backoff().unwrap_or_default() < limit && wait.back_off() {
        let now = ring.word(demand.side).peek().cursor();
        if now.since(seen) < calls * demand.most.max(1) as u64 || wait.next_backoff().is_none() {
            return true;
        }
        (seen, calls) = (now, 2 * calls);
    }
    false
}
