//! Queues in memory that the caller owns, and items with large alignments.

use crate::peer::eventually;
use bytemuck::{Pod, Zeroable};
use memmap2::MmapRaw;
use std::fs::File;
use std::ptr::NonNull;
use wavequeue::Refusal;
use wavequeue::shm::{Error, Segment};

/// A file of ones, and two mappings of it.
fn mapped_twice() -> (File, [MmapRaw; 2]) {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, &[0xFF; 1 << 14]).unwrap();
    let maps = [(); 2].map(|()| MmapRaw::map_raw(&file).unwrap());
    (file, maps)
}

fn at(map: &MmapRaw, offset: usize, len: usize) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(NonNull::new(map.as_mut_ptr().wrapping_add(offset)).unwrap(), len)
}

#[test]
fn two_queues_in_one_file_work_from_another_address_and_have_their_own_seats() {
    let (file, [here, there]) = mapped_twice();
    let len = Segment::<u32>::layout(5).unwrap().size();
    let [(first_tx, first_rx), (second_tx, second_rx)] = [128, 1024].map(|offset| {
        // SAFETY: each queue has its own part of the file, and the mappings outlive the handles.
        unsafe {
            let made = Segment::<u32>::init(at(&here, offset, len), 5, &file).unwrap();
            let found = Segment::<u32>::attach(at(&there, offset, len), &file).unwrap();
            (made.producer().unwrap(), found.consumer().unwrap())
        }
    });
    for item in 0..100 {
        first_tx.push(item).unwrap();
        assert_eq!(second_rx.try_pop(), Err(Refusal::Empty));
        second_tx.push(!item).unwrap();
        assert_eq!((first_rx.pop(), second_rx.pop()), (Ok(item), Ok(!item)));
    }
    drop(first_tx);
    eventually(|| first_rx.is_deserted());
    assert!(!second_rx.is_deserted());
}

#[test]
fn misaligned_short_or_foreign_memory_is_refused() {
    let (file, [map, _]) = mapped_twice();
    let layout = Segment::<u64>::layout(8).unwrap();
    assert_eq!((layout.size(), layout.align()), (448, 128));
    // SAFETY: every range lies in the mapping, which outlives the segments.
    let init = |offset, len| unsafe { Segment::<u64>::init(at(&map, offset, len), 8, &file) };
    // SAFETY: as above.
    let attach = |offset, len| unsafe { Segment::<u64>::attach(at(&map, offset, len), &file) };
    assert!(matches!(init(64, 448), Err(Error::Misaligned(128))));
    assert!(matches!(init(0, 447), Err(Error::TooShort { found: 447, needed: 448 })));
    assert!(matches!(attach(0, 448), Err(Error::Foreign)));
    init(0, 448).unwrap();
    assert!(matches!(attach(1, 448), Err(Error::Misaligned(128))));
    assert!(matches!(attach(0, 447), Err(Error::TooShort { found: 447, needed: 448 })));
    assert!(matches!(attach(0, 0), Err(Error::TooShort { .. })));
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4096))]
struct Page([u8; 4096]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8192))]
struct TwoPages([Page; 2]);

#[test]
fn items_are_aligned_up_to_a_page_and_refused_beyond() {
    let segment = Segment::<Page>::anonymous(2).unwrap();
    segment.producer().unwrap().push_slice(&[Page([1; 4096]), Page([2; 4096])]).unwrap();
    let rx = segment.consumer().unwrap();
    let look = |page: &Page| (std::ptr::from_ref(page).addr() % 4096, page.0[4095]);
    assert!(rx.read(2).unwrap().iter().map(look).eq([(0, 1), (0, 2)]));
    assert_eq!(Segment::<Page>::layout(2).unwrap().size(), 3 * 4096);
    assert!(matches!(Segment::<TwoPages>::anonymous(1), Err(Error::OverAligned(8192))));

    let (file, [map, _]) = mapped_twice();
    // SAFETY: the range lies in the mapping.
    let made = unsafe { Segment::<Page>::init(at(&map, 128, 8192), 1, &file) };
    assert!(matches!(made, Err(Error::Misaligned(4096))));
}
