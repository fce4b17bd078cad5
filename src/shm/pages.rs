//! Giving a new segment's file its pages.
//!
//! Invariant: the file is empty until it has all its pages. So nobody who maps it can get a `SIGBUS`
//! for lack of memory.

use super::error::{Error, failed_to};
use rustix::fs::{self, FallocateFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::os::fd::BorrowedFd;

/// The alignment that every mapping has.
pub(super) const PAGE: usize = 4096;

/// Refuses a length that `file` cannot reach. The kernel would first take every page that is left,
/// or would kill the process with `SIGXFSZ`.
pub(super) fn check_room(file: BorrowedFd<'_>, len: usize) -> Result<(), Error> {
    let system = fs::fstatvfs(file).map_err(failed_to("measure the shared memory"))?;
    let room = match system.f_blocks {
        // The file system has no quota.
        0 => machine_memory(),
        _ => system.f_bavail.saturating_mul(system.f_frsize),
    };
    let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    if len as u64 > room.min(limit) { Err(Error::NoSpace(len)) } else { Ok(()) }
}

fn machine_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    u64::try_from(u128::from(machine.totalram) * u128::from(machine.mem_unit)).unwrap_or(u64::MAX)
}

/// Makes the empty `file` `len` zeroes long.
pub(super) fn allocate(file: BorrowedFd<'_>, len: usize) -> Result<(), Error> {
    let fallocate = |flags, start, len| fs::fallocate(file, flags, start, len);
    in_steps(len as u64, fallocate).map_err(|errno| match errno {
        Errno::NOSPC | Errno::NOMEM | Errno::FBIG | Errno::DQUOT => Error::NoSpace(len),
        _ => failed_to("allocate the segment")(errno),
    })
}

/// On Linux from before mid-2024, any signal makes `fallocate` give back all that the call has taken. So after
/// each signal this asks for half as much at a time, until a step fits between two signals.
fn in_steps(
    len: u64,
    mut fallocate: impl FnMut(FallocateFlags, u64, u64) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let (mut done, mut step) = (0, len);
    while done < len {
        step = step.min(len - done);
        let is_last = done + step == len;
        let flags = if is_last { FallocateFlags::empty() } else { FallocateFlags::KEEP_SIZE };
        match fallocate(flags, done, step) {
            Ok(()) => done += step,
            Err(Errno::INTR) => step = (step / 2).max(1).next_multiple_of(PAGE as u64),
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The closure stands for an older kernel, under a timer that interrupts every call of over 64 KiB.
    #[test]
    fn a_file_gets_all_its_pages_between_signals_and_its_length_last() {
        const LEN: u64 = (4 << 20) + 100;
        let file = fs::memfd_create("test", fs::MemfdFlags::CLOEXEC).unwrap();
        let mut signals = 0;
        let made = in_steps(LEN, |flags, start, len| {
            assert_eq!(fs::fstat(&file).unwrap().st_size, 0);
            if len <= 64 << 10 {
                return fs::fallocate(&file, flags, start, len);
            }
            signals += 1;
            assert!(signals < 10, "it starts again and again");
            Err(Errno::INTR)
        });
        let status = fs::fstat(&file).unwrap();
        assert_eq!((made, status.st_size as u64), (Ok(()), LEN));
        assert!(status.st_blocks as u64 * 512 >= LEN);
    }
}
