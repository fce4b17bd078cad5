//! The ticket lock between real threads. `tests/loom/order.rs` checks its order.

use std::thread;
use std::time::Duration;
use wavequeue::TicketLock;

#[test]
fn excludes_a_busy_thread() {
    let lock = TicketLock::new(0);
    thread::scope(|s| {
        (0..2).for_each(|_| _ = s.spawn(|| (0..70_000).for_each(|_| *lock.lock() += 1)))
    });
    assert_eq!(lock.into_inner(), 140_000);
}

#[test]
fn a_guard_unlocks_on_drop_and_on_panic() {
    let lock = TicketLock::new(1);
    let guard = lock.lock();
    assert!(lock.try_lock().is_none() && lock.lock_timeout(Duration::from_millis(1)).is_none());
    drop(guard);
    assert!(thread::scope(|s| s.spawn(|| panic!("holding {:?}", lock.lock())).join()).is_err());
    assert_eq!(lock.try_lock().as_deref(), Some(&1));
}

#[test]
fn waiters_that_give_up_strand_nobody() {
    let lock = TicketLock::new(0);
    let add = |round: u64| {
        let guard = match round % 3 {
            0 => Some(lock.lock()),
            1 => lock.try_lock(),
            _ => lock.lock_timeout(Duration::from_micros(round % 50)),
        };
        guard.map(|mut count| *count += 1).is_some()
    };
    let work = || (0..1000).filter(|&round| add(round)).count();
    let added: usize = thread::scope(|s| {
        [(); 8].map(|()| s.spawn(work)).map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert_eq!(lock.try_lock().as_deref(), Some(&added));
}
