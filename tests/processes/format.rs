//! The bytes of format version 1, as docs/processes.md gives them. Never change `version1.bin`.

#![cfg(target_endian = "little")]

use crate::peer::{CONSUMERS, Name, PRODUCERS, file_of, word_at};
use std::fs;
use std::os::unix::fs::FileExt;
use wavequeue::Refusal;
use wavequeue::shm::{Error, Segment};

/// A queue of five `[u32; 3]`. Items 1 to 12 went in, each `[n, 100 * n, !n]`, and eight came out.
/// Then a consumer died holding a batch.
const IMAGE: &[u8] = include_bytes!("version1.bin");

fn open<T: bytemuck::Pod>(bytes: &[u8]) -> Result<Segment<T>, Error> {
    let name = Name::new();
    fs::write(name.path(), bytes).unwrap();
    Segment::open(&name)
}

/// Why the image does not open with `bytes` at `offset`.
fn complaint(offset: usize, bytes: &[u8]) -> String {
    let mut image = IMAGE.to_vec();
    image[offset..][..bytes.len()].copy_from_slice(bytes);
    open::<[u32; 3]>(&image).unwrap_err().to_string()
}

#[test]
fn the_version_1_image_opens_and_works() {
    let item = |n: u32| [n, 100 * n, !n];
    let segment = open::<[u32; 3]>(IMAGE).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    assert_eq!((rx.capacity(), rx.len()), (5, 4));
    assert_eq!(tx.try_push(item(13)).unwrap().get(), 13);
    assert_eq!(tx.try_push(item(14)).unwrap_err().refusal(), Refusal::Full);
    assert!(rx.try_iter().eq((9..=13).map(item)));
}

#[test]
fn offsets_are_pinned() {
    let segment = Segment::<[u32; 4]>::anonymous(3).unwrap();
    let word = |offset| word_at(&segment, offset);
    assert_eq!(file_of(&segment).metadata().unwrap().len(), 384 + 3 * 16);
    assert_eq!(&word(0).to_le_bytes(), b"WAVEQUEU");
    assert_eq!([8, 16, 24, 32, 48].map(word), [1 << 32 | 1, 16, 4, 3, 0]);
    assert_ne!(word(40), word_at(Segment::<[u32; 4]>::anonymous(3).unwrap(), 40));
    assert!((48..384).step_by(8).all(|offset| word(offset) == 0));

    let tx = segment.producer().unwrap();
    assert_eq!(word(48), 1);
    let rx = segment.consumer().unwrap();
    assert_eq!(word(48), 1 << 32 | 1);
    for n in 1..=4 {
        tx.try_push([n, 0, 0, 0]).unwrap();
        rx.try_pop().unwrap();
    }
    tx.try_push([5, 0, 0, 0]).unwrap();
    assert_eq!([384, 400, 416].map(word), [4, 5, 3]);
    assert_eq!([0, 64, 72].map(|field| word(PRODUCERS + field)), [5 << 16, 3, 3]);
    assert_eq!([0, 64, 72].map(|field| word(CONSUMERS + field)), [4 << 16, 3, 4]);

    let _batch = rx.read(1).unwrap();
    tx.close();
    assert_eq!(word(PRODUCERS), 5 << 16 | 1 << 14);
    assert_eq!(word(CONSUMERS), 4 << 16 | 1 << 14 | 1 << 12 | 2);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn lock_bytes_are_pinned_and_seats_run_out() {
    use std::os::fd::{AsFd, AsRawFd};

    let segment = Segment::<u8>::anonymous(1).unwrap();
    let first = word_at(&segment, 40) % (1 << 51) * 2048;
    let lock = |byte: u64, l_len| {
        let (l_type, l_start) = (libc::F_WRLCK as _, (first + byte).cast_signed());
        let request = libc::flock { l_type, l_whence: 0, l_start, l_len, l_pid: 0 };
        // SAFETY: the descriptor is open, and the command takes a pointer to such a lock.
        unsafe { libc::fcntl(segment.as_fd().as_raw_fd(), libc::F_OFD_SETLK, &request) == 0 }
    };
    assert!(lock(1, 1021));
    let tx = segment.producer().unwrap();
    assert!(!lock(1022, 1) && !lock(1024, 1));
    let rx = segment.consumer().unwrap();
    assert!(!lock(1023, 1) && !lock(1025, 1));
    assert!(matches!(segment.producer(), Err(Error::NoSeat)));
    tx.push(1).unwrap();
    let _batch = rx.read(1).unwrap();
    assert_eq!(crate::peer::holder(&segment, CONSUMERS), 1023);
}

#[test]
fn a_foreign_or_damaged_segment_is_refused_with_the_cause() {
    let cursor = |cursor: u64| (cursor << 16).to_le_bytes();
    for (offset, bytes, cause) in [
        (0, &b"\x7fELF"[..], "magic number"),
        (8, &[2], "version 2"),
        (12, &[2], "does not hold a queue"),
        (16, &[16], "item size is 16 bytes, not 12"),
        (24, &[8], "item alignment is 8 bytes, not 4"),
        (32, &[0], "capacity is out of range"),
        (32, &[0xFF; 8], "capacity is out of range"),
        (32, &[6], "too short: 444 bytes, where 456"),
        (128, &cursor(14), "cursors are out of range"),
        (256, &cursor(13), "cursors are out of range"),
        (192, &[11], "cursors are out of range"),
    ] {
        let complaint = complaint(offset, bytes);
        assert!(complaint.contains(cause), "at {offset}: {complaint}");
    }
    assert!(matches!(open::<u32>(IMAGE), Err(Error::ItemSize { found: 12, expected: 4 })));
    assert!(matches!(open::<[u8; 12]>(IMAGE), Err(Error::ItemAlignment { found: 4, expected: 1 })));
}

#[test]
fn every_truncation_is_refused() {
    for len in 1..IMAGE.len() {
        let opened = open::<[u32; 3]>(&IMAGE[..len]);
        assert!(matches!(opened, Err(Error::TooShort { found, .. }) if found == len));
    }
}

#[test]
fn cursors_damaged_after_opening_are_reported() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    file_of(&segment).write_all_at(&(1000u64 << 16).to_le_bytes(), PRODUCERS).unwrap();
    assert_eq!(rx.pop(), Err(Refusal::Damaged));
    assert_eq!(tx.push(1).unwrap_err().refusal(), Refusal::Damaged);
}

#[test]
fn a_busy_queue_is_never_taken_for_damaged() {
    let name = Name::new();
    let segment = Segment::<u64>::create(&name, 3).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let traffic = std::thread::spawn(move || while tx.push(1).is_ok() && rx.pop().is_ok() {});
    let refusals = (0..2000).filter(|_| Segment::<u64>::open(&name).is_err()).count();
    segment.producer().unwrap().close();
    traffic.join().unwrap();
    assert_eq!(refusals, 0);
}
