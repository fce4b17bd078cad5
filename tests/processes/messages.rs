//! The message segment: its bytes, damage to them, and peers that die or stop. Never change
//! `messages1.bin`.

#![cfg(target_endian = "little")]

use crate::peer::{CONSUMERS, Name, PRODUCERS, eventually, file_of, fork, holder, promptly};
use crate::peer::{stay, word_at};
use std::fs;
use std::os::unix::fs::FileExt;
use std::time::Duration;
use wavequeue::shm::{Error, MessageSegment, Segment};
use wavequeue::{Refusal, Select, message};

/// A queue of 128 bytes. Messages of 60 and 16 bytes went in and came out. Then came those of
/// [`STORED`], of which the first runs into the overhang, and a consumer died reading it.
const IMAGE: &[u8] = include_bytes!("messages1.bin");
const STORED: [&[u8]; 3] = [b"this one runs past the end of the ring", b"", b"last"];
const SLOTS: u64 = 384;

fn open(bytes: &[u8]) -> Result<MessageSegment, Error> {
    let name = Name::new();
    fs::write(name.path(), bytes).unwrap();
    MessageSegment::open(&name)
}

fn ends(segment: &MessageSegment) -> (message::Producer, message::Consumer) {
    (segment.producer().unwrap(), segment.consumer().unwrap())
}

#[test]
fn the_version_1_image_opens_and_works() {
    let (tx, rx) = ends(&open(IMAGE).unwrap());
    assert_eq!((tx.capacity(), tx.max_len()), (128, 64));
    assert_eq!(tx.try_push(&[7; 48]).unwrap().get(), 28);
    assert_eq!(tx.try_push(&[]).unwrap_err().refusal(), Refusal::Full);
    for expected in STORED.into_iter().chain([&[7; 48][..]]) {
        assert_eq!(*rx.try_read().unwrap(), *expected);
    }
    assert!(rx.is_empty());
}

#[test]
fn offsets_are_pinned() {
    let segment = MessageSegment::anonymous(50).unwrap();
    let ((tx, rx), word) = (ends(&segment), |offset| word_at(&segment, offset));
    assert_eq!(file_of(&segment).metadata().unwrap().len(), SLOTS + 64 + 32);
    assert_eq!([8, 16, 24, 32].map(word), [3 << 32 | 1, 8, 8, 8]);
    for len in [32, 1] {
        tx.push(&vec![1; len]).unwrap();
        drop(rx.read());
    }
    tx.push(b"overhang").unwrap();
    tx.push(b"").unwrap();
    let length = |len: u32| u64::from(!len) << 32 | u64::from(len);
    let expected = [length(8), u64::from_le_bytes(*b"overhang"), length(0)];
    assert_eq!([7, 8, 1].map(|slot| word(SLOTS + 8 * slot)), expected);
    assert_eq!([PRODUCERS, CONSUMERS].map(word), [10 << 16, 7 << 16]);
}

#[test]
fn other_kinds_and_bad_capacities_are_refused() {
    let queue = file_of(Segment::<u64>::anonymous(8).unwrap());
    assert!(matches!(MessageSegment::from_fd(queue.into()), Err(Error::Kind("message queue"))));
    let messages = file_of(MessageSegment::anonymous(64).unwrap());
    assert!(matches!(Segment::<u64>::from_fd(messages.into()), Err(Error::Kind("queue"))));
    for (capacity, cause) in [(0, "out of range"), (15, "out of range"), (18, "too short")] {
        let mut image = IMAGE.to_vec();
        image[32] = capacity;
        assert!(open(&image).unwrap_err().to_string().contains(cause));
    }
    assert!(matches!(open(&IMAGE[..IMAGE.len() - 1]), Err(Error::TooShort { .. })));
    assert!(MessageSegment::anonymous(0).unwrap_err().to_string().contains("zero"));
}

/// The array of a segment of this capacity ends with its mapping's last page.
const TO_THE_PAGE: usize = (3 * 4096 - SLOTS as usize) / 3 * 2;

#[test]
fn a_damaged_length_is_reported_after_the_messages_before_it() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let segment = MessageSegment::anonymous(TO_THE_PAGE).unwrap();
        let (tx, rx) = ends(&segment);
        let offset = SLOTS + 8 * tx.push(b"sound").unwrap().get();
        tx.push(&[0; 100]).unwrap();
        // Random bytes, one flipped bit, or a well-formed length that is longer than what was sent.
        let len = 105 + (rng.u32(..u32::MAX - 105) >> rng.u8(..32));
        let choices = [
            rng.u64(..),
            word_at(&segment, offset) ^ 1 << rng.u8(..64),
            u64::from(!len) << 32 | u64::from(len),
        ];
        file_of(&segment).write_all_at(&choices[rng.usize(..3)].to_le_bytes(), offset).unwrap();
        assert!(rx.try_read_batch(9).unwrap().iter().eq([b"sound"]));
        assert_eq!([rx.read().err(), rx.try_read_batch(9).err()], [Some(Refusal::Damaged); 2]);
    }
}

#[test]
fn random_cursors_and_lengths_lead_nowhere_outside() {
    let (mut rng, mut read, mut damaged) = (fastrand::Rng::with_seed(4), 0, 0);
    for round in 0..300 {
        let segment = MessageSegment::anonymous(TO_THE_PAGE).unwrap();
        // SAFETY: the file is written only before the handles exist.
        let segment = if round % 2 == 0 { unsafe { segment.trust_peers() } } else { segment };
        let lengths = (0..TO_THE_PAGE / 8 * 3 / 2).map(|_| rng.u32(..5000) >> rng.u8(..10));
        let array: Vec<u32> = lengths.flat_map(|len| [len, !len]).collect();
        file_of(&segment).write_all_at(bytemuck::cast_slice(&array), SLOTS).unwrap();
        let head = rng.u64(..4000);
        for (end, cursor) in [(CONSUMERS, head), (PRODUCERS, head + rng.u64(..1100))] {
            file_of(&segment).write_all_at(&(cursor << 16).to_le_bytes(), end).unwrap();
        }
        let (tx, rx) = ends(&segment);
        for _ in 0..20 {
            match rx.try_read_batch(rng.usize(1..9)) {
                Ok(batch) => {
                    read += batch
                        .iter()
                        .map(<[u8]>::to_vec)
                        .inspect(|bytes| assert!(bytes.len() <= rx.max_len()))
                        .count()
                }
                Err(refusal) => damaged += usize::from(refusal == Refusal::Damaged),
            }
            _ = tx.try_push(&vec![0; rng.usize(..=tx.max_len())]);
        }
    }
    assert!(read > 100 && damaged > 100, "{read} read, {damaged} damaged");
}

#[test]
fn killed_senders_use_up_no_room() {
    let segment = MessageSegment::anonymous(4096).unwrap();
    let (tx, rx) = ends(&segment);
    for _ in 0..20 {
        let sender = fork(|| stay(tx.write(2048).unwrap()));
        eventually(|| holder(&segment, PRODUCERS) != 0);
        drop(sender);
        tx.try_push(&[1; 2048]).unwrap();
        assert_eq!(*rx.try_read().unwrap(), [1; 2048]);
    }
}

#[test]
fn a_dead_consumers_message_goes_whole_to_the_next() {
    let segment = MessageSegment::anonymous(4096).unwrap();
    let (tx, rx) = ends(&segment);
    let position = tx.push(&[9; 2000]).unwrap();
    let reader = fork(|| stay(rx.read().unwrap()));
    eventually(|| holder(&segment, CONSUMERS) != 0);
    drop(reader);
    assert!(!tx.is_handled(position));
    let message = promptly(|| rx.read()).unwrap();
    assert_eq!((&*message, message.position()), (&[9; 2000][..], position));
}

#[test]
fn a_sender_that_is_stopped_while_it_waits_holds_up_nobody() {
    let segment = MessageSegment::anonymous(64).unwrap();
    let (tx, _rx) = ends(&segment);
    tx.push(&[1; 32]).unwrap();
    let sender = fork(|| _ = tx.push(&[2; 32]));
    eventually(|| word_at(&segment, CONSUMERS) >> 13 & 1 == 1);
    sender.stop();
    assert!(tx.try_push(&[3; 16]).is_ok());
}

#[test]
fn the_last_messages_come_before_deserted() {
    let segment = MessageSegment::anonymous(64).unwrap().fail_when_deserted();
    let rx = segment.consumer().unwrap();
    segment.producer().unwrap().push(b"last").unwrap();
    assert_eq!(*rx.read().unwrap(), *b"last");
    eventually(|| rx.is_deserted());
    let refusals = [rx.try_read().err(), rx.read().err(), rx.read_timeout(Duration::ZERO).err()];
    assert_eq!(refusals, [Some(Refusal::Deserted); 3]);
}

#[test]
fn a_select_that_never_sleeps_gets_past_a_dead_reader() {
    let segment = MessageSegment::anonymous(64).unwrap();
    let ((tx, rx), mut select) = (ends(&segment), Select::new());
    select.consumer(&rx);
    tx.push(b"held").unwrap();
    let reader = fork(|| stay(rx.read().unwrap()));
    eventually(|| holder(&segment, CONSUMERS) != 0);
    assert_eq!(select.try_ready(), Err(Refusal::Empty));
    drop(reader);
    assert_eq!(select.try_ready(), Ok(0));
}

/// The room for the long one takes many milliseconds to build up.
#[test]
fn a_process_that_polls_with_short_messages_does_not_starve_a_long_one() {
    let segment = MessageSegment::anonymous(4096).unwrap();
    let (tx, rx) = ends(&segment);
    while tx.try_push(&[0]).is_ok() {}
    let _flood = fork(|| {
        loop {
            _ = tx.try_push(&[0]);
        }
    });
    let _long = fork(|| _ = tx.push(&[1; 2048]));
    assert!((0..10_000).any(|_| {
        std::thread::sleep(Duration::from_micros(200));
        rx.read().unwrap().len() == 2048
    }));
}
