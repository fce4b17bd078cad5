//! Messages between this process and a child. Whatever carries them, the sender writes every word of
//! a payload and the receiver adds up every word, so all contenders do the same work on it.

use crate::processes::{Start, on_two_cores};
use crate::shapes::{Run, sum_below};
use std::ops::{AddAssign, Range};
use std::time::{Duration, Instant};

/// A message of `WORDS` words.
pub type Payload<const WORDS: usize> = [u64; WORDS];

#[inline(always)]
pub fn fill<const WORDS: usize>(payload: &mut Payload<WORDS>, number: u64) {
    payload.fill(number);
}

/// What a receiver has read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub messages: u64,
    /// Of all their words.
    sum: u64,
}

impl Tally {
    #[inline(always)]
    pub fn of<'a, const WORDS: usize>(
        payloads: impl IntoIterator<Item = &'a Payload<WORDS>>,
    ) -> Self {
        payloads.into_iter().fold(Self::default(), |tally, payload| Self {
            messages: tally.messages + 1,
            sum: payload.iter().fold(tally.sum, |sum, &word| sum.wrapping_add(word)),
        })
    }
}

impl AddAssign for Tally {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.messages += other.messages;
        self.sum = self.sum.wrapping_add(other.sum);
    }
}

/// Carries messages of `WORDS` words, up to `N` in a call.
pub trait Transport<const WORDS: usize, const N: usize> {
    type Address;

    /// A new channel with room for `depth` messages: what its sender attaches to, and what its
    /// receiver does.
    fn create(depth: usize) -> [Self::Address; 2];

    /// A call that sends `N` messages, numbered from its argument on.
    fn sender(address: Self::Address) -> impl FnMut(u64);

    /// A call that waits for a message, and reads up to `N`.
    fn receiver(address: Self::Address) -> impl FnMut() -> Tally;
}

/// A run: one untimed lap of `depth` messages, which maps the pages, and then `slices` of `len` each.
#[derive(Clone, Copy)]
struct Plan {
    depth: u64,
    slices: u64,
    len: u64,
}

impl Plan {
    fn new(depth: usize, count: u64, len: usize) -> Self {
        Self { depth: depth as u64, slices: count.div_ceil(len as u64), len: len as u64 }
    }

    fn total(self) -> u64 {
        self.depth + self.slices * self.len
    }
}

/// Returns the run as if each slice were like the median, so no contender pays for the moments when a
/// hypervisor takes one of the two cores away.
fn by_median(plan: Plan, mut move_all: impl FnMut(Range<u64>)) -> Run {
    let Plan { depth, slices, len } = plan;
    move_all(0..depth);
    let time = |index| {
        let start = Instant::now();
        move_all(depth + index * len..depth + (index + 1) * len);
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..slices).map(time).collect();
    times.sort();
    Run { items: slices * len, time: times[times.len() / 2] * slices as u32 }
}

/// One sender in the child and one receiver here.
pub fn one_way<T: Transport<WORDS, N>, const WORDS: usize, const N: usize, const DEPTH: usize>(
    count: u64,
) -> Run {
    // A slice is several laps, so that it cannot be served from what is already in the queue.
    let (plan, [tx, rx]) = (Plan::new(DEPTH, count, 8 * DEPTH), T::create(DEPTH));
    let child = |mut start: Start| {
        let mut send = T::sender(tx);
        start.wait();
        (0..plan.total()).step_by(N).for_each(&mut send);
        // Some transports lose what is unread when their sender goes.
        start.wait();
    };
    on_two_cores(child, |mut start| {
        let (mut receive, mut tally) = (T::receiver(rx), Tally::default());
        start.wait();
        let run = by_median(plan, |numbers| {
            while tally.messages < numbers.end {
                tally += receive();
            }
        });
        start.wait();
        let sum = sum_below(plan.total()).wrapping_mul(WORDS as u64);
        assert_eq!(tally, Tally { messages: plan.total(), sum }, "checksum");
        run
    })
}

/// Sends requests to the child, one at a time. Each gets a reply of its own size.
pub fn request_reply<T: Transport<WORDS, 1>, const WORDS: usize, const DEPTH: usize>(
    count: u64,
) -> Run {
    let plan = Plan::new(DEPTH, count, 32);
    let ([ping, pinged], [pong, ponged]) = (T::create(DEPTH), T::create(DEPTH));
    let server = |mut start: Start| {
        let (mut receive, mut send) = (T::receiver(pinged), T::sender(pong));
        start.wait();
        (0..plan.total()).for_each(|_| send(receive().sum / WORDS as u64));
        start.wait();
    };
    on_two_cores(server, |mut start| {
        let (mut send, mut receive) = (T::sender(ping), T::receiver(ponged));
        start.wait();
        let run = by_median(plan, |numbers| {
            for number in numbers {
                send(number);
                assert_eq!(receive(), Tally { messages: 1, sum: number * WORDS as u64 });
            }
        });
        start.wait();
        run
    })
}
