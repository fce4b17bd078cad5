//! The messages of a wave's active lanes, gathered before the lock is taken.
//!
//! Invariant: each message, and all of them together, fit the ring that they were gathered for.

use super::error::Error;
use super::frames::{Frames, WORD};
use crate::wave::Mask;
use arrayvec::ArrayVec;

/// Where a wave's messages are gathered.
pub(super) type Lanes<'a> = ArrayVec<&'a [u8], 64>;

#[derive(Clone, Copy)]
pub(super) struct Wave<'a> {
    frames: &'a Frames,
    messages: &'a [&'a [u8]],
    /// The length of every message, if they have one. For a type of one size the compiler knows it,
    /// and copies them without a call or a branch.
    common_len: Option<usize>,
    words: usize,
}

impl<'a> Wave<'a> {
    /// Gathers the active lanes' `messages` in `lanes`. `as_ref` is the caller's code, so it runs here,
    /// once for each lane, before the lock is taken. `None` if no lane is active.
    #[inline(always)]
    pub(super) fn gather<'m, M: AsRef<[u8]>>(
        frames: &'a Frames,
        mask: Mask,
        messages: &'m [M],
        lanes: &'a mut Lanes<'m>,
    ) -> Result<Option<Self>, Error> {
        mask.check_within(messages.len())?;
        let Some(leader) = mask.leader() else { return Ok(None) };
        let (first, mut is_even) = (messages[leader].as_ref(), true);
        let mut look = |message: &'m M| {
            let bytes = message.as_ref();
            is_even &= bytes.len() == first.len();
            bytes
        };
        lanes.clear();
        lanes.push(first);
        if mask.is_prefix() {
            lanes.extend(messages[1..mask.count()].iter().map(look));
        } else {
            lanes.extend(mask.lanes().skip(1).map(|lane| look(&messages[lane])));
        }
        let words = if is_even {
            frames.room_for(first.len())?.saturating_mul(lanes.len())
        } else {
            let add = |sum: usize, bytes: &&[u8]| {
                frames.room_for(bytes.len()).map(|words| sum.saturating_add(words))
            };
            lanes.iter().try_fold(0, add)?
        };
        let (len, max) = (words.saturating_mul(WORD), frames.capacity() * WORD);
        if words > frames.capacity() {
            return Err(Error::TooLarge { len, max });
        }
        Ok(Some(Self {
            frames,
            messages: lanes,
            common_len: is_even.then_some(first.len()),
            words,
        }))
    }

    /// The slots that it takes.
    #[inline(always)]
    pub(super) fn words(self) -> usize {
        self.words
    }

    /// # Safety
    /// That many slots from `slot` on are the caller's.
    #[inline(always)]
    pub(super) unsafe fn put(self, mut slot: usize) {
        // The compiler cannot tell that the writes leave `frames` alone, and would load it anew for each.
        let frames = self.frames.clone();
        for bytes in self.messages {
            let len = self.common_len.unwrap_or(bytes.len());
            // SAFETY: `len` is the message's, it has passed `room_for`, and its slots are the caller's.
            slot = unsafe { frames.put(slot, bytes.get_unchecked(..len)) };
        }
    }
}
