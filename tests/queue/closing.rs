//! Closing: what was accepted is delivered, and what was refused goes back.

use crate::{both, settle};
use std::thread;
use wavequeue::{Mask, Refusal};

#[test]
fn a_close_does_not_overtake_data() {
    for _ in 0..200 {
        for (tx, rx) in both(1) {
            thread::scope(|s| {
                s.spawn(|| tx.push(7).map(|_| tx.close()));
                assert_eq!((rx.pop(), rx.pop()), (Ok(7), Err(Refusal::Closed)));
            });
        }
    }
}

#[test]
fn a_close_under_a_batch_returns_the_sleepers_value() {
    for (tx, rx) in both(1) {
        tx.push(String::from("held")).unwrap();
        let batch = rx.read(1).unwrap();
        thread::scope(|s| {
            let sleeper = s.spawn(|| tx.push(String::from("mine")));
            settle();
            rx.close();
            assert_eq!(sleeper.join().unwrap().unwrap_err().into_inner(), "mine");
        });
        assert!(batch.iter().eq(["held"]));
    }
}

#[test]
fn a_close_wakes_every_sleeper() {
    for (tx, rx) in both::<u8>(1) {
        thread::scope(|s| {
            let sleepers = [(); 5].map(|()| s.spawn(|| rx.pop()));
            settle();
            tx.close();
            assert_eq!(sleepers.map(|sleeper| sleeper.join().unwrap()), [Err(Refusal::Closed); 5]);
        });
    }
}

#[test]
fn a_cut_slice_says_how_many_went_in() {
    for (tx, rx) in both(4) {
        thread::scope(|s| {
            let pusher = s.spawn(|| tx.push_slice(&[1, 2, 3, 4, 5, 6]));
            while rx.len() < 4 {
                thread::yield_now();
            }
            rx.close();
            let error = pusher.join().unwrap().unwrap_err();
            assert_eq!((error.pushed(), error.refusal()), (4, Refusal::Closed));
        });
        assert!(rx.into_iter().eq(1..=4));
    }
}

#[test]
fn the_last_items_go_to_the_lowest_lanes() {
    for (tx, rx) in both(8) {
        tx.push_slice(&[1, 2]).unwrap();
        drop(tx);
        let (mask, mut lanes) = (Mask::from_bits(0b1110), [0; 4]);
        assert_eq!(
            (rx.pop_wave(mask, &mut lanes), lanes),
            (Ok(Mask::from_bits(0b0110)), [0, 1, 2, 0])
        );
        assert_eq!(rx.pop_wave(mask, &mut lanes), Err(Refusal::Closed));
    }
}

#[test]
fn only_the_last_handle_of_an_end_closes() {
    for (tx, rx) in both(2) {
        drop((tx.clone(), rx.clone()));
        let position = tx.push(1).unwrap();
        assert!(!tx.is_closed() && !tx.is_deserted() && !rx.is_deserted());
        drop(rx);
        assert!(tx.is_closed() && tx.is_deserted());
        assert_eq!(tx.push(2).unwrap_err().into_inner(), 2);
        assert_eq!(tx.wait_handled(position), Err(Refusal::Deserted));
    }
}

#[test]
fn a_close_in_full_flight_loses_nothing() {
    for round in 0..50 {
        for (tx, rx) in both(8) {
            thread::scope(|s| {
                let producers = [(); 3].map(|()| {
                    s.spawn(|| (0..).take_while(|&item| tx.push(Box::new(item)).is_ok()).count())
                });
                let consumer = s.spawn(|| rx.iter().count());
                let mine = rx.iter().take(round).count();
                rx.close();
                let accepted: usize =
                    producers.map(|producer| producer.join().unwrap()).iter().sum();
                assert_eq!(accepted, mine + consumer.join().unwrap());
            });
        }
    }
}
