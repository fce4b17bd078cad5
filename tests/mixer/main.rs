//! Every form of call at once on one queue, on real threads, with an oracle and a watchdog.
//!
//! Each round makes a new queue from a seed, and ends with the queue idle, where a lost wakeup cannot
//! be made up for. `WAVEQUEUE_MIX_SECONDS` says how long to run, and `WAVEQUEUE_MIX_SEED` where to start.
#![cfg(not(any(loom, wavequeue_shuttle)))]

mod consumer;
mod executor;
mod oracle;
mod producer;

use fastrand::Rng;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};
use wavequeue::{Consumer, Producer};

/// How long a round may take before it counts as hung.
const WATCHDOG: Duration = Duration::from_secs(60);

/// What the threads of one round know about it.
#[derive(Clone, Copy, Debug)]
struct Round {
    seed: u64,
    kind: usize,
    capacity: usize,
    /// Whether consumers wait for whole waves, which may leave the last items to the close.
    has_waiting_waves: bool,
}

impl Round {
    fn new(seed: u64) -> Self {
        let (mut rng, kinds) = (Rng::with_seed(seed), if cfg!(feature = "shm") { 3 } else { 2 });
        let capacity = [1, 2, 3, 64][rng.usize(..4)];
        Self { seed, kind: rng.usize(..kinds), capacity, has_waiting_waves: rng.bool() }
    }

    /// On `ticketed`, a future that is not polled holds up the calls behind it.
    fn is_ticketed(self) -> bool {
        self.kind == 1
    }

    fn queue(self) -> (Producer<u64>, Consumer<u64>) {
        #[cfg(feature = "shm")]
        if self.kind == 2 {
            let segment = wavequeue::shm::Segment::anonymous(self.capacity).unwrap();
            return (segment.producer().unwrap(), segment.consumer().unwrap());
        }
        [wavequeue::bounded, wavequeue::ticketed][self.kind](self.capacity)
    }

    /// Returns the number of items that passed.
    fn run(self) -> usize {
        let ((mut tx, mut rx), mut rng) = (self.queue(), Rng::with_seed(!self.seed));
        if rng.bool() {
            tx.set_spin(Duration::ZERO);
            rx.set_spin(Duration::ZERO);
        }
        thread::scope(|s| {
            let consumers = Vec::from_iter((0..rng.u64(1..=3)).map(|_| {
                let (rx, rng) = (rx.clone(), rng.fork());
                s.spawn(move || consumer::run(self, rx, rng))
            }));
            let producers = Vec::from_iter((0..rng.u64(1..=3)).map(|number| {
                let (tx, rng) = (&tx, rng.fork());
                s.spawn(move || producer::run(self, tx, number, rng))
            }));
            // One round in eight is closed in the middle of its calls.
            if rng.u8(..8) == 0 {
                thread::sleep(Duration::from_micros(rng.u64(..2000)));
                rx.close();
            }
            let sent = Vec::from_iter(producers.into_iter().map(|thread| thread.join().unwrap()));
            if !self.has_waiting_waves {
                tx.quiet().unwrap();
            }
            tx.close();
            let taken = Vec::from_iter(consumers.into_iter().map(|thread| thread.join().unwrap()));
            assert_eq!((rx.len(), rx.try_pop()), (0, Err(wavequeue::Refusal::Closed)));
            oracle::judge(&sent, &taken)
        })
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn every_form_of_call_at_once() {
    let (first, start) = (setting("WAVEQUEUE_MIX_SEED", 0), Instant::now());
    let length = Duration::from_secs(setting("WAVEQUEUE_MIX_SECONDS", 3));
    let (mut seed, mut items) = (first, 0);
    while seed == first || start.elapsed() < length {
        let (round, (tell, told)) = (Round::new(seed), mpsc::channel());
        thread::spawn(move || tell.send(round.run()));
        items += told.recv_timeout(WATCHDOG).unwrap_or_else(|why| panic!("{round:?}: {why}"));
        seed += 1;
    }
    println!("{} rounds, {items} items", seed - first);
}
