//! Futures, iterators and waves, when another process misbehaves or the system refuses.

use crate::peer::{
    CONSUMERS, Name, PRODUCERS, Peer, Role, eventually, file_of, fork, holder, promptly, stay,
    word_at,
};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use wavequeue::shm::Segment;
use wavequeue::{Mask, Refusal, Select};

fn poll<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn sleeps() -> u64 {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

/// The word says what it would if a process had been stopped in the middle of a push.
#[test]
fn a_poll_does_not_wait_for_a_stopped_process() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    let (_stopped, tx) = (segment.producer().unwrap(), segment.producer().unwrap());
    file_of(&segment).write_all_at(&1u64.to_ne_bytes(), PRODUCERS).unwrap();
    assert_eq!(tx.try_push(1).unwrap_err().refusal(), Refusal::Busy);
    let before = sleeps();
    assert!((0..100).all(|_| poll(tx.push_async(1)).is_pending()));
    // A poll that waited would nap dozens of times. These meet only the notifier's lock.
    assert!(sleeps() - before < 300);
}

#[test]
fn a_future_and_a_select_say_that_no_thread_could_be_started() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    fork(|| {
        let (tx, rx, mut select) =
            (segment.producer().unwrap(), segment.consumer().unwrap(), Select::new());
        // SAFETY: plain system calls, which affect only this child. Root is exempt from the limit.
        unsafe {
            libc::setuid(65534);
            libc::setrlimit(libc::RLIMIT_NPROC, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        }
        select.consumer(&rx);
        assert_eq!(poll(rx.pop_async()), Poll::Ready(Err(Refusal::NoThread)));
        assert_eq!(select.ready(), Err(Refusal::NoThread));
        tx.push(7).unwrap();
        assert_eq!((select.ready(), poll(rx.pop_async())), (Ok(0), Poll::Ready(Ok(7))));
    })
    .finish();
}

#[test]
fn an_iterator_does_not_take_damage_for_the_end() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    let rx = segment.consumer().unwrap();
    file_of(&segment).write_all_at(&(9u64 << 16).to_ne_bytes(), PRODUCERS).unwrap();
    let loops: &[&dyn Fn()] = &[
        &|| _ = rx.iter().count(),
        &|| _ = rx.try_iter().count(),
        &|| _ = rx.clone().into_iter().count(),
        #[cfg(feature = "stream")]
        &|| {
            _ = poll(std::future::poll_fn(|cx| {
                futures_core::Stream::poll_next(pin!(rx.clone()), cx)
            }))
        },
    ];
    for run in loops {
        let message =
            catch_unwind(AssertUnwindSafe(run)).unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains(&Refusal::Damaged.to_string()));
    }
}

#[test]
fn a_wave_is_refused_for_another_processs_wave_only_while_that_lives() {
    let name = Name::new();
    let segment = Segment::<u64>::create(&name, 4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    tx.push_slice(&[1; 3]).unwrap();
    let child = Peer::start(Role::PushWave, &name);
    assert_eq!(rx.pop_wave(Mask::first(4), &mut [0; 4]), Err(Refusal::Deadlock));
    child.kill();
    std::thread::scope(|s| {
        let pop = s.spawn(|| rx.pop_wave(Mask::first(4), &mut [0; 4]));
        eventually(|| word_at(&segment, PRODUCERS) & 1 << 13 != 0 || pop.is_finished());
        tx.push(1).unwrap();
        assert_eq!(pop.join().unwrap(), Ok(Mask::first(4)));
    });
}

#[test]
fn a_process_that_can_no_longer_see_deaths_is_refused_and_does_not_wait_for_ever() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    tx.push(1).unwrap();
    let doomed = fork(|| stay(rx.read(1).unwrap()));
    eventually(|| holder(&segment, CONSUMERS) != 0);
    fork(|| {
        assert_eq!(rx.try_pop(), Err(Refusal::Busy));
        // SAFETY: this child uses no descriptor of its own afterwards.
        (3..1024).for_each(|number| _ = unsafe { libc::close(number) });
        assert_eq!(promptly(|| rx.pop()), Err(Refusal::NoSeat));
    })
    .finish();
    drop(doomed);
    assert_eq!(rx.pop(), Ok(1));
}

#[test]
fn futures_that_never_wait_for_long_still_get_past_a_dead_holder() {
    let name = Name::new();
    let segment = Segment::<u64>::create(&name, 4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    tx.push(7).unwrap();
    Peer::start(Role::HoldBatch, &name).kill();
    let moment = std::time::Duration::from_millis(10);
    eventually(|| {
        std::thread::sleep(moment);
        let mut future = pin!(rx.pop_async());
        let is_ready = poll(future.as_mut()) == Poll::Ready(Ok(7));
        std::thread::sleep(moment);
        is_ready
    });
}

#[test]
fn a_childs_select_sees_an_idle_end_beside_a_busy_one() {
    let segments = [(); 2].map(|()| Segment::<u64>::anonymous(1).unwrap());
    let ends = segments.each_ref().map(|it| (it.producer().unwrap(), it.consumer().unwrap()));
    let mut select = Select::new();
    ends.iter().for_each(|(_, rx)| _ = select.consumer(rx));
    assert!(poll(select.ready_async()).is_pending());
    ends[0].0.push(1).unwrap();
    assert_eq!(select.ready(), Ok(0));
    fork(|| {
        ends[1].0.push(1).unwrap();
        assert!((0..2).any(|_| select.ready() == Ok(1)));
    })
    .finish();
}
