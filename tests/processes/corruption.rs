//! Whatever a peer writes, no access leaves the segment, nothing panics, and try and timed calls
//! return. The segment lies between pages that fault when touched.

use crate::peer::promptly;
use memmap2::{MmapMut, MmapRaw};
use std::fs::File;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{env, slice, thread};
use wavequeue::shm::{Error, Segment};
use wavequeue::{Consumer, Mask, Producer};

/// The largest page.
const FENCE: usize = 1 << 16;
/// The header and the ends, in words.
const FRONT: usize = 48;
/// Makes the segment end at the fence.
const CAPACITY: usize = 208;
const LEN: usize = 8 * (FRONT + CAPACITY);

struct Fenced {
    map: MmapRaw,
    file: File,
}

impl Fenced {
    fn new() -> Self {
        let map = MmapRaw::from(MmapMut::map_anon(3 * FENCE).unwrap());
        for fence in [0, 2 * FENCE] {
            // SAFETY: the pages are in the mapping, and nothing refers to them.
            let result = unsafe { libc::mprotect(map.as_mut_ptr().add(fence).cast(), FENCE, 0) };
            assert_eq!(result, 0);
        }
        Self { map, file: tempfile::tempfile().unwrap() }
    }

    fn region(&self) -> NonNull<[u8]> {
        let base = NonNull::new(self.map.as_mut_ptr().wrapping_add(2 * FENCE - LEN)).unwrap();
        NonNull::slice_from_raw_parts(base, LEN)
    }

    fn front(&self) -> &[AtomicU64] {
        // SAFETY: the words are mapped and aligned, and the queue too accesses them atomically.
        unsafe { slice::from_raw_parts(self.region().as_ptr().cast(), FRONT) }
    }

    /// A new queue, whose items run up to the fence and wrap.
    fn queue(&self) -> (Producer<u64>, Consumer<u64>) {
        // SAFETY: the tests drop each queue before they make the next, and before the mapping.
        let segment = unsafe { Segment::init(self.region(), CAPACITY, &self.file) }.unwrap();
        let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
        tx.push_slice(&[1; CAPACITY]).unwrap();
        rx.pop_slice(&mut [0; CAPACITY - 40]).unwrap();
        tx.push_slice(&[1; 40]).unwrap();
        (tx, rx)
    }

    fn attach(&self) -> Result<(Producer<u64>, Consumer<u64>), Error> {
        // SAFETY: as in `queue`.
        let segment = unsafe { Segment::attach(self.region(), &self.file) }?;
        Ok((segment.producer()?, segment.consumer()?))
    }

    /// Nothing was written between the first fence and the segment.
    fn check_margin(&self) {
        // SAFETY: the margin is mapped, and nobody should write it.
        let margin = unsafe { slice::from_raw_parts(self.map.as_ptr().add(FENCE), FENCE - LEN) };
        assert!(margin.iter().all(|&byte| byte == 0));
    }
}

/// Makes each kind of call. What they return is of no account, if it is within bounds.
fn exercise((tx, rx): &(Producer<u64>, Consumer<u64>)) {
    let (moment, sparse) = (Duration::from_micros(20), Mask::from_bits(0xF0F0_F0F0_F0F0_F0F1));
    let mut items = [1; 2 * CAPACITY];
    promptly(|| {
        let _ = tx.try_push(1).map(|position| tx.wait_handled_timeout(position, moment));
        let _ = rx.try_pop_wave(sparse, &mut items);
        let _ = tx.push_wave_timeout(sparse, &items, moment);
        if let Ok(batch) = rx.read_timeout(usize::MAX, moment) {
            assert!(batch.iter().copied().map(std::hint::black_box).count() <= CAPACITY);
        }
        let _ = tx.push_slice_timeout(&items, moment);
        assert!(rx.pop_slice_timeout(&mut items, moment).unwrap_or(0) <= CAPACITY);
        let _ = (rx.pop_timeout(moment), tx.quiet_timeout(moment), tx.is_deserted());
        assert!(rx.stats().len <= CAPACITY);
    });
}

/// `WAVEQUEUE_CORRUPTIONS` multiplies the number of cases.
fn seeds() -> impl Iterator<Item = fastrand::Rng> {
    let count = env::var("WAVEQUEUE_CORRUPTIONS").map_or(1, |count| count.parse().unwrap());
    (0..count).map(fastrand::Rng::with_seed)
}

/// Often at the edge of some range.
fn garbage(rng: &mut fastrand::Rng, old: u64) -> u64 {
    match rng.u8(..5) {
        0 => u64::MAX - rng.u64(..3),
        1 => old ^ 1 << rng.u8(..64),
        2 => old.wrapping_add_signed(rng.i64(-300..300) << (16 * rng.u8(..2))),
        3 => (1 << rng.u8(..64)) - rng.u64(..2),
        _ => rng.u64(..),
    }
}

#[test]
fn any_byte_of_the_header_and_the_ends() {
    let memory = Fenced::new();
    for mut rng in seeds() {
        let mut refused = 0;
        for byte in 0..8 * FRONT {
            let attached = memory.queue();
            memory.front()[byte / 8].fetch_xor(rng.u64(1..256) << (byte % 8 * 8), Relaxed);
            match memory.attach() {
                Ok(late) if rng.bool() => exercise(&late),
                Ok(_) => {}
                Err(_) => refused += 1,
            }
            exercise(&attached);
        }
        // At least the magic number, version, kind, item size and item alignment are checked.
        assert!((32..8 * FRONT).contains(&refused));
    }
    memory.check_margin();
}

#[test]
fn several_words_of_the_ends() {
    let memory = Fenced::new();
    for mut rng in seeds() {
        for _ in 0..150 {
            let attached = memory.queue();
            for word in [16, 24, 25, 26, 27, 32, 40, 41, 42, 43] {
                let word = &memory.front()[word];
                if rng.u8(..3) == 0 {
                    word.store(garbage(&mut rng, word.load(Relaxed)), Relaxed);
                }
            }
            exercise(&attached);
        }
    }
    memory.check_margin();
}

#[test]
fn scribbling_in_the_middle_of_calls() {
    let memory = Fenced::new();
    for mut rng in seeds() {
        let (attached, is_done) = (memory.queue(), AtomicBool::new(false));
        let sound: Vec<u64> = memory.front().iter().map(|word| word.load(Relaxed)).collect();
        thread::scope(|s| {
            s.spawn(|| {
                while !is_done.load(Relaxed) {
                    let index = rng.usize(..FRONT);
                    let value = if rng.u8(..4) == 0 {
                        garbage(&mut rng, sound[index])
                    } else {
                        sound[index]
                    };
                    memory.front()[index].store(value, Relaxed);
                }
            });
            let calls = s.spawn(|| (0..200).for_each(|_| exercise(&attached))).join();
            is_done.store(true, Relaxed);
            calls.unwrap();
        });
    }
    memory.check_margin();
}
