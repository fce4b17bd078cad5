//! Reads a segment of format 1, whose bytes `docs/processes.md` gives and no release changes.
//!
//! Invariant: the file is open only for reading, and is never mapped. So this changes nothing, and a file
//! that shrinks meanwhile gives an error and no `SIGBUS`.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::{error, fmt};

pub const FOLDER: &str = "/dev/shm";

const MAGIC: u64 = u64::from_le_bytes(*b"WAVEQUEU");
/// A message queue counts in words of this many bytes.
pub const WORD: u64 = 8;

/// Byte offsets in the file.
mod at {
    pub const VERSION: u64 = 8;
    pub const KIND: u64 = 12;
    pub const ITEM_SIZE: u64 = 16;
    pub const ITEM_ALIGNMENT: u64 = 24;
    pub const CAPACITY: u64 = 32;
    pub const ID: u64 = 40;
    pub const JOINED: [u64; 2] = [48, 52];

    pub const ENDS: [u64; 2] = [128, 256];
    pub const CONSUMERS_LAP: u64 = 320;
    pub const SLOTS: u64 = 384;

    pub const STREAM_FINISHED: u64 = 136;
    pub const STREAM_CURSOR: u64 = 256;
    pub const STREAM_ABORTED: u64 = 264;
    pub const STREAM_END: u64 = 384;
    pub const STREAM_STAMPS: u64 = 512;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Stream,
    Messages,
}

/// Why a file cannot be shown.
#[derive(Debug)]
pub enum Problem {
    BadName,
    NotFound,
    Foreign(&'static str),
    Unfinished,
    Version(u32),
    Damaged(&'static str),
    Unreadable(io::Error),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadName => write!(f, "not a segment's name: give the name of a file in {FOLDER}"),
            Self::NotFound => write!(f, "no segment has that name"),
            Self::Foreign(cause) => write!(f, "not a wavequeue segment: {cause}"),
            Self::Unfinished => {
                write!(f, "not a wavequeue segment, or one whose creator has not finished")
            }
            Self::Version(version) => {
                write!(f, "format version {version}, which this release cannot read")
            }
            Self::Damaged(cause) => write!(f, "damaged: {cause}"),
            Self::Unreadable(cause) => write!(f, "cannot be read: {cause}"),
        }
    }
}

impl error::Error for Problem {}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::UnexpectedEof => Self::Damaged("the file is too short"),
            _ => Self::Unreadable(error),
        }
    }
}

/// The word of one end of a queue.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    const CURSOR_MASK: u64 = (1 << 48) - 1;

    fn holder(self) -> Option<Seat> {
        Some(Seat(self.0 & 1023)).filter(|seat| seat.0 != 0)
    }

    fn is_closed(self) -> bool {
        self.0 & 1 << 14 != 0
    }

    fn cursor(self) -> u64 {
        self.0 >> 16
    }

    fn since(self, cursor: u64) -> u64 {
        self.cursor().wrapping_sub(cursor) & Self::CURSOR_MASK
    }
}

/// The number, from 1 to 1,023, under which a handle locks an end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat(pub u64);

/// A segment as it was when it was opened. Each pair is for the producers and then the consumers.
pub struct Segment {
    pub file: File,
    pub kind: Kind,
    pub item_size: u64,
    /// In items, or in words for messages, as is `len`.
    pub capacity: u64,
    pub len: u64,
    pub is_closed: bool,
    pub has_been_joined: [bool; 2],
    pub holders: [Option<Seat>; 2],
    /// The byte from which the locks of its seats are counted.
    pub first_lock: u64,
    /// The slot of the first message.
    head: u64,
}

impl Segment {
    pub fn open(name: &str) -> Result<Self, Problem> {
        let file = open_regular(name)?;
        let mut magic = [0; 8];
        // A file that is shorter than this leaves zeroes.
        _ = file.read_at(&mut magic, 0)?;
        match u64::from_ne_bytes(magic) {
            MAGIC => {}
            0 => return Err(Problem::Unfinished),
            _ => return Err(Problem::Foreign("the magic number is wrong")),
        }
        let kind = match (u32_at(&file, at::VERSION)?, u32_at(&file, at::KIND)?) {
            (1, 1) => Kind::Queue,
            (1, 2) => Kind::Stream,
            (1, 3) => Kind::Messages,
            (1, _) => return Err(Problem::Damaged("its kind is unknown")),
            (version, _) => return Err(Problem::Version(version)),
        };
        let mut segment = Self {
            kind,
            item_size: u64_at(&file, at::ITEM_SIZE)?,
            capacity: u64_at(&file, at::CAPACITY)?,
            len: 0,
            is_closed: false,
            has_been_joined: [
                u32_at(&file, at::JOINED[0])? != 0,
                u32_at(&file, at::JOINED[1])? != 0,
            ],
            holders: [None; 2],
            first_lock: u64_at(&file, at::ID)? % (1 << 51) * 2048,
            head: 0,
            file,
        };
        segment.check_layout()?;
        match kind {
            Kind::Queue | Kind::Messages => segment.read_ends()?,
            Kind::Stream => segment.read_stream()?,
        }
        Ok(segment)
    }

    fn check_layout(&self) -> Result<(), Problem> {
        let (capacity, alignment) = (self.capacity, u64_at(&self.file, at::ITEM_ALIGNMENT)?);
        let is_word = self.item_size == WORD && alignment == WORD;
        if !alignment.is_power_of_two()
            || !self.item_size.is_multiple_of(alignment)
            || self.kind == Kind::Messages && !is_word
        {
            return Err(Problem::Damaged("no item has its size and alignment"));
        }
        let (first_slot, slots) = match (self.kind, capacity) {
            (Kind::Queue, 1..=0x4000_0000_0000) => {
                (at::SLOTS.next_multiple_of(alignment), capacity)
            }
            (Kind::Messages, 2..=0x2000_0000) if capacity.is_multiple_of(2) => {
                (at::SLOTS, capacity / 2 * 3)
            }
            (Kind::Stream, 128..=0x4000_0000) if capacity.is_power_of_two() => {
                (at::STREAM_STAMPS + 4 * capacity, capacity)
            }
            _ => return Err(Problem::Damaged("its capacity is out of range")),
        };
        if self.file.metadata()?.len()
            < slots.saturating_mul(self.item_size).saturating_add(first_slot)
        {
            return Err(Problem::Damaged("the file is too short"));
        }
        Ok(())
    }

    fn read_ends(&mut self) -> Result<(), Problem> {
        let word = |end: usize| u64_at(&self.file, at::ENDS[end]).map(Word);
        let lap_start = u64_at(&self.file, at::CONSUMERS_LAP)?;
        let (consumers, producers) = (word(1)?, word(0)?);
        let len = producers.since(consumers.cursor());
        // The two cursors are of one moment only if the first has stood still.
        if len > self.capacity && word(1)?.cursor() == consumers.cursor() {
            return Err(Problem::Damaged("its cursors are out of range"));
        }
        self.len = len.min(self.capacity);
        self.head = consumers.since(lap_start) % self.capacity;
        self.is_closed = producers.is_closed();
        self.holders = [producers.holder(), consumers.holder()];
        Ok(())
    }

    /// A stream's tail is in the GPU, so its length is the run of slots that have their lap's stamp.
    fn read_stream(&mut self) -> Result<(), Problem> {
        let (file, capacity) = (&self.file, self.capacity);
        let cursor = u64_at(file, at::STREAM_CURSOR)?;
        for ticket in cursor..cursor.saturating_add(capacity) {
            if u32_at(file, at::STREAM_STAMPS + ticket % capacity * 4)?
                != (ticket / capacity + 1) as u32
            {
                break;
            }
            self.len += 1;
        }
        self.is_closed = u64_at(file, at::STREAM_END)? | u64_at(file, at::STREAM_ABORTED)? != 0
            || u32_at(file, at::STREAM_FINISHED)? != 0;
        Ok(())
    }

    /// `None` if a length is wrong. That is damage, or the queue has moved on since it was opened.
    pub fn count_messages(&self) -> Option<u64> {
        let (mut frames, mut slot, mut left, mut count) =
            (BufReader::new(&self.file), self.head, self.len, 0);
        frames.seek(SeekFrom::Start(at::SLOTS + slot * WORD)).ok()?;
        while left > 0 {
            let mut halves = [[0; 4]; 2];
            frames.read_exact(halves.as_flattened_mut()).ok()?;
            let [len, complement] = halves.map(u32::from_ne_bytes);
            let words = (len == !complement).then(|| 1 + u64::from(len).div_ceil(WORD))?;
            left = left.checked_sub(words)?;
            let next = (slot + words) % self.capacity;
            frames
                .seek_relative((next.cast_signed() - slot.cast_signed() - 1) * WORD.cast_signed())
                .ok()?;
            (slot, count) = (next, count + 1);
        }
        Some(count)
    }
}

/// Opening a pipe or a device could wait, or have effects.
fn open_regular(name: &str) -> Result<File, Problem> {
    let name = name.strip_prefix('/').unwrap_or(name);
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(Problem::BadName);
    }
    let path = Path::new(FOLDER).join(name);
    if !fs::symlink_metadata(&path)?.is_file() {
        return Err(Problem::Foreign("it is not a regular file"));
    }
    Ok(File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?)
}

fn u32_at(file: &File, offset: u64) -> io::Result<u32> {
    let mut bytes = [0; _];
    file.read_exact_at(&mut bytes, offset).map(|()| u32::from_ne_bytes(bytes))
}

fn u64_at(file: &File, offset: u64) -> io::Result<u64> {
    let mut bytes = [0; _];
    file.read_exact_at(&mut bytes, offset).map(|()| u64::from_ne_bytes(bytes))
}
