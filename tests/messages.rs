//! The message queue, between threads and in segments alike.

#![cfg(not(any(loom, wavequeue_shuttle)))]

use std::collections::VecDeque;
use std::panic::catch_unwind;
use std::thread;
use std::time::Duration;
use wavequeue::message::{self, Consumer, Error, Producer};
use wavequeue::{CapacityError, Mask, Refusal};

const MOMENT: Duration = Duration::from_millis(5);

fn queues(bytes: usize) -> Vec<(Producer, Consumer)> {
    #[cfg(feature = "shm")]
    let segment = || wavequeue::shm::MessageSegment::anonymous(bytes).unwrap();
    #[cfg(feature = "shm")]
    // SAFETY: nothing else writes to the segment.
    let segments = [segment(), unsafe { segment().trust_peers() }]
        .map(|segment| (segment.producer().unwrap(), segment.consumer().unwrap()));
    #[cfg(not(feature = "shm"))]
    let segments = [];
    [message::bounded(bytes)].into_iter().chain(segments).collect()
}

fn bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
fn every_length_is_whole_and_aligned_at_every_slot() {
    for (tx, rx) in queues(112) {
        for (seed, len) in (0..20).flat_map(|_| 0..=tx.max_len()).enumerate() {
            let sent = bytes(seed as u64, len);
            let position = if seed % 2 == 0 {
                tx.try_push(&sent).unwrap()
            } else {
                let mut draft = tx.try_write(len).unwrap();
                assert!(draft.as_ptr().addr().is_multiple_of(8));
                draft.copy_from_slice(&sent);
                draft.commit().unwrap()
            };
            let message = rx.try_read().unwrap();
            assert_eq!((&*message, message.position()), (&*sent, position));
            assert!(message.as_ptr().addr().is_multiple_of(8) && !tx.is_handled(position));
            drop(message);
            assert!(tx.is_quiet());
        }
    }
}

/// The queue stays nearly full, and is large enough for its ends to fetch ahead.
#[test]
fn waves_of_one_length_and_of_several_come_whole_in_batches() {
    for (tx, rx) in queues(20_000) {
        let (mut rng, mut unread) = (fastrand::Rng::with_seed(1), VecDeque::new());
        for _ in 0..3000 {
            let (len, spread) = (rng.usize(..40), rng.usize(..2));
            let wave: Vec<_> =
                (0..20).map(|_| bytes(rng.u64(..), len + rng.usize(..=spread))).collect();
            let mask = Mask::from_bits(rng.u64(1..1 << 20));
            while tx.try_push_wave(mask, &wave) == Err(Refusal::Full.into()) {
                let (most, kept) = (rng.usize(1..30), rng.usize(..40));
                let mut batch = rx.try_read_batch(most).unwrap();
                assert!((1..=most).contains(&batch.len()));
                batch.truncate(kept);
                assert!(batch.iter().eq(unread.drain(..batch.len())));
            }
            unread.extend(mask.lanes().map(|lane| wave[lane].clone()));
        }
        assert!(unread.iter().all(|sent| *rx.try_read().unwrap() == **sent) && rx.is_empty());
    }
}

#[test]
fn what_could_never_fit_is_refused_with_both_sizes() {
    for (tx, rx) in queues(1000) {
        assert_eq!((tx.capacity(), rx.max_len()), (1008, 504));
        let error = tx.push(&[0; 505]).unwrap_err();
        assert_eq!(
            (error, error.refusal()),
            (Error::TooLarge { len: 505, max: 504 }, Refusal::TooLarge)
        );
        assert!(error.to_string().contains("505") && error.to_string().contains("504"));
        assert_eq!(
            tx.write(usize::MAX).unwrap_err(),
            Error::TooLarge { len: usize::MAX, max: 504 }
        );
        let wave = tx.push_wave(Mask::first(2), &[[0; 504]; 2]);
        assert_eq!(wave, Err(Error::TooLarge { len: 1024, max: 1008 }));
        let wave = tx.push_wave(Mask::first(2), &["one"]);
        assert_eq!(wave, Err(Refusal::MissingLane { lane: 1, len: 1 }.into()));
        assert!(rx.is_empty());
    }
    assert_eq!(message::try_bounded(0).unwrap_err(), CapacityError::Zero);
    assert_eq!(message::try_bounded(usize::MAX).unwrap_err(), CapacityError::TooLarge(usize::MAX));
}

#[test]
fn try_and_timed_calls_are_refused() {
    for (tx, rx) in queues(64) {
        assert_eq!(
            [rx.try_read().err(), rx.read_timeout(MOMENT).err()],
            [Refusal::Empty, Refusal::TimedOut].map(Some)
        );
        tx.push(&[1; 32]).unwrap();
        assert_eq!(tx.try_push(&[2; 17]), Err(Refusal::Full.into()));
        assert_eq!(tx.write_timeout(17, MOMENT).unwrap_err(), Refusal::TimedOut.into());
        assert_eq!(tx.quiet_timeout(MOMENT), Err(Refusal::TimedOut));
        let (_draft, _message) = (tx.try_write(16).unwrap(), rx.read().unwrap());
        assert_eq!(
            (tx.try_push(&[]), rx.try_read().err()),
            (Err(Refusal::Busy.into()), Some(Refusal::Busy))
        );
    }
}

#[test]
fn a_draft_sends_only_what_is_committed() {
    for (tx, rx) in queues(64) {
        tx.write(32).unwrap().fill(1);
        assert!(catch_unwind(|| tx.write(32).map(|_draft| panic!("planned"))).is_err());
        let mut draft = tx.write(32).unwrap();
        draft.fill(2);
        draft.truncate(3);
        assert_eq!(draft.commit().unwrap().get(), 2);

        let mut draft = tx.write(9).unwrap();
        draft.fill(3);
        rx.close();
        let error = draft.commit().unwrap_err();
        assert_eq!((error.refusal(), error.into_inner()), (Refusal::Closed, vec![3; 9]));
        assert_eq!(*rx.read().unwrap(), [2; 3]);
        assert_eq!(
            (rx.read().err(), tx.push(&[])),
            (Some(Refusal::Closed), Err(Refusal::Closed.into()))
        );
    }
}

#[test]
fn what_is_kept_cut_off_or_held_in_a_panic_is_read_again() {
    for (tx, rx) in queues(256) {
        tx.push_wave(Mask::from_bits(0b11010), &["-", "a", "-", "", "three words long!"]).unwrap();
        rx.read().unwrap().keep();
        assert!(catch_unwind(|| rx.read().map(|_message| panic!("planned"))).is_err());
        let mut batch = rx.read_batch(9).unwrap();
        assert!(
            batch.len() == 3 && batch.iter().eq(["a", "", "three words long!"].map(str::as_bytes))
        );
        batch.truncate(2);
        assert_eq!(batch.position().get(), 3);
        drop(batch);
        assert_eq!(*rx.read().unwrap(), *b"three words long!");
    }
}

#[test]
fn dropping_an_end_closes_a_queue_between_threads() {
    let (tx, rx) = message::bounded(64);
    tx.clone().push(b"last").unwrap();
    drop(tx);
    assert_eq!(*rx.read().unwrap(), *b"last");
    assert_eq!(rx.read().err(), Some(Refusal::Closed));

    let (tx, rx) = message::bounded(64);
    let position = tx.push(b"unread").unwrap();
    drop(rx);
    assert_eq!(tx.wait_handled(position), Err(Refusal::Deserted));
}

/// A message is its producer, its number, and bytes that depend on both.
#[test]
fn many_producers_and_consumers_lose_and_mix_nothing() {
    const EACH: u64 = 3000;
    let make = |id: u64| [&id.to_le_bytes()[..], &bytes(id, (id * 37 % 200) as usize)].concat();
    for (tx, rx) in queues(1024) {
        let mut ids: Vec<u64> = thread::scope(|s| {
            let consume = |most| {
                let mut ids = Vec::new();
                while let Ok(batch) = rx.read_batch(most) {
                    for got in batch.iter() {
                        ids.push(bytemuck::pod_read_unaligned(&got[..8]));
                        assert_eq!(got, make(ids[ids.len() - 1]));
                    }
                }
                assert!(
                    (0..3)
                        .all(|producer| ids.iter().filter(|&id| id / EACH == producer).is_sorted())
                );
                ids
            };
            let consumers = [1, 1, 5].map(|most| s.spawn(move || consume(most)));
            let producers = [
                s.spawn(|| (0..EACH).for_each(|id| _ = tx.push(&make(id)).unwrap())),
                s.spawn(|| {
                    for message in (EACH..2 * EACH).map(make) {
                        let mut draft = tx.write(message.len()).unwrap();
                        draft.copy_from_slice(&message);
                        draft.commit().unwrap();
                    }
                }),
                s.spawn(|| {
                    for id in (2 * EACH..3 * EACH).step_by(4) {
                        tx.push_wave(Mask::first(4), &[0, 1, 2, 3].map(|lane| make(id + lane)))
                            .unwrap();
                    }
                }),
            ];
            producers.into_iter().for_each(|producer| producer.join().unwrap());
            tx.close();
            consumers.into_iter().flat_map(|consumer| consumer.join().unwrap()).collect()
        });
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..3 * EACH));
    }
}

#[test]
fn short_messages_do_not_starve_a_long_one() {
    for (tx, rx) in queues(256) {
        while tx.try_push(&[0]).is_ok() {}
        thread::scope(|s| {
            s.spawn(|| while tx.push(&[0]).is_ok() {});
            s.spawn(|| tx.push(&[1; 128]));
            let has_come = (0..5000).any(|_| {
                thread::sleep(Duration::from_micros(200));
                rx.read().unwrap().len() == 128
            });
            rx.close();
            assert!(has_come);
        });
    }
}

#[test]
fn a_loop_that_ends_early_leaves_the_other_messages() {
    for (tx, rx) in queues(256) {
        tx.push_wave(Mask::first(4), &["a", "long enough for three words", "c", "d"]).unwrap();
        assert!(rx.read_batch(4).unwrap().iter().any(|message| message.len() > 1));
        assert!(!tx.is_quiet());
        _ = format!("{:?}", rx.read_batch(1).unwrap());
        assert_eq!(*rx.read().unwrap(), *b"d");
    }
}

#[test]
fn a_draft_sends_no_bytes_of_an_earlier_message() {
    // The third queue trusts its peers, and so skips the wiping.
    for (tx, rx) in queues(256).into_iter().take(2) {
        for _ in 0..9 {
            tx.push(&[0xff; 100]).unwrap();
            drop(rx.read());
            tx.write(100).unwrap().commit().unwrap();
            assert_eq!(*rx.read().unwrap(), [0; 100]);
        }
    }
}

#[test]
fn handles_tell_how_full_they_are() {
    for (tx, rx) in queues(64) {
        tx.push(&[1; 20]).unwrap();
        assert_eq!((rx.len(), rx.stats().len, rx.is_full()), (32, 32, false));
        tx.push(&[1; 24]).unwrap();
        tx.push_timeout(&[], Duration::ZERO).unwrap_err();
        assert_eq!((tx.is_full(), tx.stats().producer_waits), (true, 1));
        assert!(
            format!("{rx:?}")
                .contains("len: 64, capacity: 64, closed: false, waiting_producers: 0")
        );
    }
}
