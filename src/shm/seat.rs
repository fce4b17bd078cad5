//! Seats, which tell who is attached to a segment. A seat is a lock on one byte of the segment's file.
//!
//! The lock belongs to an open file description that no other process shares. A child made by `fork`
//! closes its copy at once, and takes a seat of its own when it first needs one. The kernel drops the
//! lock when its process dies, but not when it is stopped. Process ids play no part.
//!
//! Invariant: only the process that holds a seat's lock acts in that seat's name. That is either the
//! seat's occupant, or a process that is freeing an end which a dead occupant left locked.

use super::descriptor::{Descriptor, InChild};
use super::error::{Error, failed_to};
use super::fork::notice_fork;
use super::format::{Description, Header};
use super::futex;
use super::region::Region;
use crate::peers::{Bitset, Peers};
use crate::ring::Holder;
use crate::ring::Side;
use crate::sync::{self, Alarm, AtomicU64, Mutex, PerProcess};
use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int};
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{self, Mode, OFlags};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// How many lock bytes a segment has. There is one for each seat, and then one for each side. Nothing
/// is stored in them, and they usually lie far beyond the file's end.
const SPAN: u64 = 2048;
/// Everyone at a side holds a read lock on this byte, plus the side's number.
const SIDES: u16 = Holder::MAX.0 + 1;

/// One attachment to one side of a segment. To the others, dropping it looks like a death.
pub(super) struct Seat {
    region: Arc<Region>,
    locks: Locks,
    side: Side,
    fails_when_deserted: bool,
    /// The mutex is also held while a dead holder is evicted. Our threads share one description, so
    /// the kernel's lock would not keep two of them from evicting at once.
    occupant: PerProcess<Mutex<Option<Occupant>>>,
}

struct Occupant {
    file: Descriptor,
    _anchor: Option<MmapRaw>,
    holder: Holder,
    /// Whether the ends that the seat's last occupant held have been freed.
    has_cleared: bool,
}

impl Seat {
    /// Takes the first free seat. `fails_when_deserted` is the answer to [`Peers::fails_when_deserted`].
    pub(super) fn take(
        region: &Arc<Region>,
        description: Description,
        side: Side,
        fails_when_deserted: bool,
    ) -> Result<Self, Error> {
        let (region, locks) = (Arc::clone(region), Locks::of(description));
        let occupant = PerProcess::new(Mutex::new(Some(Occupant::new(&region, locks, side)?)));
        Ok(Self { region, locks, side, fails_when_deserted, occupant })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        // The occupant is not ours to drop if a fork handler has called us in a new child.
        notice_fork();
    }
}

impl Occupant {
    fn new(region: &Region, locks: Locks, side: Side) -> Result<Self, Error> {
        let mut _anchor = None;
        let file = reopen(region, InChild::Close, |file| _anchor = anchor(file).ok())?;
        let holder = locks.take_free_seat(file.unchecked())?;
        locks.join(region, file.unchecked(), side)?;
        Ok(Self { file, _anchor, holder, has_cleared: false })
    }
}

/// A descriptor that counts as a process at `side`, with no seat. A child inherits it.
pub(super) fn placeholder(
    region: &Region,
    description: Description,
    side: Side,
) -> Result<Descriptor, Error> {
    let file = reopen(region, InChild::Keep, |_| {})?;
    Locks::of(description).join(region, file.unchecked(), side)?;
    Ok(file)
}

/// A new description of the region's file. `prepare` sees it before any thread can fork.
fn reopen(
    region: &Region,
    in_child: InChild,
    prepare: impl FnOnce(&OwnedFd),
) -> Result<Descriptor, Error> {
    // The file is opened again, because a duplicate would share its locks with the original. The
    // path has `thread-self`, because `self` lists no descriptors once the main thread has exited.
    let original = region.file().get().ok_or(Error::NoSeat)?;
    let path = format!("/proc/thread-self/fd/{}", original.as_raw_fd());
    let open = || fs::open(path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).inspect(prepare);
    Descriptor::open(in_child, open).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Error::NoProc,
        _ => failed_to("reopen the segment through /proc")(cause),
    })
}

/// A mapping that is never touched, and that a child does not inherit. It keeps the description open,
/// and so keeps the seat, even if the program closes the descriptor. A caller's own file need not be
/// one that can be mapped, so a seat can do without.
fn anchor(file: &OwnedFd) -> io::Result<MmapRaw> {
    // A file of huge pages can be unmapped only in whole blocks.
    let block = fs::fstat(file)?.st_blksize as usize;
    let mapping = MmapOptions::new().len(block).map_raw_read_only(file)?;
    mapping.advise(Advice::DontFork)?;
    Ok(mapping)
}

impl Peers for Seat {
    fn seat(&self, clear: &mut dyn FnMut(Holder)) -> Option<Holder> {
        let mut occupant = sync::lock(self.occupant.get());
        if occupant.is_none() {
            *occupant = Occupant::new(&self.region, self.locks, self.side).ok();
        }
        let Occupant { file, holder, has_cleared, .. } = occupant.as_mut()?;
        file.get()?;
        if !std::mem::replace(has_cleared, true) {
            clear(*holder);
        }
        Some(*holder)
    }

    fn if_dead(&self, holder: Holder, evict: &mut dyn FnMut()) {
        if let Some(Occupant { file, holder: own, .. }) = &*sync::lock(self.occupant.get())
            && holder != *own
            && let Some(file) = file.get()
            && self.locks.set(file, holder.0, F_WRLCK).is_ok()
        {
            evict();
            // If this fails, the seat is out of use until we leave.
            let _ = self.locks.set(file, holder.0, F_UNLCK);
        }
    }

    fn is_deserted(&self, side: Side) -> bool {
        // Acquire: pairs with the store in `Locks::join`.
        // Unchecked: it orders a lock in the kernel, which loom cannot see.
        Header::of(&self.region).is_ok_and(|header| header.joined[side as usize].load(Acquire) != 0)
            && self
                .region
                .file()
                .get()
                .is_some_and(|file| self.locks.is_free(file, SIDES + side as u16))
    }

    fn fails_when_deserted(&self) -> bool {
        self.fails_when_deserted
    }

    fn sleep(&self, word: &AtomicU64, seen: u32, bitset: Bitset, alarm: Alarm) {
        futex::wait(word, seen, bitset.0, alarm.at);
    }

    fn wake(&self, word: &AtomicU64, bitset: Bitset, count: u32) {
        futex::wake(word, bitset.0, count);
    }
}

/// A segment's lock bytes.
#[derive(Clone, Copy)]
struct Locks {
    first: u64,
}

impl Locks {
    fn of(description: Description) -> Self {
        Self { first: description.id % (1 << 51) * SPAN }
    }

    fn take_free_seat(self, file: BorrowedFd<'_>) -> Result<Holder, Error> {
        for seat in 1..SIDES {
            match self.set(file, seat, F_WRLCK) {
                Ok(()) => return Ok(Holder(seat)),
                Err(cause) if matches!(cause.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                }
                Err(cause) => return Err(failed_to("lock a seat")(cause)),
            }
        }
        Err(Error::NoSeat)
    }

    /// Makes `file` count as a process at `side`.
    fn join(self, region: &Region, file: BorrowedFd<'_>, side: Side) -> Result<(), Error> {
        self.set(file, SIDES + side as u16, F_RDLCK).map_err(failed_to("join the segment"))?;
        // Release: pairs with the load in `is_deserted`, which must then find the lock.
        // Unchecked: it orders a lock in the kernel, which loom cannot see.
        Header::of(region)?.joined[side as usize].store(1, Release);
        Ok(())
    }

    /// Takes or drops a lock, and fails at once if another process holds it.
    fn set(self, file: BorrowedFd<'_>, byte: u16, kind: c_int) -> io::Result<()> {
        self.request(file, F_OFD_SETLK, byte, kind).map(drop)
    }

    fn is_free(self, file: BorrowedFd<'_>, byte: u16) -> bool {
        self.request(file, F_OFD_GETLK, byte, F_WRLCK).is_ok_and(|kind| kind == F_UNLCK)
    }

    /// Returns the kind of lock that the kernel answers with.
    fn request(
        self,
        file: BorrowedFd<'_>,
        command: c_int,
        byte: u16,
        kind: c_int,
    ) -> io::Result<c_int> {
        // The C library's `fcntl` takes 32-bit offsets on 32-bit systems.
        #[cfg(target_pointer_width = "64")]
        use libc::SYS_fcntl as FCNTL;
        #[cfg(target_pointer_width = "32")]
        use libc::SYS_fcntl64 as FCNTL;

        let mut lock = libc::flock64 {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: (self.first + u64::from(byte)).cast_signed(),
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and both commands take a pointer to such a lock.
        match unsafe { libc::syscall(FCNTL, file.as_raw_fd(), command, &raw mut lock) } {
            0 => Ok(lock.l_type.into()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
