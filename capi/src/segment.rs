//! Making, opening and removing segments.

use crate::arguments::{not_null, output, text};
use crate::error::{Result, fail, guard};
use crate::status::Status::{self, *};
use std::ffi::c_char;
use std::mem::MaybeUninit;
use wavequeue::shm::bindings::open_or_create;
use wavequeue::shm::{self, MessageSegment, untyped};

/// A flag: calls fail with WAVEQUEUE_DESERTED once the other end has had processes and has none, where
/// they would otherwise wait for a successor.
pub const WAVEQUEUE_FAIL_WHEN_DESERTED: u32 = 1;
/// A flag: the caller promises that nothing writes to the segment except through this library. Messages
/// are then read where they lie, which saves a copy.
pub const WAVEQUEUE_TRUST_PEERS: u32 = 2;

/// A queue in shared memory, of items of one size or of messages.
pub enum Segment {
    Items(untyped::Segment),
    Messages(MessageSegment),
}

impl Segment {
    /// # Safety
    /// The promise of `WAVEQUEUE_TRUST_PEERS` holds, if that flag is set.
    unsafe fn with_flags(self, flags: u32) -> Self {
        let segment = match self {
            _ if flags & WAVEQUEUE_FAIL_WHEN_DESERTED == 0 => self,
            Self::Items(segment) => Self::Items(segment.fail_when_deserted()),
            Self::Messages(segment) => Self::Messages(segment.fail_when_deserted()),
        };
        match segment {
            Self::Messages(segment) if flags & WAVEQUEUE_TRUST_PEERS != 0 => {
                // SAFETY: promised by the caller.
                Self::Messages(unsafe { segment.trust_peers() })
            }
            segment => segment,
        }
    }
}

/// Checks the arguments that every way to get a segment has, before `get` can leave a name behind.
///
/// # Safety
/// `name` is null or a C string, and the promise of each flag holds.
unsafe fn attach(
    name: *const c_char,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
    get: impl FnOnce(&str) -> Result<Segment>,
) -> Status {
    guard(|| {
        let segment = output(segment, None, "segment")?;
        let unknown = flags & !(WAVEQUEUE_FAIL_WHEN_DESERTED | WAVEQUEUE_TRUST_PEERS);
        if unknown != 0 {
            return Err(fail(WAVEQUEUE_BAD_ARGUMENT, format_args!("unknown flags {unknown:#x}")));
        }
        // SAFETY: promised by the caller.
        *segment = Some(Box::new(unsafe { get(text(name)?)?.with_flags(flags) }));
        Ok(())
    })
}

fn item(size: usize, alignment: usize) -> Result<untyped::Item> {
    untyped::Item::new(size, alignment).ok_or_else(|| {
        let rule = "the alignment must be a power of two, and the size a multiple of it above zero";
        fail(
            WAVEQUEUE_BAD_SIZE,
            format_args!("no item has size {size} and alignment {alignment}: {rule}"),
        )
    })
}

fn permissions(mode: u32) -> Result<u32> {
    if mode <= 0o777 && mode & 0o600 == 0o600 {
        return Ok(mode);
    }
    let rule = "use 0600, with any of the bits 0177";
    Err(fail(WAVEQUEUE_BAD_ARGUMENT, format_args!("0{mode:o} is not a segment's mode: {rule}")))
}

/// Makes a queue of exactly `capacity` items, which Rust opens as a `Segment<T>` for any `T` of the same
/// size and alignment. `name` is a file's in /dev/shm, and lasts until it is removed. `mode` has its
/// permission bits, whatever the umask: 0600 keeps it to this user.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_create(
    name: *const c_char,
    item_size: usize,
    item_alignment: usize,
    capacity: usize,
    mode: u32,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
) -> Status {
    let create = |name: &str| {
        let (item, mode) = (item(item_size, item_alignment)?, permissions(mode)?);
        Ok(Segment::Items(untyped::Segment::create_with_mode(name, item, capacity, mode)?))
    };
    // SAFETY: the header's contract.
    unsafe { attach(name, flags, segment, create) }
}

/// Opens a queue of items of this size and alignment. If it is still being made, waits half a second at
/// most.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_open(
    name: *const c_char,
    item_size: usize,
    item_alignment: usize,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
) -> Status {
    let open = |name: &str| {
        Ok(Segment::Items(untyped::Segment::open(name, item(item_size, item_alignment)?)?))
    };
    // SAFETY: the header's contract.
    unsafe { attach(name, flags, segment, open) }
}

/// Makes a queue of messages, which Rust opens as a `MessageSegment`. `bytes` is rounded up to a multiple
/// of 16. A message takes its length, rounded up to a multiple of 8, and 8 more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_create_messages(
    name: *const c_char,
    bytes: usize,
    mode: u32,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
) -> Status {
    let create = |name: &str| {
        Ok(Segment::Messages(MessageSegment::create_with_mode(name, bytes, permissions(mode)?)?))
    };
    // SAFETY: the header's contract.
    unsafe { attach(name, flags, segment, create) }
}

/// Opens a queue of messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_open_messages(
    name: *const c_char,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        attach(name, flags, segment, |name| Ok(Segment::Messages(MessageSegment::open(name)?)))
    }
}

/// Opens the queue of items under `name`, or makes it if there is none. Processes that race all get the same
/// queue. One that exists keeps its own capacity and mode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_open_or_create(
    name: *const c_char,
    item_size: usize,
    item_alignment: usize,
    capacity: usize,
    mode: u32,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
) -> Status {
    let get = |name: &str| {
        let (item, mode) = (item(item_size, item_alignment)?, permissions(mode)?);
        let open = || untyped::Segment::open(name, item);
        let create = || untyped::Segment::create_with_mode(name, item, capacity, mode);
        Ok(Segment::Items(open_or_create(name, open, create)?))
    };
    // SAFETY: the header's contract.
    unsafe { attach(name, flags, segment, get) }
}

/// The same, for a queue of messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_open_or_create_messages(
    name: *const c_char,
    bytes: usize,
    mode: u32,
    flags: u32,
    segment: Option<&mut MaybeUninit<Option<Box<Segment>>>>,
) -> Status {
    let get = |name: &str| {
        let mode = permissions(mode)?;
        let create = || MessageSegment::create_with_mode(name, bytes, mode);
        Ok(Segment::Messages(open_or_create(name, || MessageSegment::open(name), create)?))
    };
    // SAFETY: the header's contract.
    unsafe { attach(name, flags, segment, get) }
}

/// Removes a segment's name. Those who have it open go on using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_remove(name: *const c_char) -> Status {
    // SAFETY: the header's contract.
    guard(|| Ok(shm::remove(unsafe { text(name) }?)?))
}

/// The number of items, or of bytes of messages, that the queue holds. The longest message is half of
/// that.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_capacity(
    segment: Option<&Segment>,
    capacity: Option<&mut MaybeUninit<usize>>,
) -> Status {
    guard(|| {
        let capacity = output(capacity, 0, "capacity")?;
        *capacity = match not_null(segment, "segment")? {
            Segment::Items(segment) => segment.capacity(),
            Segment::Messages(segment) => segment.capacity(),
        };
        Ok(())
    })
}

/// Frees this process's segment. Its producers and consumers go on working, and the name stays.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_segment_free(segment: Option<Box<Segment>>) -> Status {
    guard(|| not_null(segment, "segment").map(drop))
}
