//! The file descriptors that segments and seats keep open.
//!
//! Descriptors belong to the program too. It may have closed its standard streams, and still write
//! to their numbers. After a fork it may close all of ours, and get their numbers for its own files.
//!
//! Invariant: a descriptor of ours is never 0, 1 or 2. We use or close its number only while that
//! still refers to the file that we opened.

use super::fork::with_descriptors;
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};

/// The lowest number that is not a standard stream's.
const FIRST_ORDINARY: RawFd = 3;

/// What a child made by `fork` does with its copy of a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InChild {
    Keep,
    /// The child must not use or drop the descriptor: keep it in a
    /// [`PerProcess`](crate::sync::PerProcess).
    Close,
}

/// An open file, which is closed on drop unless the program has closed it first.
#[derive(Debug)]
pub(super) struct Descriptor {
    number: RawFd,
    serial: Serial,
}

impl Descriptor {
    /// Keeps the file that `open` returns. No thread can fork while `open` runs.
    pub(super) fn open<E: Into<io::Error>>(
        in_child: InChild,
        open: impl FnOnce() -> Result<OwnedFd, E>,
    ) -> io::Result<Self> {
        super::fork::watch_for_forks()?;
        with_descriptors(|table| {
            // Moving the file afterwards would be too late: another thread could log to it meanwhile.
            let _placeholders = fill_standard_numbers()?;
            let mut file = open().map_err(Into::into)?;
            // A file that the caller has handed us can have any number.
            if file.as_raw_fd() < FIRST_ORDINARY {
                file = fcntl_dupfd_cloexec(&file, FIRST_ORDINARY)?;
            }
            let serial = Serial(table.opened);
            let entry = Entry { serial, file: FileId::behind(file.as_raw_fd())?, in_child };
            let number = file.into_raw_fd();
            table.opened += 1;
            table.entries.insert(number, entry);
            Ok(Self { number, serial })
        })
    }

    /// The descriptor, unless the program has closed it. This costs a system call.
    pub(super) fn get(&self) -> Option<BorrowedFd<'_>> {
        let entry = with_descriptors(|table| table.entry_of(self))?;
        entry.is_open_as(self.number).then(|| self.unchecked())
    }

    /// The number that the descriptor was given, to hand to the program.
    pub(super) fn unchecked(&self) -> BorrowedFd<'_> {
        // SAFETY: we close it only on drop, and safe code cannot close it for us.
        unsafe { BorrowedFd::borrow_raw(self.number) }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        with_descriptors(|table| {
            if let Some(entry) = table.entry_of(self) {
                table.entries.remove(&self.number);
                entry.close(self.number);
            }
        });
    }
}

/// Every descriptor of ours in this process.
pub(super) struct Table {
    /// If the kernel gives us a number a second time, the program must have closed the first
    /// descriptor, and the new entry replaces the old.
    entries: BTreeMap<RawFd, Entry>,
    opened: u64,
}

impl Table {
    pub(super) const fn new() -> Self {
        Self { entries: BTreeMap::new(), opened: 0 }
    }

    /// Closes what a new child must not keep. It neither allocates nor frees.
    pub(super) fn close_in_child(&mut self) {
        for (&number, entry) in &mut self.entries {
            if std::mem::replace(&mut entry.in_child, InChild::Keep) == InChild::Close {
                entry.close(number);
            }
        }
    }

    fn entry_of(&self, descriptor: &Descriptor) -> Option<Entry> {
        self.entries.get(&descriptor.number).filter(|e| e.serial == descriptor.serial).copied()
    }
}

#[derive(Clone, Copy)]
struct Entry {
    serial: Serial,
    file: FileId,
    in_child: InChild,
}

impl Entry {
    fn is_open_as(self, number: RawFd) -> bool {
        FileId::behind(number) == Ok(self.file)
    }

    fn close(self, number: RawFd) {
        if self.is_open_as(number) {
            // SAFETY: the descriptor is still ours, and its owner does not use it again.
            unsafe { rustix::io::close(number) }
        }
    }
}

/// Tells apart two descriptors of ours that have had the same number, perhaps for the same file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Serial(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileId {
    device: fs::Dev,
    inode: u64,
}

impl FileId {
    fn behind(number: RawFd) -> Result<Self, Errno> {
        // SAFETY: `fstat` changes nothing, and fails if the number is not open.
        let status = fs::fstat(unsafe { BorrowedFd::borrow_raw(number) })?;
        Ok(Self { device: status.st_dev, inode: status.st_ino })
    }
}

/// Occupies each standard number that is free. Reading or writing such a placeholder fails with
/// `EBADF`, just as if the number were closed.
fn fill_standard_numbers() -> Result<Vec<OwnedFd>, Errno> {
    let mut placeholders = Vec::new();
    loop {
        let placeholder = fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        if placeholder.as_raw_fd() >= FIRST_ORDINARY {
            return Ok(placeholders);
        }
        placeholders.push(placeholder);
    }
}
