//! A random-access histogram whose bins are dealt out over the PEs, checked against a serial one.
//!
//! Each heap has `bins` words of the table, then a word for each PE's checksum.

use super::common::{Device, mix};
use crate::runtime::{Address, Error, Job, Lanes, Runtime, Shmem};
use std::array;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use wavequeue::{Mask, Refusal};

#[derive(Clone, Copy, clap::Args)]
pub struct Histogram {
    /// The histogram's samples in all.
    #[arg(long, default_value_t = 1_000_000)]
    samples: usize,
    /// The histogram's bins on each PE.
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    bins: u32,
}

impl Histogram {
    pub fn words(self, pes: usize) -> usize {
        self.bins as usize + pes
    }

    pub fn run(
        self,
        runtime: &mut Runtime<'_, '_>,
        device: Device,
        waves: usize,
    ) -> Result<String, Error> {
        let (Job { pe, pes, .. }, bins) = (runtime.job, self.bins as usize);
        let (checksum, time) = match device {
            Device::Cpu => {
                runtime.barrier_all()?;
                let start = Instant::now();
                let count = |shmem: &Shmem, wave| self.count(shmem, pe * waves + wave, pes * waves);
                (
                    runtime.waves(waves, count)?.into_iter().fold(0, u64::wrapping_add),
                    start.elapsed(),
                )
            }
            #[cfg(feature = "cuda")]
            Device::Cuda => {
                let mut kernels = super::common::compile(runtime, include_str!("histogram.cu"))?;
                let checksum = wavequeue::cuda::Buffer::zeroed(&kernels.gpu, 1)?;
                let values = [self.samples as u64, bins as u64, checksum.address()];
                kernels.runtime.barrier_all()?;
                // SAFETY: these are the kernel's parameters.
                let time = unsafe { kernels.launch("count", waves, &values) }?;
                (checksum.to_vec()?[0], time)
            }
        };
        let parts = runtime.wave(|shmem| {
            shmem.put(Address { pe: 0, word: bins + pe }, &[checksum])?;
            shmem.barrier_all()?;
            let mut parts = vec![vec![0; bins]; if pe == 0 { pes } else { 0 }];
            for (pe, part) in parts.iter_mut().enumerate() {
                shmem.get(part, Address { pe, word: 0 })?;
            }
            Ok(parts)
        })?;
        if pe == 0 {
            let checksums = runtime.heap[bins..].iter().map(|checksum| checksum.load(Relaxed));
            self.check(&parts, checksums.fold(0, u64::wrapping_add))?;
        }
        let (counted, bins) = (parts.iter().flatten().sum::<u64>(), bins * pes);
        Ok(format!(
            "{counted} updates of {bins} bins on {pes} PEs in {time:.0?}: equal to the serial histogram"
        ))
    }

    /// Counts one wave's share of the samples, and returns the sum of the counts that it fetched.
    fn count(self, shmem: &Shmem<'_>, wave: usize, waves: usize) -> Result<u64, Refusal> {
        let mut checksum = 0u64;
        for first in (wave * Mask::LANES..self.samples).step_by(waves * Mask::LANES) {
            let bins: Lanes<_> = array::from_fn(|lane| self.bin(first + lane, shmem.job.pes));
            let mask = Mask::ballot(&bins, Option::is_some);
            let to = bins.map(|bin| bin.unwrap_or(Address { pe: 0, word: 0 }));
            let fetched = shmem.atomic_fetch_add(mask, &to, &[1; Mask::LANES])?;
            checksum = mask.lanes().fold(checksum, |sum, lane| sum.wrapping_add(fetched[lane]));
        }
        Ok(checksum)
    }

    /// One sample in eight falls outside the table, so waves have idle lanes.
    fn bin(self, sample: usize, pes: usize) -> Option<Address> {
        let random = mix(sample as u64) as usize;
        let bin = random / 8 % (self.bins as usize * pes);
        let address = Address { pe: bin % pes, word: bin / pes };
        (sample < self.samples && !random.is_multiple_of(8)).then_some(address)
    }

    /// Whatever the order, a bin's updates fetch 0, 1, 2 and so on, so the checksum is fixed too.
    fn check(self, parts: &[Vec<u64>], checksum: u64) -> Result<(), &'static str> {
        let (mut serial, mut expected) = (vec![vec![0u64; self.bins as usize]; parts.len()], 0u64);
        for Address { pe, word } in (0..self.samples).filter_map(|n| self.bin(n, parts.len())) {
            expected = expected.wrapping_add(serial[pe][word]);
            serial[pe][word] += 1;
        }
        if parts != serial {
            Err("the histogram differs from the serial one")
        } else if checksum != expected {
            Err("the fetched counts differ from the serial ones")
        } else {
            Ok(())
        }
    }
}
