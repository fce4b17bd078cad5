//! Checks each call once: every PE writes to the next one's heap, and reads from it.
//!
//! A heap has four blocks, a signal and a counter. `calls.cu` does the same by wave and by lane.

use super::common::{Device, mix};
use crate::runtime::{Address, Error, Job, Runtime, Shmem, Signal};
use std::array;
use std::sync::atomic::Ordering::Relaxed;
use wavequeue::{Mask, Refusal};

/// A block takes several staging buffers, and a part of one.
const LEN: usize = 1300;
const SIGNAL: usize = 4 * LEN;
const COUNTER: usize = SIGNAL + 1;
pub const WORDS: usize = COUNTER + 1;

pub fn run(runtime: &mut Runtime<'_, '_>, device: Device) -> Result<String, Error> {
    let wrong = match device {
        Device::Cpu => runtime.wave(check)?,
        #[cfg(feature = "cuda")]
        Device::Cuda => {
            let mut kernels = super::common::compile(runtime, include_str!("calls.cu"))?;
            let scratch = wavequeue::cuda::Buffer::<u64>::zeroed(&kernels.gpu, LEN + 1)?;
            // SAFETY: the kernel takes a length, and that many words and one more.
            unsafe { kernels.launch("check", 1, &[LEN as u64, scratch.address()]) }?;
            scratch.to_vec()?[LEN]
        }
    };
    match wrong {
        0 => Ok(format!("each call did what it should on {} PEs", runtime.job.pes)),
        _ => Err(format!("these steps went wrong, as bits: {wrong:#b}").into()),
    }
}

/// Returns a bit for each step that went wrong.
fn check(shmem: &Shmem<'_>) -> Result<u64, Refusal> {
    let Job { pe, pes, .. } = shmem.job;
    let next = |word| Address { pe: (pe + 1) % pes, word };
    let block = |pe: usize| (0..LEN).map(|word| mix((pe * LEN + word) as u64)).collect::<Vec<_>>();
    let (ours, theirs) = (block(pe), block((pe + pes - 1) % pes));
    let holds = |first: usize, words: &[u64]| {
        shmem.memory[first..].iter().zip(words).all(|(word, &value)| word.load(Relaxed) == value)
    };
    let (mut steps, mut got) = (Vec::new(), vec![0; LEN]);

    shmem.put_signal(next(0), &ours, SIGNAL, 5, Signal::Add)?;
    steps.push(shmem.signal_wait_until(SIGNAL, |signal| signal > 0)? == 5 && holds(0, &theirs));
    shmem.quiet()?;
    shmem.get(&mut got, next(0))?;
    steps.push(got == ours);

    shmem.put_nbi(next(LEN), 0, LEN)?;
    shmem.quiet()?;
    shmem.get_nbi(2 * LEN, next(LEN), LEN)?;
    shmem.quiet()?;
    steps.push(holds(2 * LEN, &theirs));

    let (all, words) = (Mask::first(Mask::LANES), array::from_fn(|lane| next(3 * LEN + lane)));
    let values = array::from_fn(|lane| ours[lane]);
    shmem.p(all, &words, &[7; Mask::LANES])?;
    shmem.fence()?;
    shmem.p(all, &words, &values)?;
    shmem.quiet()?;
    steps.push(shmem.g(all, &words)? == values);

    let mut fetched =
        shmem.atomic_fetch_add(all, &[next(COUNTER); Mask::LANES], &[1; Mask::LANES])?;
    fetched.sort_unstable();
    shmem.barrier_all()?;
    steps.push(fetched.into_iter().eq(0..64) && holds(COUNTER, &[64]));
    Ok(Mask::ballot(&steps, |is_right| !is_right).bits())
}
