//! Our message segment, with blocking calls that never sleep, as the peers' never do.

use super::wavequeue::Mask;
use super::wavequeue::shm::MessageSegment;
use crate::messages::{Payload, Tally, Transport, fill};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

pub struct Messages<const IN_PLACE: bool>;
/// With `trust_peers`.
pub type InPlace = Messages<true>;
/// With no `unsafe`: each side works on a private copy.
pub type Copied = Messages<false>;

impl<const IN_PLACE: bool> Messages<IN_PLACE> {
    fn open(address: OwnedFd) -> MessageSegment {
        let segment = MessageSegment::from_fd(address).unwrap().fail_when_deserted();
        // SAFETY: only these two processes have the file, and they use it only through the queue.
        if IN_PLACE { unsafe { segment.trust_peers() } } else { segment }
    }
}

/// A payload as `push` takes it.
#[derive(Clone)]
struct Bytes<const WORDS: usize>(Payload<WORDS>);

impl<const WORDS: usize> AsRef<[u8]> for Bytes<WORDS> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::bytes_of(&self.0)
    }
}

impl<const IN_PLACE: bool, const WORDS: usize, const N: usize> Transport<WORDS, N>
    for Messages<IN_PLACE>
{
    type Address = OwnedFd;

    fn create(depth: usize) -> [OwnedFd; 2] {
        // Each message has a word for its length.
        let segment = MessageSegment::anonymous(depth * (1 + WORDS) * 8).unwrap();
        [(); 2].map(|()| segment.as_fd().try_clone_to_owned().unwrap())
    }

    fn sender(address: OwnedFd) -> impl FnMut(u64) {
        let mut tx = Self::open(address).producer().unwrap();
        let mut own = vec![Bytes([0; WORDS]); N];
        tx.set_spin(Duration::MAX);
        move |first| {
            if IN_PLACE && N == 1 {
                let mut draft = tx.write(size_of::<Payload<WORDS>>()).unwrap();
                fill::<WORDS>(bytemuck::from_bytes_mut(&mut draft), first);
                draft.commit().unwrap();
            } else {
                own.iter_mut().zip(first..).for_each(|(bytes, number)| fill(&mut bytes.0, number));
                match N {
                    1 => tx.push(own[0].as_ref()).unwrap(),
                    _ => tx.push_wave(Mask::first(N), &own).unwrap(),
                };
            }
        }
    }

    fn receiver(address: OwnedFd) -> impl FnMut() -> Tally {
        let mut rx = Self::open(address).consumer().unwrap();
        rx.set_spin(Duration::MAX);
        move || match N {
            1 => Tally::of::<WORDS>([bytemuck::from_bytes(&rx.read().unwrap())]),
            _ => Tally::of::<WORDS>(rx.read_batch(N).unwrap().iter().map(bytemuck::from_bytes)),
        }
    }
}
