//! The memory that a segment lies in, and the file that its processes have in common.
//!
//! Invariant: a region's bytes stay mapped while it lives, and a region made here has all its pages
//! before anyone can map it, so touching them cannot fault.

use super::error::{Error, failed_to};
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{self, FallocateFlags, MemfdFlags, Mode, SealFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::shm::{self, OFlags};
use std::alloc::Layout;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::time::{Duration, Instant};

/// The alignment that every mapping has.
pub(super) const PAGE: usize = 4096;
/// Only the owner may open the segment.
pub(super) const PRIVATE: u32 = 0o600;
/// How long an opener waits for each step of a creator, and how often it looks.
const CREATION: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(1)];

#[derive(Debug)]
pub(super) struct Region {
    base: NonNull<u8>,
    len: usize,
    file: OwnedFd,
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
        let file = shm::open(checked(name)?, OFlags::CREATE | OFlags::EXCL | OFlags::RDWR, mode)
            .map_err(about(name, "create the segment"))?;
        // Opening applied the umask.
        fs::fchmod(&file, mode)
            .map_err(failed_to("set the segment's mode"))
            .and_then(|()| allocate(&file, len))
            .and_then(|()| Self::map(file, len))
            .inspect_err(|_| drop(remove(name)))
    }

    /// `len` zeroes with no name, which nobody can shrink.
    pub(super) fn anonymous(len: usize) -> Result<Self, Error> {
        // Such a file has no quota, so the kernel would look for the pages until it ran out.
        let machine = rustix::system::sysinfo();
        if len as u128 > u128::from(machine.totalram) * u128::from(machine.mem_unit) {
            return Err(Error::NoSpace(len));
        }
        let file = fs::memfd_create("wavequeue", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)
            .map_err(failed_to("create the segment"))?;
        allocate(&file, len)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)
            .map_err(failed_to("seal the segment"))?;
        Self::map(file, len)
    }

    pub(super) fn open(name: &str) -> Result<Self, Error> {
        let no_links = OFlags::from_bits_retain(fs::OFlags::NOFOLLOW.bits());
        let file = shm::open(checked(name)?, OFlags::RDWR | no_links, Mode::empty());
        Self::of_file(file.map_err(about(name, "open the segment"))?)
    }

    /// All of `file`, once it has a length.
    pub(super) fn of_file(file: OwnedFd) -> Result<Self, Error> {
        let len = await_creator(|| {
            Ok(fs::fstat(&file).map_err(failed_to("read the segment's size"))?.st_size as u64)
        })?;
        Self::map(file, usize::try_from(len).unwrap_or(usize::MAX))
    }

    /// # Safety
    /// The `len` bytes at `base` can be read and written for as long as the region lives.
    pub(super) unsafe fn borrowed(
        base: NonNull<u8>,
        len: usize,
        file: BorrowedFd<'_>,
    ) -> Result<Self, Error> {
        let file = file.try_clone_to_owned().map_err(failed_to("duplicate the descriptor"))?;
        Ok(Self { base, len, file, _mapping: None })
    }

    fn map(file: OwnedFd, len: usize) -> Result<Self, Error> {
        let mapping =
            MmapOptions::new().len(len).map_raw(&file).map_err(failed_to("map the segment"))?;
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

    pub(super) fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Removes a segment's name. Those who have it open go on using it, and its memory is freed when the
/// last of them lets go.
///
/// # Errors
/// If there is no such name, or it belongs to another user.
pub fn remove(name: &str) -> Result<(), Error> {
    shm::unlink(checked(name)?).map_err(about(name, "remove the segment"))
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

fn allocate(file: &OwnedFd, len: usize) -> Result<(), Error> {
    retry_on_intr(|| fs::fallocate(file, FallocateFlags::empty(), 0, len as u64)).map_err(|errno| {
        match errno {
            Errno::NOSPC | Errno::NOMEM | Errno::FBIG | Errno::DQUOT => Error::NoSpace(len),
            _ => failed_to("allocate the segment")(errno),
        }
    })
}

/// The name with one leading slash.
fn checked(name: &str) -> Result<String, Error> {
    let bare = name.strip_prefix('/').unwrap_or(name);
    if matches!(bare, "" | "." | "..") || bare.len() > 254 || bare.contains(['/', '\0']) {
        return Err(Error::BadName(name.into()));
    }
    Ok(format!("/{bare}"))
}

fn about(name: &str, action: &'static str) -> impl Fn(Errno) -> Error {
    move |errno| match errno {
        Errno::EXIST => Error::Exists(name.into()),
        Errno::NOENT => Error::NotFound(name.into()),
        _ => failed_to(action)(errno),
    }
}
