//! The rates that PE 0's kernels reach through its one proxy, to the last PE's heap.
//!
//! The other PEs wait in software, because processes take turns on a GPU. Each row's effect on the
//! far heap is checked.

use super::common::{compile, mix};
use crate::runtime::{Address, Error, Kernels, Runtime};
use std::time::Duration;
use wavequeue::cuda::{self, Buffer};
use wavequeue::launch::{Args, Grid};

const BLOCK_WORDS: usize = 512;
const COUNTERS: usize = 4096;
/// Each figure is the median of this many runs, after one to warm up.
const RUNS: usize = 7;
const TRIPS: usize = 4000;

pub fn words(waves: usize) -> usize {
    (waves * BLOCK_WORDS).max(COUNTERS)
}

pub fn run(runtime: &mut Runtime<'_, '_>, waves: usize) -> Result<String, Error> {
    if runtime.job.pe != 0 {
        return Ok(String::new());
    }
    let far = Address { pe: runtime.job.pes - 1, word: 0 };
    let kernels = &mut compile(runtime, include_str!("speed.cu"))?;
    let words: Vec<_> = (0..words(waves) as u64).map(mix).collect();
    let source = Buffer::from_slice(&kernels.gpu, &words)?;
    // Gives the seconds for each call of a wave, and then the first `checked` words of the far heap.
    let mut measure = |name, calls: usize, len: usize, checked| -> Result<_, Error> {
        let rounds = calls.div_ceil(waves);
        kernels.runtime.wave(|shmem| shmem.put(far, &vec![1; checked]))?;
        let values = [rounds as u64, len as u64, source.address()];
        // SAFETY: these are each kernel's parameters, and `source` has a block for each wave.
        let [seconds] = medians(|| Ok([unsafe { kernels.launch(name, waves, &values) }?]))?;
        let heap = kernels.runtime.wave(|shmem| {
            let mut heap = vec![0; checked];
            shmem.get(&mut heap, far).map(|()| heap)
        })?;
        Ok((seconds / (rounds * waves) as f64, heap))
    };

    let (small, heap) = measure("put_blocks", 1_000_000, 8, waves * 8)?;
    check(words.starts_with(&heap), "puts of 64 bytes")?;
    let (large, heap) = measure("put_blocks", 100_000, BLOCK_WORDS, waves * BLOCK_WORDS)?;
    check(words.starts_with(&heap), "puts of 4 KiB")?;
    let (add, heap) = measure("fetch_adds", 200_000, COUNTERS, COUNTERS)?;
    let added = (RUNS + 1) * 32 * 200_000usize.next_multiple_of(waves);
    check(heap.iter().sum::<u64>() == (COUNTERS + added) as u64, "fetch-adds")?;
    let values = [TRIPS as u64, 0, source.address()];
    kernels.runtime.wave(|shmem| shmem.put(far, &[1]))?;
    let [get, trip] = medians(|| {
        // SAFETY: these are the kernel's parameters.
        let get = unsafe { kernels.launch("get_words", 1, &values) }?;
        Ok([get, round_trips(kernels)?])
    })?
    .map(|seconds| seconds / TRIPS as f64);
    check(source.to_vec()?[0] == TRIPS as u64, "gets")?;

    let rows = [
        format!("{}, {waves} waves", kernels.gpu.name()),
        format!("puts of 64 bytes, one for each wave  {:6.1} M/s", 1e-6 / small),
        format!("puts of 4 KiB                        {:6.1} GB/s", 4096e-9 / large),
        format!("fetch-add, by wave                   {:6.1} M/s", 32e-6 / add),
        format!("the stream's own round trip          {:6.2} us", trip * 1e6),
        format!(
            "one blocking get                     {:6.2} us, {:.2} times that",
            get * 1e6,
            get / trip
        ),
    ];
    Ok(rows.join("\n"))
}

fn round_trips(kernels: &Kernels<'_, '_, '_>) -> Result<Duration, Error> {
    let (stream, mut commands) = cuda::stream_to_host::<[u64; 2]>(&kernels.gpu, 1 << 16)?;
    let (kernel, mut args) = (kernels.module.kernel("round_trips")?, Args::new());
    args.set(0, &stream.handle())?;
    args.set(1, &(TRIPS as u64))?;
    commands.set_spin(Duration::MAX);
    // SAFETY: these are the kernel's parameters.
    let launch = unsafe { kernel.launch(Grid::new([1], [1])?, &args) }?;
    commands.close_after(&launch);
    check(commands.iter().take(TRIPS).map(|[round, _]| round).eq(0..TRIPS as u64), "round trips")?;
    Ok(launch.wait()?)
}

/// In seconds, for each of the times that a run gives.
fn medians<const N: usize>(
    mut run: impl FnMut() -> Result<[Duration; N], Error>,
) -> Result<[f64; N], Error> {
    run()?;
    let mut runs = (0..RUNS).map(|_| run()).collect::<Result<Vec<_>, _>>()?;
    Ok(std::array::from_fn(|nth| {
        runs.sort_unstable_by_key(|times| times[nth]);
        runs[RUNS / 2][nth].as_secs_f64()
    }))
}

fn check(is_right: bool, row: &str) -> Result<(), Error> {
    if is_right { Ok(()) } else { Err(format!("the {row} went wrong").into()) }
}
