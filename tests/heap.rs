//! The page heap on threads, and in memory that the caller owns.

use std::ptr::NonNull;
use std::{iter, thread};
use wavequeue::{Block, CapacityError, Heap, HeapError, Mask, Refusal, RegionError};

const PAGE: usize = Heap::PAGE;

fn exhaust(heap: &Heap, size: usize) -> Vec<Block<'_>> {
    iter::from_fn(|| heap.alloc(size).ok()).collect()
}

fn assert_disjoint<'a>(blocks: impl IntoIterator<Item = &'a Block<'a>>) {
    let mut spans: Vec<_> = blocks.into_iter().map(|b| (b.offset(), b.len())).collect();
    spans.sort_unstable();
    assert!(spans.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "{spans:?}");
}

#[test]
fn sizes_round_up() {
    let heap = Heap::new(1000).unwrap();
    assert_eq!(heap.capacity(), 1024);
    let blocks = [0, 1, 63, 64, 65, 100].map(|size| heap.alloc(size).unwrap());
    assert_eq!(blocks.each_ref().map(|block| block.len()), [64, 64, 64, 64, 128, 128]);
    assert!(blocks.iter().all(|block| block.as_ptr().addr() % PAGE == 0));
    assert_disjoint(&blocks);
}

#[test]
fn impossible_heaps_are_refused() {
    assert_eq!(Heap::new(0).unwrap_err(), CapacityError::Zero);
    assert_eq!(Heap::new(usize::MAX).unwrap_err(), CapacityError::TooLarge(usize::MAX));
}

#[test]
fn a_run_is_checked_on_every_page() {
    let heap = Heap::default();
    let (three, six) = (heap.alloc(3 * PAGE).unwrap(), heap.alloc(6 * PAGE).unwrap());
    drop(three);
    assert_disjoint([&six, &heap.alloc(10 * PAGE).unwrap()]);
}

#[test]
fn equal_chunks_fill_the_heap_again_and_again() {
    let heap = Heap::default();
    for size in [1024 * 1024, 1025 * 1025, 3 * PAGE, 33 * PAGE].repeat(2) {
        let mut blocks = exhaust(&heap, size);
        assert_eq!(blocks.len(), heap.capacity() / size.next_multiple_of(PAGE), "size {size}");
        assert_eq!(heap.alloc(size).unwrap_err(), HeapError::Exhausted { size });
        assert_disjoint(&blocks);
        fastrand::Rng::with_seed(size as u64).shuffle(&mut blocks);
    }
    assert_eq!(heap.alloc(heap.capacity()).unwrap().len(), Heap::DEFAULT_BYTES);
}

#[test]
fn too_large_is_not_exhaustion() {
    let heap = Heap::default();
    for size in [heap.capacity() + 1, usize::MAX] {
        let error = HeapError::TooLarge { size, capacity: heap.capacity() };
        assert_eq!(heap.alloc(size).unwrap_err(), error);
    }
}

#[test]
fn freed_neighbours_join() {
    let heap = Heap::new(90 * PAGE).unwrap();
    let [low, middle, high] = [(); 3].map(|()| heap.alloc(30 * PAGE).unwrap());
    drop((low, high));
    assert!(heap.alloc(31 * PAGE).is_err());
    drop(middle);
    assert_eq!(heap.alloc(90 * PAGE).unwrap().offset(), 0);
}

#[test]
fn metadata_is_under_one_percent() {
    for bytes in [64 << 10, 4 << 20, 1 << 30] {
        assert!(Heap::layout(bytes).unwrap().size() - bytes < bytes / 100);
    }
}

#[test]
fn a_wave_gets_one_run_and_frees_by_lane() {
    let heap = Heap::new(64 * PAGE).unwrap();
    let mut sizes = [usize::MAX; 64];
    (sizes[3], sizes[17], sizes[63]) = (100, 40 * PAGE, 0);
    let mask = Mask::from_bits(1 << 3 | 1 << 17 | 1 << 63);
    let offsets: Vec<_> = heap.alloc_wave(mask, &sizes).unwrap().map(Block::into_offset).collect();
    assert_eq!(offsets, [0, 2 * PAGE, 42 * PAGE]);
    assert_eq!(heap.adopt(offsets[1]).unwrap().len(), 40 * PAGE);
    assert_eq!(heap.available(), 61 * PAGE);
    assert_eq!(heap.alloc_wave(Mask::NONE, &[]).unwrap().len(), 0);
    let missing = HeapError::Wave(Refusal::MissingLane { lane: 63, len: 20 });
    assert_eq!(heap.alloc_wave(mask, &sizes[..20]).unwrap_err(), missing);
}

#[test]
fn a_wave_uses_scattered_pages_or_takes_none() {
    let heap = Heap::new(8 * PAGE).unwrap();
    let mut held = exhaust(&heap, 1);
    held.retain(|block| block.offset() % (2 * PAGE) == 0);
    assert!(heap.alloc_wave(Mask::first(5), &[1; 5]).is_err());
    assert_eq!(heap.alloc_wave(Mask::first(4), &[1; 4]).unwrap().len(), 4);
}

#[test]
fn only_a_detached_block_is_adopted_and_only_once() {
    let heap = Heap::new(8 * PAGE).unwrap();
    let owned = heap.alloc(1).unwrap();
    let sent = heap.alloc(2 * PAGE).unwrap().into_offset();
    let refused = |offset| heap.adopt(offset).unwrap_err() == HeapError::NotDetached { offset };
    let wild = [owned.offset(), sent + 1, sent + PAGE, 7 * PAGE, 8 * PAGE, usize::MAX - 63];
    assert!(wild.into_iter().all(refused));
    let block = heap.adopt(sent).unwrap();
    assert!(refused(sent));
    drop(block);
    assert!(refused(sent));
}

#[test]
fn blocks_travel_between_threads() {
    let heap = &Heap::new(300 * PAGE).unwrap();
    let (tx, rx) = wavequeue::bounded::<(usize, u8)>(8);
    let received: usize = thread::scope(|scope| {
        for seed in 0..4 {
            let (tx, mut rng) = (tx.clone(), fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                for _ in 0..2000 {
                    let (size, tag) = (rng.usize(..70 * PAGE), rng.u8(..));
                    let mut block = loop {
                        match heap.alloc(size) {
                            Ok(block) => break block,
                            Err(_) => thread::yield_now(),
                        }
                    };
                    block.fill(tag);
                    tx.push((block.into_offset(), tag)).unwrap();
                }
            });
        }
        drop(tx);
        let check = |(offset, tag)| {
            let block = heap.adopt(offset).unwrap();
            assert!(*block == *vec![tag; block.len()]);
        };
        let consumers =
            [rx.clone(), rx].map(|rx| scope.spawn(move || rx.iter().map(check).count()));
        consumers.into_iter().map(|consumer| consumer.join().unwrap()).sum()
    });
    assert_eq!((received, heap.available()), (8000, heap.capacity()));
}

#[test]
fn racing_threads_take_every_page_once() {
    let heap = Heap::new(20_001 * PAGE).unwrap();
    let blocks: Vec<_> = thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| exhaust(&heap, 1)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(blocks.len(), 20_001);
    assert_disjoint(&blocks);
}

mod regions {
    use super::*;
    use memmap2::MmapMut;

    fn attach(bytes: &mut [u8]) -> Result<Heap, RegionError> {
        // SAFETY: each test drops the heap before it touches or unmaps the bytes.
        unsafe { Heap::attach(NonNull::from(bytes)) }
    }

    fn init(bytes: &mut [u8], size: usize) -> Result<Heap, RegionError> {
        // SAFETY: as in `attach`.
        unsafe { Heap::init(NonNull::from(bytes), size) }
    }

    /// A version 1 heap of 40 pages, written by hand: page 0 is owned, and pages 1 to 33 are a
    /// detached block that starts with "hi". It must always open.
    fn version_1() -> MmapMut {
        let mut image = MmapMut::map_anon(256 + 40 * 64).unwrap();
        image[..24].copy_from_slice(b"WAVEHEAP\x01\0\0\0\x40\0\0\0\x28\0\0\0\0\0\0\0");
        image[128..136].copy_from_slice(b"\xff\xff\xff\xff\x01\0\0\0");
        image[136..144].copy_from_slice(b"\x03\0\0\0\x02\0\0\0");
        image[144] = 0b10;
        image[320..322].copy_from_slice(b"hi");
        image
    }

    #[test]
    fn version_1_opens() {
        let mut image = version_1();
        let heap = attach(&mut image).unwrap();
        let block = heap.adopt(64).unwrap();
        assert_eq!((&block[..2], block.len(), heap.available()), (&b"hi"[..], 33 * 64, 6 * 64));
    }

    #[test]
    fn version_1_is_what_we_write() {
        let mut image = MmapMut::map_anon(Heap::layout(40 * 64).unwrap().size()).unwrap();
        image[..256].fill(0xee);
        let heap = init(&mut image, 40 * 64).unwrap();
        std::mem::forget(heap.alloc(1).unwrap());
        let mut block = heap.alloc(33 * 64).unwrap();
        block[..2].copy_from_slice(b"hi");
        assert_eq!(block.into_offset(), 64);
        drop(heap);
        assert_eq!(*image, *version_1());
    }

    #[test]
    fn two_mappings_share_one_heap() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(Heap::layout(4096).unwrap().size() as u64).unwrap();
        // SAFETY: nobody else has the file.
        let [mut here, mut there] = [(); 2].map(|()| unsafe { MmapMut::map_mut(&file) }.unwrap());
        let (first, second) = (init(&mut here, 4096).unwrap(), attach(&mut there).unwrap());
        let mut block = first.alloc(4000).unwrap();
        block.fill(7);
        assert!(second.alloc(100).is_err());
        assert_eq!(*second.adopt(block.into_offset()).unwrap(), [7; 4032]);
        assert_eq!(first.available(), 4096);
    }

    #[test]
    fn bad_regions_name_their_fault() {
        let with = |at: usize, byte| {
            let mut image = version_1();
            image[at] = byte;
            attach(&mut image).unwrap_err()
        };
        assert_eq!(with(0, b'w'), RegionError::Foreign);
        assert_eq!(with(8, 2), RegionError::Version(2));
        for (at, byte, cause) in [(12, 32, "page size"), (16, 0, "pages"), (23, 1, "pages")] {
            assert!(matches!(with(at, byte), RegionError::Damaged(why) if why.contains(cause)));
        }
        assert_eq!(with(16, 41), RegionError::TooShort { found: 2816, needed: 2880 });

        let mut image = version_1();
        let short = |needed, found| RegionError::TooShort { found, needed };
        assert_eq!(attach(&mut image[..10]).unwrap_err(), short(128, 10));
        assert_eq!(attach(&mut image[64..]).unwrap_err(), RegionError::Misaligned(128));
        assert_eq!(init(&mut image, 41 * 64).unwrap_err(), short(2880, 2816));
        assert_eq!(*image, *version_1());
    }

    #[test]
    fn no_metadata_leads_outside_the_region() {
        let mut reached = 0;
        for seed in 0..2000 {
            let (mut rng, mut image) = (fastrand::Rng::with_seed(seed), version_1());
            for _ in 0..rng.usize(1..12) {
                image[if rng.u8(..) < 8 { rng.usize(..24) } else { rng.usize(128..152) }] =
                    rng.u8(..);
            }
            let bounds = image.as_ptr_range();
            let Ok(heap) = attach(&mut image) else { continue };
            for _ in 0..20 {
                let (size, offset) = (rng.usize(..8 * PAGE), rng.usize(..70) * PAGE);
                let Ok(block) = heap.adopt(offset).or_else(|_| heap.alloc(size)) else { continue };
                let span = block.as_ptr_range();
                assert!(bounds.start < span.start && span.end <= bounds.end, "seed {seed}");
                reached += 1;
            }
        }
        assert!(reached > 10_000);
    }
}
