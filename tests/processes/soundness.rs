//! A write to a segment's file never changes what a safe reference points to.

use crate::peer::file_of;
use std::os::unix::fs::FileExt;
use wavequeue::shm::{MessageSegment, Segment};

const SLOTS: u64 = 384;

#[test]
fn a_batch_is_a_private_copy() {
    let segment = Segment::<u8>::anonymous(4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    tx.push_slice(b"--").unwrap();
    rx.pop_slice(&mut [0; 2]).unwrap();
    tx.push_slice(b"wrap").unwrap();
    let mut batch = rx.read(4).unwrap();
    file_of(&segment).write_all_at(&[0xFF; 4], SLOTS).unwrap();
    assert!(batch.iter().eq(b"wrap"));
    batch.truncate(3);
    drop(batch);
    assert!(rx.try_iter().eq([0xFF]));
}

#[test]
fn messages_and_their_drafts_are_private_copies() {
    let segment = MessageSegment::anonymous(64).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let scribble = || file_of(&segment).write_all_at(&[0xFF; 96], SLOTS).unwrap();
    let mut draft = tx.write(5).unwrap();
    draft.copy_from_slice(b"sound");
    scribble();
    assert_eq!(*draft, *b"sound");
    draft.commit().unwrap();

    let message = rx.read().unwrap();
    let text = str::from_utf8(&message).unwrap();
    scribble();
    assert_eq!(text, "sound");
}

#[test]
fn trusted_peers_are_read_in_place() {
    // SAFETY: nothing else writes to these segments.
    let (items, messages) = unsafe {
        let items = Segment::<u64>::anonymous(4).unwrap().trust_peers();
        (items, MessageSegment::anonymous(64).unwrap().trust_peers())
    };
    items.producer().unwrap().push(1).unwrap();
    let rx = items.consumer().unwrap();
    assert_eq!(rx.read(1).unwrap().as_slices().0.as_ptr().addr() % 4096, SLOTS as usize);

    let (tx, rx) = (messages.producer().unwrap(), messages.consumer().unwrap());
    let draft = tx.write(3).unwrap();
    let address = draft.as_ptr();
    draft.commit().unwrap();
    assert_eq!((rx.read().unwrap().as_ptr(), address.addr() % 4096), (address, SLOTS as usize + 8));
}
