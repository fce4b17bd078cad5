//! Ballot and compaction for a whole wave at once: AVX2 where the processor has it, and a portable
//! form that gives the same results.

/// `values` has at most 64 items.
#[inline]
pub(super) fn ballot<T>(values: &[T], vote: impl FnMut(&T) -> bool) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if let (Ok(wave), true) = (values.try_into(), avx2::is_present()) {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::ballot(wave, vote) };
    }
    portable::ballot(values, vote)
}

/// # Safety
/// `values` reaches every active lane, and `out` has room for a value for each.
#[inline]
pub(super) unsafe fn compact<T: Copy>(mask: u64, values: &[T], out: *mut T) {
    #[cfg(target_arch = "x86_64")]
    if matches!(size_of::<T>(), 4 | 8)
        && mask.count_ones() as usize >= avx2::WORTHWHILE
        && avx2::is_present()
    {
        // SAFETY: the processor has AVX2, the size is right, and the caller promises the rest.
        return unsafe { avx2::compact(mask, values, out) };
    }
    // SAFETY: promised by the caller.
    unsafe { portable::compact(mask, values, out) }
}

mod portable {
    #[inline]
    pub(super) fn ballot<T>(values: &[T], mut vote: impl FnMut(&T) -> bool) -> u64 {
        values
            .iter()
            .enumerate()
            .fold(0, |bits, (lane, value)| bits | u64::from(vote(value)) << lane)
    }

    /// # Safety
    /// As for [`super::compact`].
    #[inline]
    pub(super) unsafe fn compact<T: Copy>(mut mask: u64, values: &[T], out: *mut T) {
        for rank in 0..mask.count_ones() as usize {
            let lane = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            // SAFETY: `lane` is active, and `rank` is below the count.
            unsafe { out.add(rank).write(*values.get_unchecked(lane)) };
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::portable;
    use std::arch::asm;
    use std::arch::x86_64::{__m256i, _mm256_movemask_epi8};

    /// With fewer active lanes than this, moving them one by one is faster.
    pub(super) const WORTHWHILE: usize = 16;

    /// For each subset of a vector's lanes, the shuffle of 32-bit parts that moves them to the front.
    static OF_FOUR_BYTES: [[u8; 8]; 256] = shuffles(1);
    static OF_EIGHT_BYTES: [[u8; 8]; 16] = shuffles(2);

    const fn shuffles<const SUBSETS: usize>(parts_each: usize) -> [[u8; 8]; SUBSETS] {
        let mut table = [[0; 8]; SUBSETS];
        let mut subset = 0;
        while subset < SUBSETS {
            let (mut part, mut filled) = (0, 0);
            while part < 8 {
                if subset >> (part / parts_each) & 1 == 1 {
                    table[subset][filled] = part as u8;
                    filled += 1;
                }
                part += 1;
            }
            subset += 1;
        }
        table
    }

    #[inline]
    pub(super) fn is_present() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn ballot<T>(values: &[T; 64], mut vote: impl FnMut(&T) -> bool) -> u64 {
        let mut votes = [0i8; 64];
        for (cast, value) in votes.iter_mut().zip(values) {
            *cast = -i8::from(vote(value));
        }
        let [low, high]: [__m256i; 2] = bytemuck::cast(votes);
        u64::from(_mm256_movemask_epi8(low) as u32)
            | u64::from(_mm256_movemask_epi8(high) as u32) << 32
    }

    /// # Safety
    /// As for [`super::compact`], and `T` is 4 or 8 bytes.
    #[target_feature(enable = "avx2,popcnt")]
    pub(super) unsafe fn compact<T: Copy>(mask: u64, values: &[T], mut out: *mut T) {
        let (step, table): (usize, &[[u8; 8]]) =
            if size_of::<T>() == 4 { (8, &OF_FOUR_BYTES) } else { (4, &OF_EIGHT_BYTES) };
        let (mut bits, mut left, mut lane) = (mask, mask.count_ones() as usize, 0);
        // While a vector's worth of active lanes is left, a whole vector can be read and written.
        while left >= step {
            let subset = bits as usize & ((1 << step) - 1);
            // SAFETY: `step` or more active lanes lie at or above `lane`, so both vectors are in
            // bounds. It is assembly because `T` may have padding, which an `__m256i` may not.
            unsafe {
                asm!(
                    "vpmovzxbd {v}, qword ptr [{shuffle}]",
                    "vpermd {v}, {v}, [{from}]",
                    "vmovdqu [{to}], {v}",
                    shuffle = in(reg) &table[subset],
                    from = in(reg) values.as_ptr().add(lane),
                    to = in(reg) out,
                    v = out(ymm_reg) _,
                    options(nostack, preserves_flags),
                );
                out = out.add(subset.count_ones() as usize);
            }
            (bits, left, lane) = (bits >> step, left - subset.count_ones() as usize, lane + step);
        }
        // SAFETY: what is left of the mask fits what is left of both arrays.
        unsafe { portable::compact(bits, values.get_unchecked(lane..), out) }
    }
}

#[cfg(test)]
mod tests {
    use super::portable;
    use crate::Mask;

    fn masks() -> impl Iterator<Item = u64> {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = std::iter::repeat_with(move || {
            [
                rng.u64(..),
                rng.u64(..) & rng.u64(..),
                rng.u64(..) | rng.u64(..),
                rng.u64(..) >> rng.u32(..64),
            ]
        });
        [0, 1, 1 << 63, u64::MAX].into_iter().chain(random.take(2000).flatten())
    }

    #[test]
    fn ballots_agree() {
        for bits in masks() {
            let votes: [u64; 64] = std::array::from_fn(|lane| bits >> lane & 1);
            assert_eq!(super::ballot(&votes, |&vote| vote == 1), bits);
            assert_eq!(portable::ballot(&votes, |&vote| vote == 1), bits);
        }
    }

    fn compactions_agree_on<T: Copy + PartialEq + std::fmt::Debug>(value: fn(u8) -> T) {
        for mask in masks().map(Mask::from_bits) {
            let values: Vec<T> = (0..64 - mask.bits().leading_zeros() as u8).map(value).collect();
            let mut expected: Vec<T> = mask.lanes().map(|lane| values[lane]).collect();
            expected.resize(80, value(255));
            for compact in [super::compact, portable::compact] {
                let mut out = [value(255); 80];
                // SAFETY: `values` reaches the highest lane, and `out` has room for any wave.
                unsafe { compact(mask.bits(), &values, out.as_mut_ptr()) };
                assert_eq!(out[..], expected, "{mask:?}");
            }
        }
    }

    #[test]
    fn compactions_agree_and_write_no_further() {
        compactions_agree_on(|n| u32::from(n) * 0x0101_0101);
        compactions_agree_on(|n| u64::from(n) << 40 | u64::from(!n));
        compactions_agree_on(|n| (n, u32::from(n)));
        compactions_agree_on(|n| [n; 3]);
    }
}
