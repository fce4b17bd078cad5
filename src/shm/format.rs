//! The header that every segment starts with. `docs/processes.md` gives its bytes.
//!
//! Invariant: a [`Description`] is read from the header once and checked. Nothing that decides an
//! address is read from shared memory again, so no later write there can lead outside the region.

use super::error::{Error, failed_to};
use super::region::{Region, await_creator};
use crate::sync::{AtomicU32, AtomicU64};
use rustix::rand::{GetRandomFlags, getrandom};
use std::alloc::Layout;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const MAGIC: u64 = u64::from_le_bytes(*b"WAVEQUEU");
const VERSION: u32 = 1;

/// What follows the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kind {
    pub(super) code: u32,
    pub(super) name: &'static str,
}

impl Kind {
    /// The cursor ring.
    pub(super) const QUEUE: Self = Self { code: 1, name: "queue" };
    /// The stamped ring that a GPU pushes into.
    pub(super) const STREAM: Self = Self { code: 2, name: "stream" };
    /// The cursor ring, with the words of messages for items.
    pub(super) const MESSAGES: Self = Self { code: 3, name: "message queue" };
}

/// Only the creator writes it, except for `joined`.
#[repr(C, align(128))]
pub(super) struct Header {
    /// Written last: zero until the segment is ready.
    magic: AtomicU64,
    version: AtomicU32,
    kind: AtomicU32,
    item_size: AtomicU64,
    item_alignment: AtomicU64,
    capacity: AtomicU64,
    id: AtomicU64,
    /// For each side, not zero once it has had a process.
    pub(super) joined: [AtomicU32; 2],
}

impl Header {
    pub(super) fn of(region: &Region) -> Result<&Self, Error> {
        // SAFETY: a header fits there, any bytes are one, and it is all atomics.
        Ok(unsafe { region.fit(Layout::new::<Self>())?.cast().as_ref() })
    }
}

/// This process's copy of what the header says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Description {
    /// The caller must still check this against its kind's rules and the region's length.
    pub(super) capacity: usize,
    /// A random number that chooses the segment's lock bytes, so that one file can serve many segments.
    pub(super) id: u64,
}

impl Description {
    /// Describes a new segment.
    pub(super) fn new(capacity: usize) -> Result<Self, Error> {
        let mut id = [0; 8];
        getrandom(&mut id, GetRandomFlags::empty()).map_err(failed_to("draw the segment's id"))?;
        Ok(Self { capacity, id: u64::from_ne_bytes(id) })
    }

    /// Fills in a zeroed header, after which others can open the segment. The rest of the segment
    /// must be ready first.
    pub(super) fn publish(self, header: &Header, kind: Kind, item: Layout) {
        header.version.store(VERSION, Relaxed);
        header.kind.store(kind.code, Relaxed);
        header.item_size.store(item.size() as u64, Relaxed);
        header.item_alignment.store(item.align() as u64, Relaxed);
        header.capacity.store(self.capacity as u64, Relaxed);
        header.id.store(self.id, Relaxed);
        // Release: pairs with the load in `read`.
        // Unchecked: it orders bytes in a mapping, which loom cannot reach.
        header.magic.store(MAGIC, Release);
    }

    /// Reads a header that should be for a `kind` of `item`, waiting briefly for its creator.
    pub(super) fn read(header: &Header, kind: Kind, item: Layout) -> Result<Self, Error> {
        // Acquire: pairs with the store in `publish`.
        // Unchecked: it orders bytes in a mapping, which loom cannot reach.
        if await_creator(|| Ok(header.magic.load(Acquire)))? != MAGIC {
            return Err(Error::Foreign);
        }
        let version = header.version.load(Relaxed);
        let (size, alignment) =
            (header.item_size.load(Relaxed), header.item_alignment.load(Relaxed));
        if version != VERSION {
            Err(Error::Version(version))
        } else if header.kind.load(Relaxed) != kind.code {
            Err(Error::Kind(kind.name))
        } else if size != item.size() as u64 {
            Err(Error::ItemSize { found: size, expected: item.size() })
        } else if alignment != item.align() as u64 {
            Err(Error::ItemAlignment { found: alignment, expected: item.align() })
        } else {
            let capacity = usize::try_from(header.capacity.load(Relaxed)).unwrap_or(usize::MAX);
            Ok(Self { capacity, id: header.id.load(Relaxed) })
        }
    }
}
