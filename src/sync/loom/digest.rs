//! A hash of 128 bits, which is wide enough that a search can take equal hashes for equal states.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hash, Hasher};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub(super) u128);

pub(super) type DigestMap<V> = HashMap<Digest, V, BuildHasherDefault<Digest>>;
pub(super) type DigestSet = HashSet<Digest, BuildHasherDefault<Digest>>;

impl Digest {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn of(value: &(impl Hash + ?Sized)) -> Self {
        Self::NONE.and(value)
    }

    /// The digest of all that this one covers, followed by `value`.
    pub(super) fn and(mut self, value: &(impl Hash + ?Sized)) -> Self {
        value.hash(&mut self);
        self
    }
}

impl Hasher for Digest {
    fn write_u128(&mut self, value: u128) {
        const ODD: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
        let stir = |bits: u128| (bits ^ bits >> 64).wrapping_mul(ODD);
        // Digests are added up, so the last rounds must leave no trace of how two values differ.
        self.0 = stir(stir(stir(self.0.wrapping_add(ODD)) ^ value));
    }

    fn write_u64(&mut self, value: u64) {
        self.write_u128(value.into());
    }

    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    fn write_u8(&mut self, value: u8) {
        self.write_u128(value.into());
    }

    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(15) {
            let start = chunk.len() as u128;
            self.write_u128(chunk.iter().fold(start, |bits, &byte| bits << 8 | u128::from(byte)));
        }
    }

    fn finish(&self) -> u64 {
        (self.0 >> 64) as u64
    }
}
