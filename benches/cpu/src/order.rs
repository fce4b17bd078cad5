//! How often a call is passed by one that began much later.
//!
//! A call whose thread was preempted does not count, since no queue can hold a place for a thread that
//! has yet to ask for one.

use crate::pools::{BUFFERS, Lender};
use crate::shapes::Run;
use nix::sys::resource::{UsageWho, getrusage};
use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

const THREADS: u64 = 32;
const MUCH_LATER: Duration = Duration::from_micros(200);

/// A call's place in the order in which calls are served, and the place that it has numbered for a later
/// one, if any.
pub type Places = (u64, Option<u64>);

pub trait Ordered {
    fn with_call(run: impl FnOnce(&(dyn Fn() -> Places + Sync)));
}

struct Call {
    places: Places,
    start: Instant,
    was_preempted: bool,
}

/// A run whose nanoseconds for each item are the calls in a million that were passed.
pub fn passed<Q: Ordered>(count: u64) -> Run {
    let preemptions = || getrusage(UsageWho::RUSAGE_THREAD).unwrap().involuntary_context_switches();
    let mut calls = Vec::new();
    Q::with_call(|call| {
        let timed = |_| {
            let (before, start) = (preemptions(), Instant::now());
            Call { places: call(), start, was_preempted: preemptions() != before }
        };
        thread::scope(|s| {
            let threads =
                (0..THREADS).map(|_| s.spawn(|| Vec::from_iter((0..count / THREADS).map(timed))));
            Vec::from_iter(threads)
                .into_iter()
                .for_each(|thread| calls.extend(thread.join().unwrap()));
        });
    });
    // A place that a preempted thread has numbered may be earlier than the true one.
    let doubtful: HashSet<u64> =
        calls.iter().filter(|call| call.was_preempted).filter_map(|call| call.places.1).collect();
    calls.retain(|call| !doubtful.contains(&call.places.0));
    calls.sort_by_key(|call| call.places);
    let mut latest = calls[0].start;
    let is_passed = |call: &&Call| {
        latest = latest.max(call.start);
        !call.was_preempted && latest - call.start >= MUCH_LATER
    };
    let passed = calls.iter().filter(is_passed).count() as u64;
    Run { items: calls.len() as u64, time: Duration::from_millis(passed) }
}

/// Takes from a pool. Buffers are lent in the order in which they came back, so each is numbered then.
pub struct Lent<L>(L);

impl<L: Lender> Ordered for Lent<L> {
    fn with_call(run: impl FnOnce(&(dyn Fn() -> Places + Sync))) {
        let (pool, returns) = (L::new(BUFFERS), AtomicU64::new(0));
        run(&|| {
            let mut places = (0, None);
            pool.with_buffer(|cells| {
                let next = returns.fetch_add(1, Relaxed) + 1;
                places = (std::mem::replace(&mut cells[0], next), Some(next));
            });
            places
        });
    }
}
