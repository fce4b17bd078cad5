//! Tuning for the copies of `node`. One core must move 8 GB/s that none of its caches holds.
//!
//! Invariant: once [`finish`] has returned, each copy is as if made with relaxed loads and stores.

use crate::runtime::Word;
use std::sync::atomic::Ordering::Relaxed;

fn words(to: &[Word], from: &[Word]) {
    to.iter().zip(from).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
}

#[cfg(not(target_arch = "x86_64"))]
pub fn block(to: &[Word], from: &[Word]) {
    words(to, from);
}

/// Copies `from` to the front of `to`. A long block goes past the caches, which saves reading the lines
/// that it overwrites.
#[cfg(target_arch = "x86_64")]
pub fn block(to: &[Word], from: &[Word]) {
    const LINE: usize = 8;
    if from.len() < 16 * LINE {
        return words(to, from);
    }
    let head = to.as_ptr().align_offset(LINE * size_of::<Word>());
    let (to_lines, to_tail) = to[head..from.len()].as_chunks::<LINE>();
    let (from_lines, from_tail) = from[head..].as_chunks::<LINE>();
    words(to, &from[..head]);
    for (to, from) in to_lines.iter().zip(from_lines) {
        // SAFETY: it copies one line of atomic words to an aligned one, and a prefetch takes any address.
        unsafe {
            std::arch::asm!(
                "prefetcht1 [{from} + 512]",
                ".irp offset, 0, 16, 32, 48",
                r"movdqu {pair}, [{from} + \offset]",
                r"movntdq [{to} + \offset], {pair}",
                ".endr",
                from = in(reg) from,
                to = in(reg) to,
                pair = out(xmm_reg) _,
                options(nostack, preserves_flags),
            );
        }
    }
    words(to_tail, from_tail);
}

/// Orders the copies so far before later stores.
pub fn finish() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
