//! A wave whose lanes are threads with no lockstep. Only its barrier orders memory, and its shuffle
//! does not even hold the source lane back. A thread outside [`wave`] is a wave of one lane.

use crate::calls::workgroup_broadcast;
use crate::harness::{Depth::Unbounded, Thread, spawn};
use crate::platform::{Cell, check};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use wavequeue::Mask;
use wavequeue::model::{AtomicU64, poll};

/// A mask, and how many collective calls its lanes have made before.
type Round = (Mask, u32);

struct Wave {
    /// For each lane, how many values it has posted.
    posted: Vec<AtomicU64>,
    /// For each round and lane, the value.
    values: RefCell<HashMap<(Round, usize), u64>>,
    barrier: AtomicU64,
    at_barrier: std::cell::Cell<Vec<(Mask, loom::thread::Thread)>>,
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
    let posted = (0..N).map(|_| AtomicU64::new(0)).collect();
    let (values, barrier, at_barrier) = Default::default();
    let wave = Rc::new(Wave { posted, values, barrier, at_barrier, cell: Cell::new() });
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
        wave.posted[me].fetch_add(1, Relaxed);
        wave.values.borrow_mut().insert((round, me), value);
    }
    let entry = |lane| wave.values.borrow().get(&(round, lane)).copied();
    let value_of = |lane: usize| loop {
        if let Some(value) = entry(lane) {
            break (lane, value);
        }
        // Waking orders memory, so loom must also try the schedule in which the value comes first.
        let _ = wave.posted[lane].try_update(Relaxed, Relaxed, |_| None);
        if entry(lane).is_none() {
            poll();
        }
    };
    sources.lanes().map(value_of).collect()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_lane() -> u32 {
    with_lane(|lane| lane.id as u32).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_lanes() -> u64 {
    Mask::first(with_lane(|lane| lane.wave.posted.len()).unwrap_or(1)).bits()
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
    let mut waiting = wave.at_barrier.take();
    if waiting.iter().filter(|waiter| waiter.0 == mask).count() + 1 == mask.count() {
        waiting.extract_if(.., |waiter| waiter.0 == mask).for_each(|waiter| waiter.1.unpark());
        wave.at_barrier.set(waiting);
    } else {
        waiting.push((mask, loom::thread::current()));
        wave.at_barrier.set(waiting);
        loom::thread::park();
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
