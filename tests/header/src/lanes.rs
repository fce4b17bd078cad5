//! A wave whose lanes are threads with no lockstep. Only its barrier orders memory, and its shuffle
//! does not even hold the source lane back. A thread outside [`wave`] is a wave of one lane.

use crate::calls::workgroup_broadcast;
use crate::harness::{Depth::Unbounded, Thread, spawn};
use crate::platform::{Cell, check};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use wavequeue::Mask;
use wavequeue::model::{AtomicU64, observe, pause, sleep_until};

/// A mask, and how many collective calls its lanes have made before.
type Round = (Mask, u32);

struct Wave {
    lanes: usize,
    /// For each round and lane, the value.
    values: RefCell<HashMap<(Round, usize), u64>>,
    barrier: AtomicU64,
    /// The lanes that wait at a barrier, each with its mask.
    at_barrier: RefCell<Vec<(Mask, usize)>>,
    cell: Cell,
}

struct Lane {
    wave: Rc<Wave>,
    id: usize,
    rounds: HashMap<Mask, u32>,
}

loom::thread_local! {
    static LANE: RefCell<Option<Lane>> = RefCell::default();
}

fn with_lane<R>(f: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    LANE.with(|lane| lane.borrow_mut().as_mut().map(f))
}

/// Starts a thread for each of `N` lanes.
pub fn wave<const N: usize, R: 'static>(
    kernel: impl Fn(u32) -> R + Copy + 'static,
) -> [Thread<R>; N] {
    let (values, barrier, at_barrier) = Default::default();
    let wave = Rc::new(Wave { lanes: N, values, barrier, at_barrier, cell: Cell::new() });
    std::array::from_fn(|id| {
        let lane = Lane { wave: Rc::clone(&wave), id, rounds: HashMap::new() };
        spawn(move || {
            LANE.with(|mine| mine.replace(Some(lane)));
            kernel(id as u32)
        })
    })
}

/// The lanes in `sources` post a value, and each lane of `mask` gets them all.
fn exchange(mask: u64, sources: u64, value: u64) -> Vec<(usize, u64)> {
    let (mask, sources) = (Mask::from_bits(mask), Mask::from_bits(sources));
    if mask.count() == 1 {
        return vec![(model_lane() as usize, value)];
    }
    let begin = |lane: &mut Lane| {
        let round = (mask, *lane.rounds.entry(mask).and_modify(|round| *round += 1).or_default());
        (Rc::clone(&lane.wave), lane.id, round)
    };
    let (wave, me, round) = with_lane(begin).expect("the thread is a lane");
    if sources.contains(me) {
        pause();
        observe(&value);
        wave.values.borrow_mut().insert((round, me), value);
    }
    let value_of = |lane: usize| {
        let wave = Rc::clone(&wave);
        let entry = move || wave.values.borrow().get(&(round, lane)).copied();
        if entry().is_none() {
            // Waking orders memory, so the search must also try the schedule in which the value comes first.
            pause();
        }
        let posted = entry.clone();
        sleep_until(move || posted().is_some());
        observe(&entry());
        (lane, entry().unwrap())
    };
    sources.lanes().map(value_of).collect()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_lane() -> u32 {
    with_lane(|lane| lane.id as u32).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_lanes() -> u64 {
    Mask::first(with_lane(|lane| lane.wave.lanes).unwrap_or(1)).bits()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_ballot(mask: u64, vote: bool) -> u64 {
    exchange(mask, mask, vote.into()).into_iter().map(|(lane, vote)| vote << lane).sum()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_shuffle(mask: u64, value: u64, lane: u32) -> u64 {
    exchange(mask, 1 << lane, value)[0].1
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_sync(mask: u64) {
    let mask = Mask::from_bits(mask);
    let Some(wave) = with_lane(|lane| Rc::clone(&lane.wave)).filter(|_| mask.count() > 1) else {
        return;
    };
    // AcqRel: pairs with the same update in the lanes that came earlier. The last wakes them.
    wave.barrier.fetch_add(1, AcqRel);
    let me = (mask, model_lane() as usize);
    let mut waiting = wave.at_barrier.borrow_mut();
    waiting.push(me);
    if waiting.iter().filter(|waiter| waiter.0 == mask).count() == mask.count() {
        waiting.retain(|waiter| waiter.0 != mask);
    }
    if waiting.contains(&me) {
        drop(waiting);
        let theirs = Rc::clone(&wave);
        sleep_until(move || !theirs.at_barrier.borrow().contains(&me));
        // Acquire: pairs with the update above, in the lanes that came later.
        let _ = wave.barrier.fetch_update(Relaxed, Acquire, |_| None);
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_workgroup_cell() -> Cell {
    with_lane(|lane| lane.wave.cell).expect("the thread is a lane")
}

#[test]
fn a_workgroup_broadcasts_twice() {
    check(Unbounded, [[[10, 20]; 2]], || {
        wave(|lane| [10, 20].map(|value| workgroup_broadcast(value + u64::from(lane))))
            .map(Thread::join)
    });
}
