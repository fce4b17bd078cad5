//! Each model has one reply cell, one staging buffer of one word, and a queue that never fills.

use crate::command::{Packed, Signal};
use crate::job::{Address, Job, Layout, Word};
use crate::late::{Conduct, Late};
use crate::proxy::{Source, serve};
use crate::software::{Lanes, Pools, Queue, Shmem};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wavequeue::{Consumer, Mask, Position, Refusal};

const LAYOUT: Layout = Layout { heap_words: 2, reply_cells: 1, buffers: 1, buffer_words: 1 };
const JOB: Job = Job { pe: 0, pes: 1, layout: LAYOUT };
const LANE: Mask = Mask::first(1);

type Wave = fn(&Shmem<'_>) -> Result<u64, Refusal>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Outcome {
    /// What each wave returned, unless it was refused.
    waves: Vec<Option<u64>>,
    heap: [u64; 2],
    error: Option<String>,
}

/// An idle proxy's timeouts never run out here. It would only go round its loop, and loom with it.
struct Patient(Consumer<Packed>, Queue);

impl Source for Patient {
    fn read(&mut self, out: &mut Vec<Packed>, timeout: Duration) -> Result<Position, Refusal> {
        if !timeout.is_zero() {
            self.0.read(1)?.truncate(0);
        }
        self.1.read(out, timeout)
    }

    fn complete(&mut self, position: Position) {
        self.1.complete(position);
    }
}

fn ends_well<const N: usize>(waves: [u64; N], heap: [u64; 2]) -> Outcome {
    Outcome { waves: waves.map(Some).into(), heap, error: None }
}

fn check(preemptions: usize, conduct: Conduct, waves: &'static [Wave], expected: &[Outcome]) {
    let (seen, mut model) = (Arc::new(Mutex::new(BTreeSet::new())), loom::model::Builder::new());
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 10_000);
    let outcomes = Arc::clone(&seen);
    model.check(move || {
        let memory: Vec<_> = (0..LAYOUT.words()).map(|_| Word::new(0)).collect();
        let (shared, (commands, queue)) =
            (Rc::new((memory, Pools::new(LAYOUT))), wavequeue::bounded(4));
        let start = |(&wave, commands): (&Wave, _)| {
            let shared = Rc::clone(&shared);
            loom::thread::spawn(move || {
                wave(&Shmem { job: JOB, memory: &shared.0, pools: &shared.1, commands })
            })
        };
        let threads: Vec<_> = waves.iter().zip(vec![commands; waves.len()]).map(start).collect();
        let served = serve(
            &mut Patient(queue.clone(), Queue::new(queue)),
            &mut Late::new(JOB, &shared.0, conduct),
        );
        let outcome = Outcome {
            waves: threads.into_iter().map(|thread| thread.join().unwrap().ok()).collect(),
            heap: [0, 1].map(|word| shared.0[word].load(Relaxed)),
            error: served.err().map(|error| error.to_string()),
        };
        outcomes.lock().unwrap().insert(outcome);
    });
    assert_eq!(*seen.lock().unwrap(), expected.iter().cloned().collect(), "other outcomes");
}

fn at(word: usize) -> Address {
    Address { pe: 0, word }
}

fn all<T: Copy>(value: T) -> Lanes<T> {
    [value; Mask::LANES]
}

fn add(shmem: &Shmem<'_>) -> Result<u64, Refusal> {
    Ok(shmem.atomic_fetch_add(LANE, &all(at(0)), &all(5))?[0])
}

fn put_two(shmem: &Shmem<'_>) -> Result<u64, Refusal> {
    shmem.put(at(0), &[3, 4])?;
    shmem.quiet()?;
    Ok(shmem.memory[1].load(Relaxed))
}

#[test]
fn each_wave_gets_its_own_reply() {
    check(
        1,
        Conduct::Honest,
        &[add, add],
        &[ends_well([0, 5], [10, 0]), ends_well([5, 0], [10, 0])],
    );
}

#[test]
fn a_staging_buffer_is_reused_only_once_its_put_is_complete() {
    check(1, Conduct::Honest, &[put_two], &[ends_well([4], [3, 4])]);
}

#[test]
#[should_panic(expected = "other outcomes")]
fn loom_finds_the_fault_in_completing_a_put_that_has_only_started() {
    check(1, Conduct::Hasty, &[put_two], &[ends_well([4], [3, 4])]);
}

#[test]
fn a_get_behind_a_fence_finds_the_put_before_it() {
    let wave: &[Wave] = &[|shmem| {
        let mut word = [0];
        shmem.p(LANE, &all(at(0)), &all(7))?;
        shmem.fence()?;
        shmem.get(&mut word, at(0)).map(|()| word[0])
    }];
    check(1, Conduct::Honest, wave, &[ends_well([7], [7, 0])]);
}

#[test]
fn whoever_sees_a_signal_sees_its_put() {
    let wave: &[Wave] = &[|shmem| {
        shmem.put_signal(at(0), &[7], 1, 1, Signal::Set)?;
        shmem.signal_wait_until(1, |signal| signal == 1)?;
        Ok(shmem.memory[0].load(Relaxed))
    }];
    check(2, Conduct::Honest, wave, &[ends_well([7], [7, 1])]);
}

#[test]
fn the_proxy_completes_the_puts_of_a_wave_that_has_ended() {
    let wave: &[Wave] = &[|shmem| shmem.put(at(1), &[7]).map(|()| 0)];
    check(3, Conduct::Honest, wave, &[ends_well([0], [0, 7])]);
}

#[test]
fn a_death_ends_the_waits_for_a_reply_and_for_a_cell() {
    let error = Some("PE 1 died".into());
    check(
        1,
        Conduct::Bereaved,
        &[add, add],
        &[Outcome { waves: vec![None; 2], heap: [0; 2], error }],
    );
}

#[test]
fn a_refused_block_is_not_begun_and_ends_its_wave() {
    let error = Some("refused word 2 of PE 0: it is outside the symmetric heap".into());
    let wave: &[Wave] = &[|shmem| shmem.put(at(1), &[7, 8]).map(|()| 0)];
    check(3, Conduct::Honest, wave, &[Outcome { waves: vec![None], heap: [0; 2], error }]);
}
