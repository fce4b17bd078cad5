//! Histories of real threads have a sequential explanation.

use crate::both;
use porcupine_rs::{Model, Operation, check_operations};
use std::collections::VecDeque;
use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;
use wavequeue::{Consumer, Mask, Producer, Refusal};

const CAPACITY: usize = 3;

#[derive(Clone, Debug)]
enum Call {
    /// All or nothing.
    Push(Vec<u32>, Result<(), Refusal>),
    /// From one up to this many. Items that arrive during the call may be left for the next.
    Pop(usize, Result<Vec<u32>, Refusal>),
    Close,
}

#[derive(Clone)]
struct Fifo;

impl Model for Fifo {
    type State = (VecDeque<u32>, bool);
    type Op = Call;
    type Metadata = ();

    fn init() -> Self::State {
        (VecDeque::new(), false)
    }

    fn step(state: &Self::State, call: &Call) -> (bool, Self::State) {
        let (mut items, mut closed) = state.clone();
        let is_legal = match call {
            Call::Push(_, result) if closed => *result == Err(Refusal::Closed),
            Call::Push(wave, result) if items.len() + wave.len() > CAPACITY => {
                *result == Err(Refusal::Full)
            }
            Call::Push(wave, result) => {
                items.extend(wave);
                result.is_ok()
            }
            Call::Pop(_, result) if items.is_empty() => {
                *result == Err(if closed { Refusal::Closed } else { Refusal::Empty })
            }
            Call::Pop(_, Err(_)) => false,
            Call::Pop(most, Ok(got)) => {
                (1..=items.len().min(*most)).contains(&got.len())
                    && items.drain(..got.len()).eq(got.iter().copied())
            }
            Call::Close => {
                closed = true;
                true
            }
        };
        (is_legal, (items, closed))
    }
}

fn operation(call_time: i64, op: Call, return_time: i64) -> Operation<Fifo> {
    Operation { client_id: None, call_time, return_time, op, metadata: None }
}

fn random_call(rng: &mut fastrand::Rng, (tx, rx): &(Producer<u32>, Consumer<u32>)) -> Call {
    let (len, mut items) = (rng.usize(1..=2), [rng.u32(..), rng.u32(..)]);
    match rng.u8(..200) {
        0 => {
            tx.close();
            Call::Close
        }
        1..100 => {
            Call::Push(items[..len].to_vec(), tx.try_push_wave(Mask::first(len), &items).map(drop))
        }
        _ => {
            Call::Pop(len, rx.try_pop_slice(&mut items[..len]).map(|count| items[..count].to_vec()))
        }
    }
}

#[test]
fn histories_of_four_threads_are_linearizable() {
    for seed in 0..100 {
        for queue in both(CAPACITY) {
            let (clock, start) = (AtomicI64::new(0), Barrier::new(4));
            // SeqCst: the ticks of all threads form one order, with each call between two of them.
            let tick = || clock.fetch_add(1, SeqCst);
            let client = |id: u64| {
                let mut rng = fastrand::Rng::with_seed(seed * 4 + id);
                start.wait();
                (0..60)
                    .map(|_| operation(tick(), random_call(&mut rng, &queue), tick()))
                    .collect::<Vec<_>>()
            };
            let history = thread::scope(|s| {
                [0, 1, 2, 3].map(|id| s.spawn(move || client(id))).map(|t| t.join().unwrap())
            })
            .concat();
            assert!(check_operations(&history), "seed {seed}");
        }
    }
}

#[test]
fn the_checker_rejects_bad_histories() {
    let in_turn = |calls: [Call; 2]| {
        check_operations(
            &(0..)
                .zip(calls)
                .map(|(i, call)| operation(2 * i, call, 2 * i + 1))
                .collect::<Vec<_>>(),
        )
    };
    let push = || Call::Push(vec![1, 2], Ok(()));
    assert!(in_turn([push(), Call::Pop(1, Ok(vec![1]))]));
    assert!(!in_turn([push(), Call::Pop(1, Ok(vec![2]))]), "out of order");
    assert!(!in_turn([push(), Call::Pop(1, Err(Refusal::Empty))]), "a false Empty");
    assert!(!in_turn([push(), Call::Push(vec![3], Err(Refusal::Full))]), "a false Full");
    assert!(!in_turn([Call::Close, push()]), "a push after the close");
}
