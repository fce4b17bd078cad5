//! Who sleeps, how often, and who is woken: on `bounded`, `ticketed`, segments and the pool alike.
//! The kernel says whether a thread is asleep, and how many times it has been.
#![cfg(target_os = "linux")]

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};
use std::{array, fs};
use wavequeue::wave::Width;
use wavequeue::{Consumer, Mask, Pool, Position, Producer, Refusal};

const LANE: Mask = Mask::from_bits(1);
const MOMENT: Duration = Duration::from_millis(20);

fn queues(capacity: usize) -> Vec<(Producer<u64>, Consumer<u64>)> {
    #[cfg(feature = "shm")]
    let segment = wavequeue::shm::Segment::anonymous(capacity).unwrap();
    vec![
        wavequeue::bounded(capacity),
        wavequeue::ticketed(capacity),
        #[cfg(feature = "shm")]
        (segment.producer().unwrap(), segment.consumer().unwrap()),
    ]
}

fn pool(buffers: usize) -> Pool<u64> {
    let mut pool = Pool::new(buffers, Width::new(1).unwrap()).unwrap();
    (0..buffers).for_each(|_| _ = pool.fill(vec![0]).unwrap());
    pool
}

/// A thread, as the kernel sees it.
struct Task(PathBuf);

impl Task {
    fn current() -> Self {
        Self(fs::canonicalize("/proc/thread-self/status").unwrap())
    }

    fn field(&self, name: &str) -> String {
        let status = fs::read_to_string(&self.0).unwrap();
        status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().into()
    }

    fn sleeps(&self) -> usize {
        self.field("voluntary_ctxt_switches:").parse().unwrap()
    }

    /// Waits until the thread has been in one sleep for a while, which no mutex accounts for.
    fn await_sleep(&self) {
        loop {
            let before = (self.field("State:"), self.sleeps());
            thread::sleep(Duration::from_millis(1));
            if before.0.starts_with('S') && before == (self.field("State:"), self.sleeps()) {
                return;
            }
        }
    }
}

/// Runs `call`, and counts its sleeps.
fn counted<R>(call: impl FnOnce() -> R) -> (R, usize) {
    let task = Task::current();
    let (before, result) = (task.sleeps(), call());
    (result, task.sleeps() - before)
}

/// Spawns `call`, and returns once it is asleep. The thread also returns how often it slept.
fn asleep<'scope, R: Send + 'scope>(
    s: &'scope Scope<'scope, '_>,
    call: impl FnOnce() -> R + Send + 'scope,
) -> ScopedJoinHandle<'scope, (R, usize)> {
    let (tell, told) = mpsc::channel();
    let thread = s.spawn(move || {
        tell.send(Task::current()).unwrap();
        counted(call)
    });
    told.recv().unwrap().await_sleep();
    thread
}

/// A crowd that woke together would sleep again dozens of times each.
#[track_caller]
fn assert_no_herd(sleeps: &[usize]) {
    let total: usize = sleeps.iter().sum();
    assert!(total <= 4 * sleeps.len(), "{} calls slept {total} times", sleeps.len());
}

/// Puts 128 threads to sleep in `call`, and has `release` let them go one at a time.
fn release_singly(call: impl Fn(u64) + Sync, mut release: impl FnMut()) {
    let (call, (tell, told)) = (&call, mpsc::channel());
    thread::scope(|s| {
        let sleeper = |(number, tell): (u64, mpsc::Sender<()>)| {
            asleep(s, move || (call(number), tell.send(()).unwrap()))
        };
        // Out of order, for the calls that wait for positions.
        let numbers = (0..128).map(|index| index * 37 % 128 + 1);
        let sleepers: Vec<_> = numbers.zip(vec![tell; 128]).map(sleeper).collect();
        for _ in &sleepers {
            release();
            told.recv().unwrap();
        }
        assert_no_herd(&Vec::from_iter(sleepers.into_iter().map(|each| each.join().unwrap().1)));
    });
}

#[test]
fn an_item_or_a_slot_or_a_buffer_wakes_one_sleeper() {
    for (tx, rx) in queues(1) {
        release_singly(|_| _ = rx.pop().unwrap(), || _ = tx.push(1).unwrap());
        tx.push(0).unwrap();
        release_singly(|item| _ = tx.push(item).unwrap(), || _ = rx.pop().unwrap());
    }
    let pool = pool(128);
    let mut leases: Vec<_> = (0..128).map(|_| pool.take(LANE).unwrap()).collect();
    release_singly(|_| std::mem::forget(pool.take(LANE).unwrap()), || drop(leases.pop()));
}

#[test]
fn a_pop_wakes_only_the_thread_that_waits_for_its_item() {
    for (tx, rx) in queues(128) {
        tx.push_slice(&[0; 128]).unwrap();
        let wait = |position| tx.wait_handled(Position::new(position)).unwrap();
        release_singly(wait, || _ = rx.pop().unwrap());
    }
}

#[test]
fn a_push_wakes_no_sleeper_of_another_queue() {
    let (producers, consumers): (Vec<_>, Vec<_>) = (0..2000).map(|_| wavequeue::bounded(1)).unzip();
    thread::scope(|s| {
        let sleepers: Vec<_> = consumers.iter().map(|rx| asleep(s, || rx.pop())).collect();
        let sleeps = producers.iter().zip(sleepers).map(|(tx, sleeper)| {
            tx.push(7).unwrap();
            sleeper.join().unwrap().1
        });
        assert!(sleeps.sum::<usize>() < 2 * producers.len());
    });
}

#[test]
fn a_call_that_times_out_in_a_crowd_wakes_nobody() {
    fn crowd(call: impl Fn() -> Refusal + Sync) {
        let calls: [_; 256] = thread::scope(|s| {
            array::from_fn(|_| s.spawn(|| counted(&call))).map(|call| call.join().unwrap())
        });
        assert!(calls.iter().all(|call| call.0 == Refusal::TimedOut));
        assert_no_herd(&calls.map(|call| call.1));
    }
    for (_tx, rx) in queues(1) {
        crowd(|| rx.pop_timeout(4 * MOMENT).unwrap_err());
    }
    let pool = pool(1);
    let _lease = pool.take(LANE).unwrap();
    crowd(|| pool.take_timeout(LANE, 4 * MOMENT).unwrap_err());
}

/// More calls give up than a 16-bit ticket could count.
#[test]
fn calls_that_give_up_leave_the_line_asleep_and_in_order() {
    let (tx, mut rx) = wavequeue::ticketed(68);
    rx.set_spin(Duration::ZERO);
    thread::scope(|s| {
        let give_up = || {
            (0..130).for_each(|_| _ = rx.pop_timeout(Duration::from_micros(20)).unwrap_err());
        };
        let sleepers: [_; 68] = array::from_fn(|_| {
            let sleeper = asleep(s, || rx.pop().unwrap());
            thread::scope(|s| (0..8).for_each(|_| _ = s.spawn(give_up)));
            sleeper
        });
        tx.push_iter(0..68).unwrap();
        let served = sleepers.map(|sleeper| sleeper.join().unwrap());
        assert_eq!(served.map(|(item, _)| item), array::from_fn(|item| item));
        assert_no_herd(&served.map(|(_, sleeps)| sleeps));
    });
}

#[test]
fn a_timeout_is_never_false() {
    fn four_threads(call: impl Fn(Duration) -> bool + Sync) {
        let calls = || (0..5000).for_each(|n| assert!(call(Duration::from_micros(n % 2 * 20))));
        thread::scope(|s| (0..4).for_each(|_| _ = s.spawn(calls)));
    }
    for (kind, (tx, rx)) in queues(20_000).into_iter().enumerate() {
        // A segment takes a holder that has not run for 50 ms to be stopped, as its `try_` calls do.
        let succeeds = |call: &dyn Fn() -> bool| loop {
            let (start, is_done) = (Instant::now(), call());
            if is_done || kind < 2 || start.elapsed() < Duration::from_millis(50) {
                break is_done;
            }
        };
        four_threads(|timeout| succeeds(&|| tx.push_timeout(1, timeout).is_ok()));
        four_threads(|timeout| succeeds(&|| rx.pop_timeout(timeout).is_ok()));
        tx.push_slice_timeout(&[1; 100], Duration::ZERO).unwrap();
        // Several steps, none of which waits. Only a preemption can use up the call's time.
        assert!((0..20).any(|_| tx.push_iter_timeout(0..130, Duration::ZERO).is_ok()));
    }
    let pool = pool(4);
    four_threads(|timeout| pool.take_timeout(LANE, timeout).is_ok());
}

#[test]
fn an_iterators_own_time_counts_against_the_timeout() {
    for (tx, rx) in queues(200) {
        let slow = (0..8).inspect(|_| thread::sleep(MOMENT / 2));
        let error = tx.push_iter_timeout(slow, 5 * MOMENT / 2).unwrap_err();
        assert_eq!(error.refusal(), Refusal::TimedOut);
        assert!((1..=5).contains(&rx.len()));
        assert!(rx.try_iter().chain(error.into_inner()).eq(0..8));
    }
}

/// Whether `call` sleeps as a rule. A page fault can add a sleep, and a preemption can take one away.
fn mostly_sleeps(call: impl Fn()) -> bool {
    (0..5).filter(|_| counted(&call).1 > 0).count() >= 3
}

#[test]
fn a_handle_sleeps_only_once_it_has_spun_for_its_time() {
    let timeout = 3 * MOMENT;
    for (spin, sleeps) in [(Duration::ZERO, true), (MOMENT / 9, true), (Duration::MAX, false)] {
        for (mut tx, mut rx) in queues(1) {
            tx.set_spin(spin);
            rx.set_spin(spin);
            let (rx, unpushed) = (rx.clone(), Position::new(1));
            assert_eq!(mostly_sleeps(|| _ = rx.pop_timeout(timeout)), sleeps);
            assert_eq!(mostly_sleeps(|| _ = tx.wait_handled_timeout(unpushed, timeout)), sleeps);
        }
        let mut pool = pool(1);
        pool.set_spin(spin);
        let _lease = pool.take(LANE).unwrap();
        assert_eq!(mostly_sleeps(|| drop(pool.take_timeout(LANE, timeout))), sleeps);
    }
}

#[test]
fn a_handle_that_spins_for_ever_gets_a_late_item_and_the_close() {
    for (tx, mut rx) in queues(1) {
        rx.set_spin(Duration::MAX);
        let proxy = thread::spawn(move || [rx.pop(), rx.pop()]);
        thread::sleep(MOMENT);
        tx.push(7).unwrap();
        thread::sleep(MOMENT);
        tx.close();
        assert_eq!(proxy.join().unwrap(), [Ok(7), Err(Refusal::Closed)]);
    }
}

#[test]
fn a_newcomer_does_not_pass_a_line_of_overdue_threads() {
    for (tx, rx) in queues(64) {
        tx.push_slice(&[0; 64]).unwrap();
        thread::scope(|s| {
            (0..32).for_each(|_| _ = asleep(s, || tx.push(1).unwrap()));
            s.spawn(|| while tx.push(2).is_ok() {});
            let mut sleepers = 0;
            let before_the_last = rx.iter().take_while(|&item| {
                sleepers += u64::from(item == 1);
                sleepers < 32
            });
            let passes = before_the_last.filter(|&item| item == 2).count();
            rx.close();
            assert_eq!(passes, 0);
        });
    }
}
