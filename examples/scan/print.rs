//! The consumer: turns offsets into lines.

use std::io::{self, Write};
use std::thread::ScopedJoinHandle;
use wavequeue::Refusal;

const BATCH: usize = 4096;
const WRITE_AT: usize = 1 << 16;

/// Prints what `pop` yields until it is refused, and returns how many offsets that was.
pub fn offsets(mut pop: impl FnMut(&mut [u64]) -> Result<usize, Refusal>) -> io::Result<u64> {
    let (mut batch, mut lines, mut total) = ([0; BATCH], Vec::new(), 0);
    while let Ok(count) = pop(&mut batch) {
        total += count as u64;
        for &offset in &batch[..count] {
            lines.extend_from_slice(itoa::Buffer::new().format(offset).as_bytes());
            lines.push(b'\n');
        }
        if lines.len() >= WRITE_AT {
            io::stdout().write_all(&lines)?;
            lines.clear();
        }
    }
    io::stdout().write_all(&lines).map(|()| total)
}

/// Waits for the printers, and adds up their counts.
pub fn total(printers: Vec<ScopedJoinHandle<'_, io::Result<u64>>>) -> io::Result<u64> {
    printers.into_iter().map(|printer| printer.join().expect("a printer panicked")).sum()
}
