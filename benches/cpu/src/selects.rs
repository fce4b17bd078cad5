//! A round trip through a server that selects over many queues.

use crate::queues::{CAPACITY, Channel, Queue};
use crate::shapes::{Run, race, sum_below};

pub trait Selector {
    type Queue: Queue<u64>;

    /// Makes one select, and returns a call that waits for an item from any of `queues`.
    fn over(queues: &[<Self::Queue as Queue<u64>>::Rx]) -> impl FnMut() -> u64;
}

/// The client sends each request to the next of `QUEUES`, and blocks for the reply on one more.
pub fn select_round_trip<S: Selector, const QUEUES: usize>(count: u64) -> Run {
    let queue = || S::Queue::ends(1, CAPACITY).remove(0);
    let (mut requests, requested): (Vec<_>, Vec<_>) = (0..QUEUES).map(|_| queue()).unzip();
    let (mut replies, mut replied) = queue();
    let client = || {
        let trip = |number| {
            let mut reply = [0];
            S::Queue::send(&mut requests[number as usize % QUEUES], &[number]);
            S::Queue::receive(&mut replied, &mut reply);
            reply[0]
        };
        (0..count).map(trip).sum()
    };
    let server = move || {
        let mut next = S::over(&requested);
        (0..count).for_each(|_| S::Queue::send(&mut replies, &[next()]));
        0
    };
    Run { items: count, time: race(vec![Box::new(client), Box::new(server)], sum_below(count)) }
}

/// crossbeam-channel's `Select`, by `ready` and a `try_` call, or else by `select`.
pub struct Crossbeam<const BY_READY: bool>;

impl<const BY_READY: bool> Selector for Crossbeam<BY_READY> {
    type Queue = Channel;

    fn over(queues: &[crossbeam_channel::Receiver<u64>]) -> impl FnMut() -> u64 {
        let mut select = crossbeam_channel::Select::new();
        queues.iter().for_each(|rx| _ = select.recv(rx));
        move || loop {
            if !BY_READY {
                let operation = select.select();
                let rx = &queues[operation.index()];
                return operation.recv(rx).unwrap();
            } else if let Ok(item) = queues[select.ready()].try_recv() {
                return item;
            }
        }
    }
}
