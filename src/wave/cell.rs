//! The state that the lanes of one wave share, including the cell through which a leader broadcasts.
//!
//! Each collective call is a *meeting*. The followers arrive, the leader waits for them all, and then
//! it puts its result in the cell for them to read.
//!
//! Lanes are threads, and do not run in lockstep. Disjoint groups of them may meet at once, in different
//! branches, and take turns at the one cell.
//!
//! Invariant: the cell is written again only after all the followers of the last meeting have read it.

use super::Mask;
use crate::Refusal;
use crate::sync::Monitor;
use std::hash::{Hash, Hasher};

/// What a meeting is for. Lanes that disagree on it, or on the mask, have diverged by mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Ballot,
    Broadcast,
    /// These carry the address of the queue or the pool.
    Push(usize),
    Pop(usize),
    Take(usize),
}

/// An address differs from one execution of a model to the next.
impl Hash for Operation {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::mem::discriminant(self).hash(hasher);
    }
}

/// What a leader broadcasts.
pub(crate) type Payload = Result<[u64; 2], Refusal>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Meeting {
    pub(super) mask: Mask,
    pub(super) operation: Operation,
}

/// Why a meeting cannot take place.
#[derive(Debug, Hash, thiserror::Error)]
pub(super) enum Divergence {
    #[error("lane {0} has left the wave")]
    Left(usize),
    #[error("lane {0} came with another mask, or for another call")]
    Disagrees(usize),
}

#[derive(Hash)]
struct State {
    /// The meeting that each lane is waiting at, and its vote.
    arrivals: Box<[Option<(Meeting, bool)>]>,
    cell: Payload,
    /// The lanes that have yet to read the cell.
    unread: Mask,
    /// The leaders that are waiting for the cell to be read, so that they can write it.
    posting: Mask,
    /// The lanes that were dropped, or panicked in a meeting.
    left: Mask,
    /// The meeting that each leader is gathering.
    gathering: Box<[Option<Meeting>]>,
}

pub(super) struct Cell(Monitor<State>);

impl Meeting {
    pub(super) fn leader(self) -> usize {
        self.mask.leader().expect("a meeting has a lane")
    }

    pub(super) fn followers(self) -> Mask {
        self.mask & !Mask::only(self.leader())
    }
}

impl Cell {
    pub(super) fn new(lanes: usize) -> Self {
        let (arrivals, gathering) = (vec![None; lanes].into(), vec![None; lanes].into());
        let none = Mask::NONE;
        Self(Monitor::new(
            lanes,
            State {
                arrivals,
                cell: Ok([0; 2]),
                unread: none,
                posting: none,
                left: none,
                gathering,
            },
        ))
    }

    /// For the leader: waits for all followers, and returns those that voted yes.
    pub(super) fn gather(&self, meeting: Meeting) -> Result<Mask, Divergence> {
        self.0.until(meeting.leader(), |state, _| {
            if let Some(lane) = (meeting.followers() & state.left).leader() {
                return Some(Err(Divergence::Left(lane)));
            }
            let (mut votes, mut complete) = (Mask::NONE, true);
            for lane in meeting.followers().lanes() {
                match state.arrivals[lane] {
                    Some((theirs, true)) if theirs == meeting => votes = votes | Mask::only(lane),
                    Some((theirs, false)) if theirs == meeting => {}
                    Some((theirs, _)) if theirs.leader() == meeting.leader() => {
                        return Some(Err(Divergence::Disagrees(lane)));
                    }
                    // It is still on its way, perhaps through another leader's meeting.
                    _ => complete = false,
                }
            }
            state.gathering[meeting.leader()] = (!complete).then_some(meeting);
            complete.then_some(Ok(votes))
        })
    }

    /// For the leader: puts `payload` in the cell, and lets the followers go.
    pub(super) fn post(&self, meeting: Meeting, payload: Payload) {
        self.0.until(meeting.leader(), |state, to_wake| {
            // This is the barrier that follows the previous broadcast: its readers must finish first.
            if !state.unread.is_empty() {
                state.posting = state.posting | Mask::only(meeting.leader());
                return None;
            }
            meeting.followers().lanes().for_each(|lane| state.arrivals[lane] = None);
            (state.cell, state.unread) = (payload, meeting.followers());
            *to_wake = state.unread;
            Some(())
        });
    }

    /// For a follower: arrives with `vote`, and waits for the leader's payload.
    pub(super) fn attend(
        &self,
        lane: usize,
        meeting: Meeting,
        vote: bool,
    ) -> Result<Payload, Divergence> {
        let (leader, mut arrival) = (meeting.leader(), Some((meeting, vote)));
        self.0.until(lane, |state, to_wake| {
            if arrival.is_some() {
                state.arrivals[lane] = arrival.take();
                // The leader needs waking only by the last to arrive, or by one that disagrees.
                let is_last =
                    meeting.followers().lanes().all(|other| state.arrivals[other].is_some());
                if state.gathering[leader].is_some_and(|theirs| is_last || theirs != meeting) {
                    *to_wake = Mask::only(leader);
                }
            }
            if state.unread.contains(lane) {
                state.unread = state.unread & !Mask::only(lane);
                if state.unread.is_empty() {
                    *to_wake = std::mem::take(&mut state.posting);
                }
                return Some(Ok(state.cell));
            }
            state.left.contains(leader).then_some(Err(Divergence::Left(leader)))
        })
    }

    /// Tells all who wait for `lane`, now or later, that it will not come.
    pub(super) fn leave(&self, lane: usize) {
        self.0.until(lane, |state, to_wake| {
            state.left = state.left | Mask::only(lane);
            *to_wake = Mask::first(state.arrivals.len());
            Some(())
        });
    }
}
