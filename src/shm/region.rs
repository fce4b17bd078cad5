//! The memory that a segment lies in, and the file that its processes have in common.
//!
//! Invariant: a region's bytes stay mapped while it lives.

use super::descriptor::{Descriptor, InChild};
use super::error::{Error, failed_to};
use super::pages;
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{self, FlockOperation, MemfdFlags, Mode, SealFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::shm::{self, OFlags};
use std::alloc::Layout;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::time::{Duration, Instant};

/// Only the owner may open the segment.
pub(super) const PRIVATE: u32 = 0o600;
/// How long an opener waits for each step of a creator, and how often it looks.
const CREATION: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(1)];

#[derive(Debug)]
pub(super) struct Region {
    base: NonNull<u8>,
    len: usize,
    file: Descriptor,
    /// Absent if the memory is the caller's.
    _mapping: Option<MmapRaw>,
}

// SAFETY: it only hands out a raw pointer, and any thread may unmap.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    /// `len` zeroes under a new name. A failure leaves no name behind.
    pub(super) fn create(name: &str, mode: u32, len: usize) -> Result<Self, Error> {
        let mode = Mode::from_raw_mode(mode & 0o777);
        let (path, flags) = (checked(name)?, OFlags::CREATE | OFlags::EXCL | OFlags::RDWR);
        let file = Descriptor::open(InChild::Keep, || shm::open(path, flags, mode))
            .map_err(about(name, "create the segment"))?;
        // The lock tells `open_or_create` that the creator is alive. Opening applied the umask.
        retry_on_intr(|| fs::flock(file.unchecked(), FlockOperation::LockExclusive))
            .and_then(|()| fs::fchmod(file.unchecked(), mode))
            .map_err(failed_to("lock the new segment and set its mode"))
            .and_then(|()| Self::zeroes(file, len))
            .inspect_err(|_| drop(remove(name)))
    }

    /// `len` zeroes with no name, which nobody can shrink.
    pub(super) fn anonymous(len: usize) -> Result<Self, Error> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = Descriptor::open(InChild::Keep, || fs::memfd_create("wavequeue", flags))
            .map_err(failed_to("create the segment"))?;
        fs::fcntl_add_seals(file.unchecked(), SealFlags::SHRINK | SealFlags::SEAL)
            .map_err(failed_to("seal the segment"))?;
        Self::zeroes(file, len)
    }

    pub(super) fn open(name: &str) -> Result<Self, Error> {
        Self::whole(open_named(name)?)
    }

    pub(super) fn of_file(file: OwnedFd) -> Result<Self, Error> {
        let file = Descriptor::open(InChild::Keep, || io::Result::Ok(file));
        Self::whole(file.map_err(failed_to("keep the descriptor"))?)
    }

    /// # Safety
    /// The `len` bytes at `base` can be read and written for as long as the region lives.
    pub(super) unsafe fn borrowed(
        base: NonNull<u8>,
        len: usize,
        file: BorrowedFd<'_>,
    ) -> Result<Self, Error> {
        let file = Descriptor::open(InChild::Keep, || file.try_clone_to_owned())
            .map_err(failed_to("duplicate the descriptor"))?;
        Ok(Self { base, len, file, _mapping: None })
    }

    /// Grows the empty `file` to `len` zeroes. Whatever can refuse comes before any page is taken.
    fn zeroes(file: Descriptor, len: usize) -> Result<Self, Error> {
        pages::check_room(file.unchecked(), len)?;
        let region = Self::map(file, len)?;
        pages::allocate(region.file.unchecked(), len)?;
        Ok(region)
    }

    /// All of `file`, once its creator has given it a length.
    fn whole(file: Descriptor) -> Result<Self, Error> {
        let len = await_creator(|| {
            let status = fs::fstat(file.unchecked());
            Ok(status.map_err(failed_to("read the segment's size"))?.st_size as u64)
        })?;
        Self::map(file, usize::try_from(len).unwrap_or(usize::MAX))
    }

    fn map(file: Descriptor, len: usize) -> Result<Self, Error> {
        let mapping = MmapOptions::new().len(len).map_raw(&file.unchecked());
        let mapping = mapping.map_err(failed_to("map the segment"))?;
        let base = NonNull::new(mapping.as_mut_ptr()).expect("nothing is mapped at address 0");
        Ok(Self { base, len, file, _mapping: Some(mapping) })
    }

    /// The region's first byte, if a block of `layout` can lie there.
    pub(super) fn fit(&self, layout: Layout) -> Result<NonNull<u8>, Error> {
        if !self.base.addr().get().is_multiple_of(layout.align()) {
            Err(Error::Misaligned(layout.align()))
        } else if self.len < layout.size() {
            Err(Error::TooShort { found: self.len, needed: layout.size() })
        } else {
            Ok(self.base)
        }
    }

    pub(super) fn file(&self) -> &Descriptor {
        &self.file
    }
}

/// Removes a segment's name. Those who have it open go on using it, and its memory is freed when the
/// last of them lets go.
///
/// # Errors
/// If there is no such name, or it belongs to another user.
pub fn remove(name: &str) -> Result<(), Error> {
    shm::unlink(checked(name)?).map_err(io::Error::from).map_err(about(name, "remove the segment"))
}

/// The segment under `name`: from `open` if there is one, and otherwise from `create`. Only one of several
/// processes can create a name, and the others wait for that one for as long as it lives.
pub fn open_or_create<S>(
    name: &str,
    open: impl Fn() -> Result<S, Error>,
    create: impl Fn() -> Result<S, Error>,
) -> Result<S, Error> {
    let mut has_creator = true;
    loop {
        match open() {
            Err(Error::NotFound(_)) => match create() {
                Err(Error::Exists(_)) => has_creator = true,
                created => return created,
            },
            // A creator that has gone may have finished first, so there is one more look.
            Err(Error::Unfinished) if has_creator => has_creator = is_held_by_creator(name),
            opened => return opened,
        }
    }
}

fn is_held_by_creator(name: &str) -> bool {
    let try_lock =
        |file: Descriptor| fs::flock(file.unchecked(), FlockOperation::NonBlockingLockShared);
    open_named(name).is_ok_and(|file| try_lock(file) == Err(Errno::WOULDBLOCK))
}

fn open_named(name: &str) -> Result<Descriptor, Error> {
    let no_links = OFlags::from_bits_retain(fs::OFlags::NOFOLLOW.bits());
    let (path, flags) = (checked(name)?, OFlags::RDWR | no_links);
    let file = Descriptor::open(InChild::Keep, || shm::open(path, flags, Mode::empty()));
    file.map_err(about(name, "open the segment"))
}

/// Waits briefly for `read` to return something other than zero.
pub(super) fn await_creator(read: impl Fn() -> Result<u64, Error>) -> Result<u64, Error> {
    let start = Instant::now();
    loop {
        let is_late = start.elapsed() >= CREATION[0];
        match read()? {
            0 if is_late => return Err(Error::Unfinished),
            0 => std::thread::sleep(CREATION[1]),
            value => return Ok(value),
        }
    }
}

/// The name with one leading slash.
fn checked(name: &str) -> Result<String, Error> {
    let bare = name.strip_prefix('/').unwrap_or(name);
    if matches!(bare, "" | "." | "..") || bare.len() > 254 || bare.contains(['/', '\0']) {
        return Err(Error::BadName(name.into()));
    }
    Ok(format!("/{bare}"))
}

/// Wraps the failure of a system call on `name`, for `map_err`.
fn about(name: &str, action: &'static str) -> impl Fn(io::Error) -> Error {
    move |cause| match Errno::from_io_error(&cause) {
        Some(Errno::EXIST) => Error::Exists(name.into()),
        Some(Errno::NOENT) => Error::NotFound(name.into()),
        _ => failed_to(action)(cause),
    }
}
