//! Workloads in which threads mostly wait: what that costs, and how late it ends.

use crate::queues::{CAPACITY, Queue};
use crate::shapes::{Run, consume, sum_below};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint, thread};

/// The processor time that this thread spends on `work`.
fn cost(work: impl FnOnce()) -> Duration {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let before = used();
    work();
    used() - before
}

/// A run whose nanoseconds for each item are the percentage of a core that `run` says it used.
fn share(run: impl FnOnce() -> Duration) -> Run {
    let (start, time) = (Instant::now(), run());
    Run { items: start.elapsed().as_nanos() as u64 / 100, time }
}

/// What a consumer uses while an item comes every `MICROS` microseconds.
pub fn paced<Q: Queue<u64>, const MICROS: u32>(count: u64) -> Run {
    let ((mut tx, mut rx), gap) =
        (Q::ends(1, CAPACITY).remove(0), Duration::from_micros(MICROS.into()));
    let receive = move || {
        assert_eq!(consume::<u64, 1>(count, |out| Q::receive(&mut rx, out)), sum_below(count));
    };
    share(|| {
        thread::scope(|s| {
            let (consumer, start) = (s.spawn(|| cost(receive)), Instant::now());
            for number in 0..count {
                while start.elapsed() < gap * (number as u32 + 1) {
                    hint::spin_loop();
                }
                Q::send(&mut tx, &[number]);
            }
            consumer.join().unwrap()
        })
    })
}

/// Runs `call` on `count` consumers of one empty queue at once.
fn on_consumers<Q: Queue<u64>>(
    count: usize,
    call: impl Fn(&mut Q::Rx) -> Duration + Sync,
) -> Vec<Duration> {
    let (mut ends, start) = (Q::ends(count, CAPACITY), Barrier::new(count));
    let run = |rx| {
        start.wait();
        call(rx)
    };
    thread::scope(|s| {
        let threads: Vec<_> = ends.iter_mut().map(|(_, rx)| s.spawn(|| run(rx))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// What nine consumers use, each timing out after a millisecond `count` times.
pub fn timeouts<Q: Queue<u64>>(count: u64) -> Run {
    let time_out = |rx: &mut Q::Rx| assert!(!Q::receive_within(rx, Duration::from_millis(1)));
    share(|| on_consumers::<Q>(9, |rx| cost(|| (0..count).for_each(|_| time_out(rx)))).iter().sum())
}

/// How long the slowest of `count` calls takes to time out after 50 ms.
pub fn crowded_timeout<Q: Queue<u64>>(count: u64) -> Run {
    let times = on_consumers::<Q>(count as usize, |rx| {
        let start = Instant::now();
        assert!(!Q::receive_within(rx, Duration::from_millis(50)));
        start.elapsed()
    });
    Run { items: 1, time: times.into_iter().max().unwrap() }
}

/// A poll of an empty queue.
pub fn empty_poll<Q: Queue<u64>>(count: u64) -> Run {
    let ((_tx, mut rx), start) = (Q::ends(1, CAPACITY).remove(0), Instant::now());
    (0..count).for_each(|_| assert!(!Q::poll(hint::black_box(&mut rx))));
    Run { items: count, time: start.elapsed() }
}

/// Runs `work` while a thread that never sleeps is pinned to each core.
pub fn on_busy_cores(work: impl FnOnce() -> Run) -> Run {
    let (cores, is_done) = (sched_getaffinity(None).unwrap(), AtomicBool::new(false));
    let hog = |core| {
        let mut only = CpuSet::new();
        only.set(core);
        sched_setaffinity(None, &only).unwrap();
        // No pause: a hypervisor may take one as leave to run something else.
        while !hint::black_box(is_done.load(Relaxed)) {}
    };
    thread::scope(|s| {
        for core in (0..CpuSet::MAX_CPU).filter(|&core| cores.is_set(core)) {
            s.spawn(move || hog(core));
        }
        thread::sleep(Duration::from_millis(10));
        let run = work();
        is_done.store(true, Relaxed);
        run
    })
}
