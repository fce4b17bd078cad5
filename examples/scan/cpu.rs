//! Waves in software: each core drives one wave of 64 lanes over its share of the text.

use crate::input::Chunk;
use crate::print;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{array, io, thread};
use wavequeue::{Mask, Producer, Refusal};

const CAPACITY: usize = 1 << 16;
/// The offsets that a core takes at a time.
const SHARE: usize = 1 << 20;

pub fn scan(pattern: &[u8], chunk: Chunk<'_>) -> io::Result<u64> {
    let starts = (chunk.bytes.len() + 1).saturating_sub(pattern.len());
    let cores = thread::available_parallelism().map_or(1, usize::from).min(starts.div_ceil(SHARE));
    let (tx, rx) = wavequeue::bounded::<u64>(CAPACITY);
    let next = &AtomicUsize::new(0);
    thread::scope(|scope| {
        // The queue closes when the last of these is done.
        for tx in vec![tx; cores] {
            scope.spawn(move || {
                loop {
                    let first = next.fetch_add(SHARE, Relaxed);
                    let share = first..starts.min(first + SHARE);
                    if share.is_empty() || search(pattern, chunk, share, &tx).is_err() {
                        break;
                    }
                }
            });
        }
        let printer = || print::offsets(|out| rx.pop_slice(out)).inspect_err(|_| rx.close());
        print::total((0..cores.min(4)).map(|_| scope.spawn(printer)).collect())
    })
}

fn search(
    pattern: &[u8],
    Chunk { offset, bytes: text }: Chunk<'_>,
    starts: Range<usize>,
    tx: &Producer<u64>,
) -> Result<(), Refusal> {
    // Sparse hits are packed into full waves, or many cores would spend their time reserving.
    let (mut packed, mut count) = ([0; 2 * Mask::LANES], 0);
    for base in starts.clone().step_by(Mask::LANES) {
        let lanes = Mask::LANES.min(starts.end - base);
        let mut hits = Mask::ALL;
        for (index, &wanted) in pattern.iter().enumerate() {
            hits = hits & Mask::ballot(&text[base + index..][..lanes], |&byte| byte == wanted);
            if hits.is_empty() {
                break;
            }
        }
        if !hits.is_empty() {
            let offsets: [u64; Mask::LANES] = array::from_fn(|lane| offset + (base + lane) as u64);
            count += hits.compact(&offsets, &mut packed[count..]).len();
        }
        if count >= Mask::LANES {
            tx.push_wave(Mask::ALL, &packed[..Mask::LANES])?;
            packed.copy_within(Mask::LANES.., 0);
            count -= Mask::LANES;
        }
    }
    tx.push_wave(Mask::first(count), &packed[..count]).map(drop)
}
