//! A random-access histogram whose bins are dealt out over the PEs, checked against a serial one.
//!
//! Each heap has `bins` words of the table, then a word for each PE's checksum.

use crate::runtime::{Address, Job, Lanes, Runtime};
use std::error::Error;
use std::time::Instant;
use std::{array, thread};
use wavequeue::{Mask, Refusal};

#[derive(Clone, Copy, clap::Args)]
pub struct Histogram {
    /// The number of samples in all.
    #[arg(long, default_value_t = 1_000_000)]
    samples: usize,
    /// The number of bins on each PE.
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    bins: u32,
    /// The number of waves on each PE, each driven by a thread.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    waves: u8,
}

impl Histogram {
    /// The length of heap that it needs.
    pub fn words(self, pes: usize) -> usize {
        self.bins as usize + pes
    }

    /// Every PE runs this. PE 0 checks the result and prints it.
    pub fn run(self, runtime: &Runtime<'_>) -> Result<(), Box<dyn Error + Send + Sync>> {
        let Job { pe, pes, .. } = runtime.job;
        let waves = usize::from(self.waves);
        runtime.barrier()?;
        let start = Instant::now();
        let checksum = thread::scope(|s| {
            let count = |wave| s.spawn(move || self.count(runtime, wave, pes * waves));
            let threads: Vec<_> = (pe * waves..(pe + 1) * waves).map(count).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum::<Result<u128, _>>()
        })? as u64;

        let report = |pe| Address { pe: 0, word: self.bins as usize + pe };
        runtime.put(Mask::first(1), &[report(pe); Mask::LANES], &[checksum; Mask::LANES])?;
        runtime.quiet()?;
        let is_put_done = gather(runtime, 1, |_| report(pe))? == [checksum];
        runtime.barrier()?;
        let time = start.elapsed();

        let (mut table, mut checksums) = (Vec::new(), Vec::new());
        if pe == 0 {
            table = gather(runtime, self.bins as usize * pes, |bin| address(bin, pes))?;
            checksums = gather(runtime, pes, report)?;
        }
        runtime.barrier()?;
        if !is_put_done {
            return Err("a put was not complete after quiet".into());
        } else if pe == 0 {
            self.check(&table, &checksums)?;
            let (counted, bins) = (table.iter().sum::<u64>(), table.len());
            println!(
                "{counted} updates of {bins} bins on {pes} PEs in {time:.0?}: equal to the serial histogram"
            );
        }
        Ok(())
    }

    /// Counts one wave's share of the samples, and returns the sum of the counts that it fetched.
    fn count(self, runtime: &Runtime<'_>, wave: usize, waves: usize) -> Result<u128, Refusal> {
        let (pes, mut checksum) = (runtime.job.pes, 0);
        for first in (wave * Mask::LANES..self.samples).step_by(waves * Mask::LANES) {
            let bins: Lanes<_> = array::from_fn(|lane| self.bin(first + lane, pes));
            let mask = Mask::ballot(&bins, Option::is_some);
            let to = bins.map(|bin| address(bin.unwrap_or(0), pes));
            let fetched = runtime.fetch_add(mask, &to, &[1; Mask::LANES])?;
            checksum += mask.lanes().map(|lane| u128::from(fetched[lane])).sum::<u128>();
        }
        Ok(checksum)
    }

    /// One sample in eight falls outside the table, so waves have idle lanes.
    fn bin(self, sample: usize, pes: usize) -> Option<usize> {
        let mut rng = fastrand::Rng::with_seed(sample as u64);
        (sample < self.samples && rng.u8(..8) != 0).then(|| rng.usize(..self.bins as usize * pes))
    }

    /// Whatever the order, a bin's updates fetch 0, 1, 2 and so on, so the checksum is fixed too.
    fn check(self, table: &[u64], checksums: &[u64]) -> Result<(), &'static str> {
        let (mut serial, mut checksum) = (vec![0u64; table.len()], 0u64);
        for bin in (0..self.samples).filter_map(|sample| self.bin(sample, checksums.len())) {
            checksum = checksum.wrapping_add(serial[bin]);
            serial[bin] += 1;
        }
        if table != serial {
            Err("the histogram differs from the serial one")
        } else if checksums.iter().copied().fold(0, u64::wrapping_add) != checksum {
            Err("the fetched counts differ from the serial ones")
        } else {
            Ok(())
        }
    }
}

fn address(bin: usize, pes: usize) -> Address {
    Address { pe: bin % pes, word: bin / pes }
}

/// Gets `len` words, a wave at a time.
fn gather(
    runtime: &Runtime<'_>,
    len: usize,
    address: impl Fn(usize) -> Address,
) -> Result<Vec<u64>, Refusal> {
    let mut words = Vec::with_capacity(len);
    for first in (0..len).step_by(Mask::LANES) {
        let lanes = Mask::LANES.min(len - first);
        let from = array::from_fn(|lane| address(first + lane));
        words.extend(&runtime.get(Mask::first(lanes), &from)?[..lanes]);
    }
    Ok(words)
}
