//! Random sequences of calls give what a `VecDeque` gives. The seed is fixed.

use crate::both;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::VecDeque;
use wavequeue::{Consumer, Mask, Producer, Refusal};

#[derive(Clone, Copy, Debug)]
enum Call {
    Push,
    PushSlice(usize),
    PushIter(usize),
    PushWave(Mask),
    Pop,
    PopSlice(usize),
    PopWave(Mask),
    Read { most: usize, keep: usize },
    Close,
}

fn call() -> impl Strategy<Value = Call> {
    let mask = || {
        (any::<u64>(), 0..64u32)
            .prop_map(|(bits, shift)| Mask::from_bits((bits | 1 << 63) >> shift))
    };
    prop_oneof![
        20 => Just(Call::Push),
        20 => (1..90usize).prop_map(Call::PushSlice),
        20 => (1..90usize).prop_map(Call::PushIter),
        40 => mask().prop_map(Call::PushWave),
        20 => Just(Call::Pop),
        30 => (1..90usize).prop_map(Call::PopSlice),
        30 => mask().prop_map(Call::PopWave),
        20 => (1..90usize, 0..90usize).prop_map(|(most, keep)| Call::Read { most, keep }),
        1 => Just(Call::Close),
    ]
}

struct Reference {
    items: VecDeque<u64>,
    capacity: usize,
    closed: bool,
}

impl Reference {
    /// How many of `offered` go in, if at least `least` must, and why not all.
    fn push(&mut self, offered: &[u64], least: usize) -> (usize, Option<Refusal>) {
        let room = if self.closed { 0 } else { self.capacity - self.items.len() };
        let count = if room < least { 0 } else { room.min(offered.len()) };
        self.items.extend(&offered[..count]);
        (
            count,
            (count < offered.len()).then_some(if self.closed {
                Refusal::Closed
            } else {
                Refusal::Full
            }),
        )
    }

    fn pop(&mut self, least: usize, most: usize) -> Result<Vec<u64>, Refusal> {
        match self.items.len() {
            0 if self.closed => Err(Refusal::Closed),
            len if len < least && !self.closed => Err(Refusal::Empty),
            len => Ok(self.items.drain(..len.min(most)).collect()),
        }
    }
}

fn apply(
    call: Call,
    fresh: &[u64],
    (tx, rx): &(Producer<u64>, Consumer<u64>),
    reference: &mut Reference,
) {
    let mut out = [0; 90];
    match call {
        Call::PushWave(mask) | Call::PopWave(mask) if mask.count() > reference.capacity => {
            assert!(matches!(tx.try_push_wave(mask, fresh), Err(Refusal::TooWide { .. })));
        }
        Call::Push => assert_eq!(
            tx.try_push(fresh[0]).err().map(|e| e.refusal()),
            reference.push(&fresh[..1], 1).1
        ),
        Call::PushSlice(len) => {
            let result = tx
                .try_push_slice(&fresh[..len])
                .map_or_else(|e| (e.pushed(), Some(e.refusal())), |_| (len, None));
            assert_eq!(result, reference.push(&fresh[..len], 1));
        }
        Call::PushIter(len) => {
            let rest = tx
                .try_push_iter(fresh[..len].iter().copied())
                .map_or_else(|e| e.into_inner().collect(), |_| vec![]);
            assert_eq!(rest, fresh[reference.push(&fresh[..len], 1).0..len]);
        }
        Call::PushWave(mask) => {
            let active: Vec<_> = mask.lanes().map(|lane| fresh[lane]).collect();
            assert_eq!(
                tx.try_push_wave(mask, fresh).err(),
                reference.push(&active, active.len()).1
            );
        }
        Call::Pop => assert_eq!(rx.try_pop().map(|item| vec![item]), reference.pop(1, 1)),
        Call::PopSlice(len) => assert_eq!(
            rx.try_pop_slice(&mut out[..len]).map(|n| out[..n].to_vec()),
            reference.pop(1, len)
        ),
        Call::PopWave(mask) => {
            let items = rx
                .try_pop_wave(mask, &mut out)
                .map(|served| served.lanes().map(|lane| out[lane]).collect());
            assert_eq!(items, reference.pop(mask.count(), mask.count()));
        }
        Call::Read { most, keep } => {
            let items = rx.try_read(most).map(|mut batch| {
                batch.truncate(keep);
                batch.iter().copied().collect()
            });
            assert_eq!(items, reference.pop(1, most.min(keep)));
        }
        Call::Close => {
            tx.close();
            reference.closed = true;
        }
    }
    assert_eq!(tx.len(), reference.items.len());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn behaves_as_a_deque(capacity in 1..150usize, calls in prop::collection::vec(call(), 1..120)) {
        for queue in both(capacity) {
            let mut reference = Reference { items: VecDeque::new(), capacity, closed: false };
            for (step, &call) in (0..).zip(&calls) {
                apply(call, &Vec::from_iter(step * 100..step * 100 + 90), &queue, &mut reference);
            }
            prop_assert!(queue.1.try_iter().eq(reference.items));
        }
    }
}
