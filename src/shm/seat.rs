//! Who is attached to a segment, by locks on bytes of its file.
//!
//! The locks belong to an open file description. The kernel drops them when their process dies, and
//! not when it is stopped; process ids play no part.
//!
//! Invariant: whoever has the lock of a seat is the only one to act in that seat's name, be it the
//! occupant or someone who clears up after a dead one.

use super::error::{Error, failed_to};
use super::format::{Description, Header};
use super::futex;
use super::region::Region;
use crate::lock::Holder;
use crate::queue::{Peers, Side, Sleepers};
use crate::sync::{self, Alarm, AtomicU64, Mutex};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{self, F_RDLCK, F_UNLCK, F_WRLCK};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The lock bytes of one segment: one for each seat, then one for each side. They are only names,
/// and usually lie far beyond the file's end.
const SPAN: u64 = 2048;
/// Everyone at a side holds a read lock on this byte, plus the side's number.
const SIDES: u16 = Holder::MAX.0 + 1;

/// One attachment to one side of a segment. Dropping it is the same as dying.
pub(super) struct Seat {
    locks: Locks,
    holder: Holder,
    region: Arc<Region>,
    ends_waits: bool,
    /// Our threads share `locks`, so the kernel would not keep them apart.
    evicting: Mutex<()>,
}

impl Seat {
    /// Takes the first free seat. `ends_waits` is the answer to [`Peers::ends_waits`].
    pub(super) fn take(
        region: &Arc<Region>,
        description: Description,
        side: Side,
        ends_waits: bool,
    ) -> Result<Self, Error> {
        let locks = Locks::open(region, description)?;
        let holder = locks.take_free_seat()?;
        locks.set(SIDES + side as u16, F_RDLCK).map_err(failed_to("join the segment"))?;
        // Release: pairs with the load in `is_deserted`, which must then find the lock.
        // Unchecked: it orders a lock in the kernel, which loom cannot see.
        Header::of(region)?.joined[side as usize].store(1, Release);
        Ok(Self { locks, holder, region: Arc::clone(region), ends_waits, evicting: Mutex::new(()) })
    }

    pub(super) fn holder(&self) -> Holder {
        self.holder
    }
}

impl Peers for Seat {
    fn if_dead(&self, holder: Holder, evict: &mut dyn FnMut()) {
        if holder == self.holder {
            return;
        }
        let _evicting = sync::lock(&self.evicting);
        if self.locks.set(holder.0, F_WRLCK).is_ok() {
            evict();
            // If this fails, the seat is out of use until we leave.
            let _ = self.locks.set(holder.0, F_UNLCK);
        }
    }

    /// Does not see this seat itself, so `side` is the opposite one.
    fn is_deserted(&self, side: Side) -> bool {
        // Acquire: pairs with the store in `take`.
        // Unchecked: it orders a lock in the kernel, which loom cannot see.
        Header::of(&self.region).is_ok_and(|header| header.joined[side as usize].load(Acquire) != 0)
            && self.locks.is_free(SIDES + side as u16)
    }

    fn ends_waits(&self) -> bool {
        self.ends_waits
    }

    fn sleep(&self, word: &AtomicU64, seen: u32, sleepers: Sleepers, alarm: Alarm) {
        futex::wait(word, seen, sleepers.0, alarm.at);
    }

    fn wake(&self, word: &AtomicU64, sleepers: Sleepers, count: u32) {
        futex::wake(word, sleepers.0, count);
    }
}

/// A segment's lock bytes, through a file description that nobody else has.
struct Locks {
    file: File,
    first: u64,
}

impl Locks {
    fn open(region: &Region, description: Description) -> Result<Self, Error> {
        // A duplicate would share its description, and so its locks, with the original.
        let path = format!("/proc/self/fd/{}", region.file().as_raw_fd());
        let file = File::options().read(true).write(true).open(path);
        let file = file.map_err(failed_to("reopen the segment through /proc"))?;
        Ok(Self { file, first: description.id % (1 << 51) * SPAN })
    }

    fn take_free_seat(&self) -> Result<Holder, Error> {
        for seat in 1..SIDES {
            match self.set(seat, F_WRLCK) {
                Ok(()) => return Ok(Holder(seat)),
                Err(Errno::EAGAIN | Errno::EACCES) => {}
                Err(errno) => return Err(failed_to("lock a seat")(errno)),
            }
        }
        Err(Error::NoSeat)
    }

    /// Never waits.
    fn set(&self, byte: u16, kind: libc::c_int) -> nix::Result<()> {
        fcntl(&self.file, FcntlArg::F_OFD_SETLK(&self.request(byte, kind))).map(drop)
    }

    fn is_free(&self, byte: u16) -> bool {
        let mut lock = self.request(byte, F_WRLCK);
        fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok() && lock.l_type == F_UNLCK as _
    }

    fn request(&self, byte: u16, kind: libc::c_int) -> libc::flock {
        libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: (self.first + u64::from(byte)).cast_signed(),
            l_len: 1,
            l_pid: 0,
        }
    }
}
