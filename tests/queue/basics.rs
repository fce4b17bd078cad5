//! What one thread can see.

use crate::both;
use std::time::Duration;
use wavequeue::{CapacityError, Mask, Position, Refusal};

#[test]
fn holds_exactly_its_capacity_for_a_thousand_laps() {
    for capacity in [1, 3, 6, 64] {
        for (tx, rx) in both(capacity) {
            assert_eq!((tx.capacity(), rx.capacity()), (capacity, capacity));
            for lap in 0..1000 {
                (0..capacity).for_each(|i| _ = tx.try_push((lap, i)).unwrap());
                assert_eq!(
                    (tx.len(), tx.try_push((0, 0)).unwrap_err().refusal()),
                    (capacity, Refusal::Full)
                );
                assert!(rx.try_iter().eq((0..capacity).map(|i| (lap, i))));
                assert_eq!((rx.is_empty(), rx.try_pop()), (true, Err(Refusal::Empty)));
            }
        }
    }
}

#[test]
fn impossible_capacities_are_refused() {
    for make in [wavequeue::try_bounded::<u64>, wavequeue::try_ticketed] {
        assert_eq!(make(0).unwrap_err(), CapacityError::Zero);
        assert_eq!(make(usize::MAX).unwrap_err(), CapacityError::TooLarge(usize::MAX));
        assert_eq!(make(1 << 46).unwrap_err(), CapacityError::NoMemory(1 << 49));
    }
}

#[test]
#[should_panic(expected = "the capacity must not be zero")]
fn a_capacity_of_zero_panics_with_the_cause() {
    let _ = wavequeue::bounded::<u8>(0);
}

#[test]
fn zero_sized_items_are_counted() {
    for (tx, rx) in both(256) {
        assert_eq!(tx.try_push_slice(&[(); 300]).unwrap_err().pushed(), 256);
        assert_eq!(tx.try_push(()).unwrap_err().refusal(), Refusal::Full);
        assert_eq!(rx.try_iter().count(), 256);
    }
}

#[test]
fn over_aligned_items_lie_aligned() {
    #[derive(Clone, Copy)]
    #[repr(align(128))]
    struct Line(u8);
    #[derive(Clone, Copy)]
    #[repr(align(4096))]
    struct Page(u8);

    fn check<T: Copy + Send>(make: fn(u8) -> T, get: fn(&T) -> u8) {
        for (tx, rx) in both(3) {
            tx.push_iter((0..3).map(make)).unwrap();
            let batch = rx.read(3).unwrap();
            assert!(batch.iter().all(|item| std::ptr::from_ref(item).is_aligned()));
            assert!(batch.iter().map(get).eq(0..3));
        }
    }
    check(Line, |item| item.0);
    check(Page, |item| item.0);
}

#[test]
fn no_value_is_reserved() {
    for (tx, rx) in both(4) {
        for value in [0, u64::MAX, 0] {
            tx.push_slice(&[value; 4]).unwrap();
            assert_eq!(rx.try_iter().collect::<Vec<_>>(), [value; 4]);
        }
    }
}

#[test]
fn a_wave_lands_in_lane_order_by_rank() {
    let lanes: Vec<usize> = (0..64).collect();
    for (tx, rx) in both(5) {
        for active in [&[0, 31, 32, 63][..], &[63], &[3, 17, 40]] {
            let mask = Mask::from_bits(active.iter().map(|lane| 1 << lane).sum());
            tx.push_wave(mask, &lanes).unwrap();
            let mut out = [99; 64];
            assert_eq!(rx.pop_wave(mask, &mut out), Ok(mask));
            assert!(
                (0..64).all(|lane| out[lane] == if active.contains(&lane) { lane } else { 99 })
            );
        }
        assert_eq!(tx.push_wave(Mask::NONE, &[]), Ok(Position::default()));
        assert_eq!(rx.pop_wave(Mask::NONE, &mut []), Ok(Mask::NONE));
        assert_eq!(tx.push(0).unwrap().get(), 9);
    }
}

#[test]
fn a_bad_wave_is_refused_at_once_and_changes_nothing() {
    for (tx, rx) in both(16) {
        tx.push(1).unwrap();
        let (too_wide, missing) = (
            Refusal::TooWide { lanes: 64, capacity: 16 },
            Refusal::MissingLane { lane: 9, len: 9 },
        );
        assert_eq!(tx.push_wave(Mask::ALL, &[0; 64]), Err(too_wide));
        assert_eq!(rx.pop_wave(Mask::ALL, &mut [0; 64]), Err(too_wide));
        assert_eq!(tx.push_wave(Mask::from_bits(1 << 9), &[0; 9]), Err(missing));
        assert_eq!(rx.pop_wave(Mask::from_bits(1 << 9), &mut [0; 9]), Err(missing));
        assert_eq!(tx.try_push_wave(Mask::first(16), &[0; 16]), Err(Refusal::Full));
        assert_eq!(rx.try_pop_wave(Mask::first(2), &mut [0; 2]), Err(Refusal::Empty));
        assert_eq!(rx.try_iter().collect::<Vec<_>>(), [1]);
    }
}

#[test]
fn a_batch_is_handled_when_it_is_dropped() {
    for (tx, rx) in both(4) {
        tx.push_slice(&[0, 0, 0]).unwrap();
        drop(rx.read(3).unwrap());
        let [first, last] = [&[1, 2][..], &[3]].map(|items| tx.push_slice(items).unwrap());
        let mut batch = rx.read(9).unwrap();
        assert_eq!((batch.as_slices(), batch.position()), ((&[1][..], &[2, 3][..]), last));
        assert_eq!(rx.try_pop(), Err(Refusal::Busy));
        assert_eq!(tx.wait_handled_timeout(first, Duration::ZERO), Err(Refusal::TimedOut));
        batch.truncate(2);
        drop(batch);
        assert_eq!(
            (tx.is_handled(first), tx.is_handled(last), tx.is_quiet()),
            (true, false, false)
        );
        assert_eq!((rx.pop(), tx.quiet()), (Ok(3), Ok(())));
    }
}

#[test]
fn a_position_that_no_push_has_reached_is_not_handled() {
    for (tx, rx) in both(2) {
        for popped in 0..7 {
            for number in [0, 1, 2, 3, 5, 100, 1 << 48, (1 << 48) + 1] {
                assert_eq!(tx.is_handled(Position::new(number)), number <= popped, "{number}");
            }
            tx.push(()).unwrap();
            rx.pop().unwrap();
        }
    }
}

#[test]
fn old_positions_stay_handled_when_the_cursors_wrap() {
    let items = [(); (1 << 46) - 1];
    for (tx, rx) in both(1 << 46) {
        let first = tx.push(()).unwrap();
        rx.pop().unwrap();
        for _ in 0..9 {
            let last = tx.push_slice(&items).unwrap();
            assert!(!tx.is_handled(last) && !tx.is_quiet());
            assert_eq!(rx.read(items.len()).unwrap().position(), last);
            assert!([Position::default(), first, last].iter().all(|&old| tx.is_handled(old)));
        }
    }
}

#[test]
fn the_longest_timeout_does_not_overflow() {
    for (tx, rx) in both(1) {
        tx.push_slice_timeout(&[1], Duration::MAX).unwrap();
        assert_eq!(rx.pop_timeout(Duration::MAX), Ok(1));
    }
}

#[test]
fn stats_count_the_calls_that_waited() {
    for (tx, rx) in both(1) {
        tx.push(1).unwrap();
        tx.try_push(2).unwrap_err();
        tx.push_timeout(2, Duration::ZERO).unwrap_err();
        let stats = rx.stats();
        assert_eq!((stats.len, stats.producer_waits, stats.consumer_waits), (1, 1, 0));
    }
}

#[test]
fn handles_and_errors_ask_little_of_their_items() {
    struct Opaque(std::cell::Cell<u8>);
    fn is_handle(_: &(impl Clone + Send + Sync + std::fmt::Debug)) {}

    let (tx, rx) = wavequeue::bounded(1);
    is_handle(&tx);
    is_handle(&rx);
    tx.close();
    let error = tx.push(Opaque(7.into())).unwrap_err();
    assert_eq!(
        format!("{error}: {error:?}"),
        "the queue is closed: PushError { refusal: Closed, .. }"
    );
    assert_eq!(error.into_inner().0.get(), 7);
}
