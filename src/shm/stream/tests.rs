//! A stream's segment, with writes to its file in the part of the kernel.

use super::*;
use crate::shm::Segment;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

fn file_of(segment: &impl AsFd) -> File {
    segment.as_fd().try_clone_to_owned().unwrap().into()
}

/// Writes what a kernel would, at the offsets that `docs/gpu.md` gives.
fn push(file: &File, tickets: std::ops::Range<u64>) {
    for ticket in tickets {
        let (slot, stamp) = (ticket % 128, ticket as u32 / 128 + 1);
        file.write_all_at(&ticket.to_ne_bytes(), 1024 + 8 * slot).unwrap();
        file.write_all_at(&stamp.to_ne_bytes(), 512 + 4 * slot).unwrap();
    }
}

fn word(file: &File, offset: u64) -> u64 {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, offset).unwrap();
    u64::from_ne_bytes(bytes)
}

#[test]
fn the_layout_is_fixed_and_a_hole_holds_back_later_items() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (file, mut rx, mut out) = (file_of(&segment), segment.consumer().unwrap(), [0; 200]);
    for start in (0..1000).step_by(100) {
        push(&file, start + 1..start + 100);
        assert_eq!(rx.try_pop(), Err(Refusal::Empty));
        push(&file, start..start + 1);
        assert_eq!(rx.pop_slice(&mut out), Ok(100));
        assert!(out[..100].iter().copied().eq(start..start + 100));
        assert_eq!(word(&file, 256), start + 100);
    }
    file.write_all_at(&(1u64 << 63 | 1000).to_ne_bytes(), 384).unwrap();
    assert_eq!((rx.pop(), word(&file, 264)), (Err(Refusal::Closed), 0));
    drop(rx);
    assert_eq!(word(&file, 264), 1);
}

#[test]
fn a_dead_producer_is_reported_after_its_items() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
    assert_eq!(rx.pop_timeout(Duration::from_millis(5)), Err(Refusal::TimedOut));
    push(&file_of(&segment), 0..1);
    drop(seat);
    assert_eq!((rx.pop(), rx.pop()), (Ok(0), Err(Refusal::Deserted)));
}

#[test]
fn a_consumer_keeps_its_seat_without_its_watch() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
    rx.close_when(|| Ok(false));
    assert!(!seat.is_deserted(Side::Consumer));
    drop(rx);
    assert!(seat.is_deserted(Side::Consumer));
}

#[test]
fn other_segments_are_refused() {
    let queue = file_of(&Segment::<u64>::anonymous(128).unwrap());
    assert!(matches!(StreamSegment::<u64>::from_fd(queue.into()), Err(Error::Kind("stream"))));
    for (capacity, cause) in [(100u64, "capacity"), (256, "too short")] {
        let file = file_of(&StreamSegment::<u64>::anonymous(128).unwrap());
        file.write_all_at(&capacity.to_ne_bytes(), 32).unwrap();
        assert!(
            StreamSegment::<u64>::from_fd(file.into()).unwrap_err().to_string().contains(cause)
        );
    }
}

#[test]
fn a_select_sleeps_on_a_stream_beside_a_queue() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
    let (mut select, queue) = (crate::Select::new(), crate::bounded::<u8>(1));
    assert_eq!([select.consumer(&queue.1), select.consumer(&rx)], [0, 1]);
    let (moment, file) = (Duration::from_millis(20), file_of(&segment));
    for ticket in 0..2 {
        assert_eq!(select.ready_timeout(moment), Err(Refusal::TimedOut));
        thread::scope(|s| {
            s.spawn(|| (thread::sleep(moment), push(&file, ticket..ticket + 1)));
            assert_eq!((select.ready(), rx.try_pop()), (Ok(1), Ok(ticket)));
        });
    }
    drop(seat);
    assert_eq!((select.ready(), rx.try_pop()), (Ok(1), Err(Refusal::Deserted)));
}

#[test]
fn a_consumer_that_spins_for_ever_still_learns_of_a_death() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (seat, mut rx) = (segment.join(Side::Producer).unwrap(), segment.consumer().unwrap());
    rx.set_spin(Duration::MAX);
    drop(seat);
    assert_eq!(rx.pop(), Err(Refusal::Deserted));
}

#[test]
fn select_takes_turns() {
    let segments = [(); 3].map(|()| StreamSegment::<u64>::anonymous(128).unwrap());
    let mut select: crate::stream::Select<_> =
        segments.iter().map(|s| s.consumer().unwrap()).collect();
    push(&file_of(&segments[0]), 0..40);
    push(&file_of(&segments[2]), 0..20);
    let turns = std::iter::from_fn(|| select.try_read(10).ok().map(|(index, _)| index));
    assert_eq!(turns.collect::<Vec<_>>(), [0, 2, 0, 2, 0, 0]);
    select.streams_mut()[..2].iter_mut().for_each(Consumer::abort);
    assert_eq!(select.try_read(1).unwrap_err(), Refusal::Empty);
    select.streams_mut()[2].abort();
    assert_eq!(select.read(1).unwrap_err(), Refusal::Closed);
}

#[test]
fn a_write_to_the_file_does_not_change_a_batch() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (file, mut rx) = (file_of(&segment), segment.consumer().unwrap());
    // The second batch wraps.
    for (tickets, is_pending) in [(0..100, false), (100..200, true)] {
        push(&file, tickets.clone());
        let batch = if is_pending { rx.read_pending(128) } else { rx.read(128) }.unwrap();
        file.write_all_at(&[0xff; 128 * 8], 1024).unwrap();
        assert!(batch.iter().copied().eq(tickets));
    }
    assert_eq!(word(&file, 256), 100);
}

#[test]
fn a_consumer_that_trusts_its_peers_reads_in_place() {
    // SAFETY: the file is written only as a kernel would write it.
    let segment = unsafe { StreamSegment::<u64>::anonymous(128).unwrap().trust_peers() };
    let mut rx = segment.consumer().unwrap();
    push(&file_of(&segment), 0..3);
    let batch = rx.read(8).unwrap();
    assert_eq!(batch.as_slices().0, [0, 1, 2]);
    assert_eq!(batch.as_slices().0.as_ptr().addr(), segment.base().unwrap().addr().get() + 1024);
}
