//! A wave's part of its workgroup's shared memory: where lanes meet, and the broadcast cell.
//!
//! Lanes are threads and keep no lockstep. Disjoint groups of them may meet at once, in different
//! branches, and take turns at the one cell.
//!
//! Invariant: the cell is written only when every lane has read what was last put there for it.

use super::Mask;
use crate::Refusal;
use crate::sync::Monitor;

/// What a meeting is for. Lanes that disagree on it, or on the mask, have diverged by mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Ballot,
    Broadcast,
    /// These carry the address of the queue or the pool.
    Push(usize),
    Pop(usize),
    Take(usize),
}

/// What a leader broadcasts.
pub(crate) type Message = Result<[u64; 2], Refusal>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Meeting {
    pub(super) mask: Mask,
    pub(super) topic: Topic,
}

/// Why a meeting cannot take place.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mishap {
    #[error("lane {0} has left the wave")]
    Left(usize),
    #[error("lane {0} came with another mask, or for another call")]
    Disagrees(usize),
}

struct State {
    /// The meeting that each lane is waiting at, and its vote.
    arrivals: Box<[Option<(Meeting, bool)>]>,
    cell: Message,
    /// The lanes that have yet to read the cell.
    unread: Mask,
    /// The lanes that were dropped, or panicked in a meeting.
    left: Mask,
}

pub(super) struct Cell(Monitor<State>);

impl Cell {
    pub(super) fn new(lanes: usize) -> Self {
        let arrivals = vec![None; lanes].into();
        Self(Monitor::new(State {
            arrivals,
            cell: Ok([0; 2]),
            unread: Mask::NONE,
            left: Mask::NONE,
        }))
    }

    /// For the leader: waits for all `followers`, and returns those that voted yes.
    pub(super) fn gather(&self, meeting: Meeting, followers: Mask) -> Result<Mask, Mishap> {
        self.0.until(|state, _| {
            if let Some(lane) = (followers & state.left).leader() {
                return Some(Err(Mishap::Left(lane)));
            }
            let (mut ayes, mut complete) = (Mask::NONE, true);
            for lane in followers.lanes() {
                match state.arrivals[lane] {
                    Some((theirs, true)) if theirs == meeting => ayes = ayes | Mask::only(lane),
                    Some((theirs, false)) if theirs == meeting => {}
                    Some((theirs, _)) if theirs.mask.leader() == meeting.mask.leader() => {
                        return Some(Err(Mishap::Disagrees(lane)));
                    }
                    // It is still on its way, perhaps through another leader's meeting.
                    _ => complete = false,
                }
            }
            complete.then_some(Ok(ayes))
        })
    }

    /// For the leader: puts `message` in the cell, and lets `followers` go.
    pub(super) fn post(&self, followers: Mask, message: Message) {
        self.0.until(|state, notify| {
            // The barrier after the previous broadcast.
            if !state.unread.is_empty() {
                return None;
            }
            followers.lanes().for_each(|lane| state.arrivals[lane] = None);
            (state.cell, state.unread, *notify) = (message, followers, true);
            Some(())
        });
    }

    /// For a follower: arrives with `vote`, and waits for the leader's message.
    pub(super) fn attend(
        &self,
        lane: usize,
        leader: usize,
        meeting: Meeting,
        vote: bool,
    ) -> Result<Message, Mishap> {
        let mut arrival = Some((meeting, vote));
        self.0.until(|state, notify| {
            if arrival.is_some() {
                state.arrivals[lane] = arrival.take();
                // Only the last to arrive has news for the leader.
                *notify = meeting.mask.lanes().skip(1).all(|other| state.arrivals[other].is_some());
            }
            if state.unread.contains(lane) {
                state.unread = state.unread & !Mask::only(lane);
                *notify = state.unread.is_empty();
                return Some(Ok(state.cell));
            }
            state.left.contains(leader).then_some(Err(Mishap::Left(leader)))
        })
    }

    /// Tells all who wait for `lane`, now or later, that it will not come.
    pub(super) fn leave(&self, lane: usize) {
        self.0.until(|state, notify| {
            (state.left, *notify) = (state.left | Mask::only(lane), true);
            Some(())
        });
    }
}
