//! A thread or a process stops running at a bad moment.

use crate::peer::{CONSUMERS, Name, PRODUCERS, Peer, Role, eventually, holder, word_at};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};
use wavequeue::Refusal;
use wavequeue::shm::Segment;

const WATCHED: u64 = 1 << 13;

/// A child that was stopped while it slept in `role`, waiting for the end at `offset` to move.
fn stopped_sleeper(role: Role, name: &Name, segment: &Segment<u64>, offset: u64) -> Peer {
    let child = Peer::start(role, name);
    eventually(|| word_at(segment, offset) & WATCHED != 0);
    child.stop();
    child
}

#[test]
fn a_stopped_sleeper_holds_up_nobody() {
    let name = Name::new();
    let segment = Segment::create(&name, 3).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let _consumer = stopped_sleeper(Role::Pop, &name, &segment, PRODUCERS);
    tx.push_slice(&[1, 2, 3]).unwrap();
    let _producer = stopped_sleeper(Role::Push, &name, &segment, CONSUMERS);
    assert_eq!([rx.try_pop(), rx.pop_timeout(Duration::ZERO), rx.pop()], [1, 2, 3].map(Ok));
    tx.try_push(4).unwrap();
}

#[test]
fn a_close_reaches_those_behind_a_stopped_process() {
    for (role, items, waits_for) in [
        (Role::Pop, 0, PRODUCERS),
        (Role::PopWave, 0, PRODUCERS),
        (Role::Push, 2, CONSUMERS),
        (Role::PushWave, 1, CONSUMERS),
    ] {
        let name = Name::new();
        let segment = Segment::create(&name, 2).unwrap();
        let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
        tx.push_iter(0..items).unwrap();
        let _child = stopped_sleeper(role, &name, &segment, waits_for);
        let is_wave = matches!(role, Role::PopWave | Role::PushWave);
        assert_eq!(holder(&segment, PRODUCERS) + holder(&segment, CONSUMERS) != 0, is_wave);
        thread::scope(|s| {
            let behind = s.spawn(|| match waits_for {
                PRODUCERS => rx.pop().unwrap_err(),
                _ => tx.push(9).unwrap_err().refusal(),
            });
            thread::sleep(Duration::from_millis(20));
            rx.close();
            assert_eq!(behind.join().unwrap(), Refusal::Closed);
        });
    }
}

/// A signal handler stands in for a preemption. A caller that spun would keep a holder of lower
/// priority from ever finishing.
#[test]
fn a_try_call_sleeps_behind_a_thread_that_is_not_running() {
    static IS_STALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn stall(_: libc::c_int) {
        IS_STALLED.store(true, SeqCst);
        while IS_STALLED.load(SeqCst) {
            thread::sleep(Duration::from_micros(100));
        }
    }
    // SAFETY: the handler only uses an atomic and sleeps.
    unsafe { libc::signal(libc::SIGUSR2, stall as *const () as libc::sighandler_t) };
    let segment = Segment::anonymous(1 << 30).unwrap();
    let shared = (segment.producer().unwrap(), segment.consumer().unwrap());
    let queues = [wavequeue::bounded(1 << 30), wavequeue::ticketed(1 << 30), shared];
    for (kind, (tx, rx)) in queues.into_iter().enumerate() {
        let theirs = tx.clone();
        let busy = thread::spawn(move || while theirs.push(()).is_ok() {});
        eventually(|| {
            // SAFETY: the thread has not been joined.
            unsafe { libc::pthread_kill(busy.as_pthread_t(), libc::SIGUSR2) };
            eventually(|| IS_STALLED.load(SeqCst));
            // The other end goes on, and its timeouts hold.
            while rx.try_read(usize::MAX).is_ok() {}
            assert_eq!(rx.pop_timeout(Duration::from_millis(1)), Err(Refusal::TimedOut));
            let (has_slept, pushed) = thread::scope(|s| {
                let (tell, told) = mpsc::channel();
                let tx = &tx;
                let call = s.spawn(move || {
                    tell.send(fs::canonicalize("/proc/thread-self/status").unwrap()).unwrap();
                    tx.try_push(()).map_err(|error| error.refusal())
                });
                let status = told.recv().unwrap();
                let is_asleep =
                    || fs::read_to_string(&status).is_ok_and(|s| s.contains("State:\tS"));
                eventually(|| call.is_finished() || is_asleep());
                let has_slept = !call.is_finished();
                IS_STALLED.store(false, SeqCst);
                (has_slept, call.join().unwrap())
            });
            assert!(pushed.is_ok() || kind == 2 && pushed == Err(Refusal::Busy));
            has_slept
        });
        tx.close();
        busy.join().unwrap();
    }
}

/// The wave keeps the end locked while it waits, and takes all the room there is.
#[test]
fn a_single_item_is_not_starved_by_waves() {
    let segment = Segment::<u64>::anonymous(8).unwrap();
    let [waves, single] = [(); 2].map(|()| segment.producer().unwrap());
    let rx = segment.consumer().unwrap();
    thread::scope(|s| {
        s.spawn(|| while waves.push_wave(wavequeue::Mask::first(8), &[0; 8]).is_ok() {});
        eventually(|| holder(&segment, PRODUCERS) != 0 && rx.len() == 8);
        s.spawn(|| single.push(1));
        let mut slowly = rx.iter().inspect(|_| thread::sleep(Duration::from_micros(200)));
        let has_come = slowly.by_ref().take(5000).any(|item| item == 1);
        rx.close();
        assert!(has_come);
    });
}
