//! Sleeping, waking, giving up, and who goes first.

use crate::{MOMENT, both, settle};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Instant;
use wavequeue::{Mask, Refusal};

#[test]
fn one_pop_wakes_every_producer_that_fits() {
    for (tx, rx) in both(4) {
        tx.push_slice(&[0; 4]).unwrap();
        thread::scope(|s| {
            (0..4).for_each(|_| _ = s.spawn(|| tx.push(1).unwrap()));
            settle();
            assert_eq!(rx.pop_slice(&mut [0; 4]), Ok(4));
        });
        assert_eq!(rx.try_iter().collect::<Vec<_>>(), [1; 4]);
    }
}

#[test]
fn try_and_timed_calls_return_behind_sleepers_and_leave_no_hole() {
    for (tx, rx) in both(1) {
        tx.push(0).unwrap();
        thread::scope(|s| {
            s.spawn(|| tx.push(1).unwrap());
            settle();
            let timed =
                [(); 20].map(|()| s.spawn(|| tx.push_timeout(8, MOMENT).unwrap_err().refusal()));
            s.spawn(|| tx.push(1).unwrap());
            assert_eq!(tx.try_push(9).unwrap_err().refusal(), Refusal::Full);
            assert_eq!(timed.map(|call| call.join().unwrap()), [Refusal::TimedOut; 20]);
            assert!(rx.iter().take(3).eq([0, 1, 1]));
        });
        tx.try_push(2).unwrap();
        assert!(rx.try_iter().eq([2]));
    }
}

#[test]
fn a_timed_call_does_not_give_up_early() {
    for (_tx, rx) in both::<u8>(1) {
        let start = Instant::now();
        assert_eq!(rx.pop_timeout(MOMENT), Err(Refusal::TimedOut));
        assert!(start.elapsed() >= MOMENT);
    }
}

#[test]
fn a_producer_paused_in_mid_push_holds_up_no_consumer() {
    for (tx, rx) in both(4) {
        let (pause, paused) = std::sync::mpsc::channel::<()>();
        thread::scope(|s| {
            tx.push_slice(&[1, 2]).unwrap();
            // One waits for room as a wave, and the other inside its iterator.
            s.spawn(|| tx.push_wave(Mask::first(4), &[3; 4]).unwrap());
            s.spawn(|| tx.push_iter(paused.into_iter().map(|()| 0)).unwrap());
            settle();
            assert_eq!((rx.try_pop(), rx.try_pop()), (Ok(1), Ok(2)));
            drop(pause);
        });
        assert!(rx.try_iter().eq([3; 4]));
    }
}

#[test]
fn a_sleeping_consumer_makes_no_empty_false() {
    for (tx, rx) in both(2) {
        thread::scope(|s| {
            let sleeper = s.spawn(|| rx.pop().unwrap());
            settle();
            tx.push_slice(&[1, 2]).unwrap();
            assert_eq!(rx.try_pop().unwrap() + sleeper.join().unwrap(), 3);
        });
    }
}

#[test]
fn a_waiting_wave_makes_smaller_try_calls_busy_and_not_full() {
    for (tx, rx) in both(4) {
        tx.push(0).unwrap();
        thread::scope(|s| {
            s.spawn(|| tx.push_wave(Mask::first(4), &[1; 4]).unwrap());
            // Until the wave has arrived, each push goes in, and a pop undoes it.
            let refusal = loop {
                match tx.try_push(0) {
                    Ok(_) => assert_eq!(rx.pop(), Ok(0)),
                    Err(error) => break error.refusal(),
                }
            };
            assert_eq!((refusal, rx.pop()), (Refusal::Busy, Ok(0)));
        });
    }
}

#[test]
fn a_wave_is_not_starved_by_smaller_calls() {
    for (tx, rx) in both(64) {
        let done = AtomicBool::new(false);
        thread::scope(|s| {
            s.spawn(|| while tx.push(0).is_ok() {});
            s.spawn(|| while tx.push(0).is_ok() {});
            s.spawn(|| {
                while !done.load(Relaxed) {
                    _ = tx.try_push(0)
                }
            });
            settle();
            s.spawn(|| tx.push_wave(Mask::ALL, &[1; 64]).unwrap());
            // A slow consumer, so that the queue never has room for the wave by chance.
            let mut items = rx.iter().inspect(|_| thread::sleep(MOMENT / 1000));
            assert!(items.by_ref().skip_while(|&item| item == 0).take(64).eq([1; 64]));
            done.store(true, Relaxed);
            rx.close();
        });
    }
}

#[test]
fn a_busy_producer_does_not_starve_another() {
    for (tx, rx) in both(1) {
        thread::scope(|s| {
            s.spawn(|| while tx.push(0).is_ok() {});
            settle();
            s.spawn(|| tx.push(1).unwrap());
            assert!(rx.iter().any(|item| item == 1));
            rx.close();
        });
    }
}

#[test]
fn ticketed_serves_in_order_of_arrival() {
    // Only a thread's own slowness to arrive can put it out of order, so give them ever longer.
    let in_order = |pause| {
        let (tx, rx) = wavequeue::ticketed(1);
        tx.push(0).unwrap();
        thread::scope(|s| {
            for item in 1..8 {
                let tx = &tx;
                s.spawn(move || {
                    if item % 2 == 0 { tx.push(item) } else { tx.push_timeout(item, MOMENT * 9999) }
                });
                tx.push_timeout(99, MOMENT / 4).unwrap_err();
                thread::sleep(pause);
            }
            thread::sleep(pause);
            rx.iter().take(8).collect::<Vec<_>>() == [0, 1, 2, 3, 4, 5, 6, 7]
        })
    };
    assert!([1, 5, 25].into_iter().any(|scale| in_order(MOMENT * scale)));
}
