//! The all-to-all of a mixture-of-experts layer, checked against a serial run. Each PE is an expert.
//!
//! A token goes along each of its routes with a signal, is worked on, and comes back the same way.
//! The sum of what comes back is the token for the next layer. A route has a slot at each end: the
//! token's words, and then a signal that counts the layers.
//!
//! Invariant: a slot is written again only after an answer to its last contents has come.

use super::common::{Device, mix};
use crate::runtime::{Address, Error, Job, Runtime, Shmem, Signal};
use bytemuck::{Pod, Zeroable};
use std::sync::atomic::Ordering::Relaxed;
use wavequeue::Refusal;

/// The routes of a token, as in `experts.cu`.
const FANOUT: usize = 2;

#[derive(Clone, Copy, clap::Args)]
pub struct Experts {
    /// The experts' tokens on each PE.
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    /// The length of a token, in words of 8 bytes.
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    token_words: u16,
    /// How many times each token goes out and back.
    #[arg(long, default_value_t = 3)]
    layers: u64,
    /// The seed of the table that names each token's experts.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// Where a token goes. The table has `FANOUT` for each token of each PE, in that order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Route {
    expert: u32,
    /// The first slots of a heap are for the answers to its own routes. This is one of the rest.
    slot: u32,
}

type Token = Vec<u64>;

impl Experts {
    pub fn words(self, pes: usize) -> usize {
        self.word(self.routes(pes).iter().map(|route| route.slot as usize + 1).max().unwrap_or(0))
    }

    pub fn run(
        self,
        runtime: &mut Runtime<'_, '_>,
        device: Device,
        waves: usize,
    ) -> Result<String, Error> {
        let (Job { pe, pes, .. }, count) = (runtime.job, usize::from(self.tokens));
        let routes = self.routes(pes);
        let first: Vec<Token> = (0..count).map(|token| self.token(pe * count + token)).collect();
        let last: Vec<u64> = match device {
            Device::Cpu => {
                let shares = runtime.waves(waves, |shmem, wave| {
                    let mut share: Vec<_> =
                        first.iter().skip(wave).step_by(waves).cloned().collect();
                    for layer in (1..=self.layers).take_while(|_| !shmem.has_failed()) {
                        self.layer(shmem, &routes, layer, &mut share, wave, waves)?;
                    }
                    Ok(share)
                })?;
                (0..count)
                    .flat_map(|token| &shares[token % waves][token / waves])
                    .copied()
                    .collect()
            }
            #[cfg(feature = "cuda")]
            Device::Cuda => {
                use wavequeue::cuda::Buffer;
                let mut kernels = super::common::compile(runtime, include_str!("experts.cu"))?;
                let table = Buffer::from_slice(&kernels.gpu, &routes)?;
                let tokens = Buffer::from_slice(&kernels.gpu, &first.concat())?;
                let (words, layers) = (self.token_words.into(), self.layers);
                let values = [table.address(), tokens.address(), count as u64, words, layers];
                // SAFETY: these are the kernel's parameters, and the heap has every route's slots.
                unsafe { kernels.launch("layers", waves, &values) }?;
                tokens.to_vec()?
            }
        };
        let own_routes = routes[pe * count * FANOUT..].chunks(FANOUT);
        let serial = first.iter().zip(own_routes).flat_map(|(token, routes)| {
            token
                .iter()
                .map(move |&word| (0..self.layers).fold(word, |word, _| serial(word, routes)))
        });
        if !serial.eq(last) {
            return Err("the tokens differ from the serial ones".into());
        }
        let (all, layers) = (count * pes, self.layers);
        Ok(format!("{all} tokens through {layers} layers on {pes} PEs: equal to the serial run"))
    }

    /// One wave's share of a layer: every `waves`-th token of this PE, and route of the table.
    fn layer(
        self,
        shmem: &Shmem<'_>,
        routes: &[Route],
        layer: u64,
        tokens: &mut [Token],
        wave: usize,
        waves: usize,
    ) -> Result<(), Refusal> {
        let (pe, len, each) = (shmem.job.pe, usize::from(self.token_words), self.routes_each());
        let send = |token: &[u64], pe, slot| {
            let word = self.word(slot);
            shmem.put_signal(Address { pe, word }, token, word + len, layer, Signal::Set)
        };
        let receive = |slot| -> Result<_, Refusal> {
            shmem.signal_wait_until(self.word(slot) + len, |signal| signal == layer)?;
            Ok(shmem.memory[self.word(slot)..][..len].iter().map(|word| word.load(Relaxed)))
        };
        let own_routes = |nth: usize| (0..FANOUT).map(move |k| (wave + nth * waves) * FANOUT + k);

        for (nth, token) in tokens.iter().enumerate() {
            for Route { expert, slot } in own_routes(nth).map(|own| routes[pe * each + own]) {
                send(token, expert as usize, slot as usize)?;
            }
        }
        for (index, route) in routes.iter().enumerate().skip(wave).step_by(waves) {
            if route.expert as usize == pe {
                let words = receive(route.slot as usize)?;
                let answer: Token = words.map(|word| work(word, route.expert)).collect();
                send(&answer, index / each, index % each)?;
            }
        }
        for (nth, token) in tokens.iter_mut().enumerate() {
            token.fill(0);
            for (weight, own) in (1..).zip(own_routes(nth)) {
                for (sum, word) in token.iter_mut().zip(receive(own)?) {
                    *sum = sum.wrapping_add(word.wrapping_mul(weight));
                }
            }
        }
        Ok(())
    }

    fn routes(self, pes: usize) -> Vec<Route> {
        let mut next_slots = vec![self.routes_each() as u32; pes];
        let route = |index| {
            let expert = (mix(mix(self.seed) ^ index as u64) % pes as u64) as usize;
            next_slots[expert] += 1;
            Route { expert: expert as u32, slot: next_slots[expert] - 1 }
        };
        (0..pes * self.routes_each()).map(route).collect()
    }

    fn routes_each(self) -> usize {
        usize::from(self.tokens) * FANOUT
    }

    /// The first word of a slot.
    fn word(self, slot: usize) -> usize {
        slot * (usize::from(self.token_words) + 1)
    }

    fn token(self, index: usize) -> Token {
        (0..self.token_words).map(|word| mix((index as u64) << 16 | u64::from(word))).collect()
    }
}

/// What an expert makes of a word.
fn work(word: u64, expert: u32) -> u64 {
    mix(word ^ u64::from(expert))
}

/// What a layer makes of a word.
fn serial(word: u64, routes: &[Route]) -> u64 {
    let answers =
        (1..).zip(routes).map(|(weight, route)| work(word, route.expert).wrapping_mul(weight));
    answers.fold(0, u64::wrapping_add)
}
