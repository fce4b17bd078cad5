//! Finds the processes of a segment. A seat's lock records no process, so this looks for the locks among
//! every process's descriptors in `/proc`. The kernel alone says which seats are taken.

use crate::segment::{Seat, Segment};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A segment's lock bytes: one for each seat, and then one for each end.
const SEATS: RangeInclusive<u64> = 1..=1023;
const ENDS: [u64; 2] = [1024, 1025];

pub struct Process {
    pub id: u32,
    pub name: String,
    pub is_stopped: bool,
    pub seats: BTreeSet<Seat>,
    /// Whether it is among the producers, and among the consumers.
    pub is_at: [bool; 2],
}

pub struct Attached {
    /// Those that this user can see, by their ids.
    pub processes: BTreeMap<u32, Process>,
    pub taken_seats: BTreeSet<Seat>,
    /// Whether each end has any process, seen or not.
    pub is_occupied: [bool; 2],
}

impl Attached {
    pub fn to(segment: &Segment) -> io::Result<Self> {
        let mut taken_seats = BTreeSet::new();
        for seat in SEATS {
            if is_locked(segment, seat)? {
                taken_seats.insert(Seat(seat));
            }
        }
        let is_occupied = [is_locked(segment, ENDS[0])?, is_locked(segment, ENDS[1])?];
        let file = segment.file.metadata()?;
        let processes = entries("/proc".as_ref())
            .filter_map(|folder| process(&folder, &file, segment.first_lock))
            .map(|process| (process.id, process));
        Ok(Self { processes: processes.collect(), taken_seats, is_occupied })
    }

    pub fn occupant(&self, seat: Seat) -> Option<&Process> {
        self.processes.values().find(|process| process.seats.contains(&seat))
    }
}

/// The process whose folder in `/proc` this is, if it has any of the segment's locks.
fn process(folder: &Path, file: &fs::Metadata, first_lock: u64) -> Option<Process> {
    let id = folder.file_name()?.to_str()?.parse().ok()?;
    let mut locks = Vec::new();
    for info in entries(&folder.join("fdinfo")) {
        // The locks come first, since asking about another file could wait for a remote file system.
        let text = fs::read_to_string(&info).unwrap_or_default();
        let mut ours = text.lines().filter_map(|line| lock(line, first_lock)).peekable();
        let target = || fs::metadata(folder.join("fd").join(info.file_name()?)).ok();
        if ours.peek().is_some()
            && target().is_some_and(|to| (to.dev(), to.ino()) == (file.dev(), file.ino()))
        {
            locks.extend(ours.flatten());
        }
    }
    if locks.is_empty() {
        return None;
    }
    // The name is in brackets, and may itself hold any character.
    let stat = String::from_utf8_lossy(&fs::read(folder.join("stat")).ok()?).into_owned();
    let (name, state) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some(Process {
        id,
        name: name.into(),
        is_stopped: state.starts_with(['T', 't']),
        is_at: ENDS.map(|end| locks.contains(&end)),
        seats: locks.into_iter().filter(|byte| SEATS.contains(byte)).map(Seat).collect(),
    })
}

/// The segment's lock bytes in a line such as `lock: 1: OFDLCK ADVISORY READ -1 00:1a:7 3072 3072`.
fn lock(line: &str, first_lock: u64) -> Option<RangeInclusive<u64>> {
    let fields = line.strip_prefix("lock:").filter(|fields| fields.contains("OFDLCK"))?;
    let mut bytes = fields
        .split_whitespace()
        .rev()
        .map(|byte| byte.parse::<u64>().ok()?.checked_sub(first_lock));
    let (last, first) = (bytes.next()??, bytes.next()??);
    (last <= ENDS[1]).then_some(first..=last)
}

/// A process may end at any moment, or be another user's, so errors are passed over.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// It only asks, and takes no lock.
fn is_locked(segment: &Segment, byte: u64) -> io::Result<bool> {
    // The C library's `fcntl` takes 32-bit offsets on 32-bit systems.
    #[cfg(target_pointer_width = "64")]
    use libc::SYS_fcntl as FCNTL;
    #[cfg(target_pointer_width = "32")]
    use libc::SYS_fcntl64 as FCNTL;

    let mut lock = libc::flock64 {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: (segment.first_lock + byte).cast_signed(),
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and the command takes a pointer to such a lock.
    match unsafe {
        libc::syscall(FCNTL, segment.file.as_raw_fd(), libc::F_OFD_GETLK, &raw mut lock)
    } {
        0 => Ok(i32::from(lock.l_type) != libc::F_UNLCK),
        _ => Err(io::Error::last_os_error()),
    }
}
