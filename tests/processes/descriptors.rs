//! Programs that close their standard streams, or close our descriptors and reuse the numbers.

use crate::peer::{CONSUMERS, Name, SEVERAL_ROUNDS, eventually, file_of, fork, holder, stay};
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use wavequeue::Refusal;
use wavequeue::shm::{Error, MessageSegment, Segment, StreamSegment};

/// More descriptors than the tests of this program have open at once.
const MANY: RawFd = 4096;

fn close(number: RawFd) {
    // SAFETY: only a forked child calls this, and it leaves without dropping the owner.
    unsafe { libc::close(number) };
}

fn is_open(number: RawFd) -> bool {
    // SAFETY: it only reads the descriptor's flags.
    unsafe { libc::fcntl(number, libc::F_GETFD) != -1 }
}

/// Does what a daemon does: closes every descriptor above 2, and opens a log. Here the log gets
/// every number that was open.
struct Log(Vec<RawFd>);

impl Log {
    fn replace_every_descriptor() -> Self {
        let log = ManuallyDrop::new(tempfile::tempfile().unwrap());
        let numbers: Vec<_> = (3..MANY).filter(|&number| is_open(number)).collect();
        for &number in &numbers {
            // SAFETY: as in `close`.
            unsafe { libc::dup2(log.as_raw_fd(), number) };
        }
        Self(numbers)
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert!(self.0.iter().all(|&number| is_open(number)), "the log was closed");
        let other = File::open(format!("/proc/self/fd/{}", self.0[0])).unwrap();
        assert_eq!(other.metadata().unwrap().len(), 0, "the log was written");
        let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
        let mut lock = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
        // SAFETY: the command takes a pointer to such a lock.
        assert_eq!(unsafe { libc::fcntl(other.as_raw_fd(), libc::F_OFD_GETLK, &raw mut lock) }, 0);
        assert_eq!(i32::from(lock.l_type), libc::F_UNLCK, "the log was locked");
    }
}

#[test]
fn no_segment_or_seat_lands_on_a_standard_descriptor() {
    let names = [(); 3].map(|()| Name::new());
    let file = tempfile::tempfile().unwrap();
    file.set_len(4096).unwrap();
    let map = memmap2::MmapRaw::map_raw(&file).unwrap();
    let memory = NonNull::slice_from_raw_parts(NonNull::new(map.as_mut_ptr()).unwrap(), 4096);
    let inherited = Segment::<u64>::anonymous(4).unwrap().producer().unwrap();
    fork(|| {
        (0..3).for_each(close);
        let queues = [
            Segment::<u64>::create(&names[0], 4),
            Segment::open(&names[0]),
            Segment::anonymous(4),
            // SAFETY: the file is new, and the mapping outlives the child.
            unsafe { Segment::init(memory, 4, &file) },
        ];
        let queues =
            queues.map(Result::unwrap).map(|s| (s.producer().unwrap(), s.consumer().unwrap()));
        let messages = [
            MessageSegment::create(&names[1], 64),
            MessageSegment::open(&names[1]),
            MessageSegment::anonymous(64),
        ];
        let _messages = messages.map(|segment| segment.unwrap().consumer().unwrap());
        let _created = StreamSegment::<u64>::create(&names[2], 128).unwrap();
        let streams = [StreamSegment::<u64>::open(&names[2]), StreamSegment::anonymous(128)];
        let _streams = streams.map(|segment| segment.unwrap().consumer().unwrap());
        inherited.push(1).unwrap();

        assert!(!(0..3).any(is_open));
        queues[0].0.push(7).unwrap();
        assert_eq!(queues[1].1.try_pop(), Ok(7));
    })
    .finish();
}

#[test]
fn a_descriptor_that_is_handed_over_leaves_its_standard_number() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    fork(|| {
        // SAFETY: nothing else in the child owns descriptor 2.
        let file = unsafe { OwnedFd::from_raw_fd(libc::dup2(file_of(&segment).as_raw_fd(), 2)) };
        let segment = Segment::<u64>::from_fd(file).unwrap();
        assert!(!is_open(2));
        segment.producer().unwrap().push(7).unwrap();
    })
    .finish();
    assert_eq!(segment.consumer().unwrap().try_pop(), Ok(7));
}

#[test]
fn a_thread_that_logs_to_a_closed_stream_never_reaches_a_segment_that_is_being_opened() {
    let name = Name::new();
    let _segment = Segment::<u64>::create(&name, 4).unwrap();
    fork(|| {
        static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);
        close(2);
        thread::spawn(|| {
            // SAFETY: the bytes can be read.
            while unsafe { libc::write(2, b"log".as_ptr().cast(), 3) } < 0 {}
            HAS_WRITTEN.store(true, Relaxed);
        });
        for _ in 0..2000 {
            Segment::<u64>::open(&name).unwrap().producer().unwrap();
        }
        assert!(!HAS_WRITTEN.load(Relaxed));
    })
    .finish();
}

#[test]
fn a_daemon_that_has_reused_our_numbers_is_refused_and_evicts_nobody() {
    let (segment, mail) =
        (Segment::<u64>::anonymous(4).unwrap(), MessageSegment::anonymous(64).unwrap());
    // The consumers have the first seat, which the child would find free in any other file.
    let (rx, tx) = (segment.consumer().unwrap(), segment.producer().unwrap());
    let (letters, post) = (mail.consumer().unwrap(), mail.producer().unwrap());
    let mut stream = StreamSegment::<u64>::anonymous(128).unwrap().consumer().unwrap();
    tx.push(7).unwrap();
    post.push(b"seven").unwrap();
    let _held = (rx.read(1).unwrap(), letters.read().unwrap());
    fork(|| {
        let log = Log::replace_every_descriptor();
        assert_eq!(rx.try_pop(), Err(Refusal::NoSeat));
        assert_eq!(tx.push(8).unwrap_err().refusal(), Refusal::NoSeat);
        assert_eq!(letters.try_read().err(), Some(Refusal::NoSeat));
        assert_eq!(stream.try_pop(), Err(Refusal::NoSeat));
        assert!(matches!(segment.consumer(), Err(Error::NoSeat)));
        assert!(!rx.is_deserted());
        log.assert_untouched();
    })
    .finish();
    assert_eq!([holder(&segment, CONSUMERS), holder(&mail, CONSUMERS)], [1, 1]);
}

#[test]
fn neither_a_drop_nor_a_fork_closes_a_number_that_has_been_reused() {
    fork(|| {
        let segment = Segment::<u64>::anonymous(4).unwrap();
        let owners = (segment.producer().unwrap(), segment);
        let log = Log::replace_every_descriptor();
        fork(|| log.assert_untouched()).finish();
        drop(owners);
        log.assert_untouched();
    })
    .finish();
}

#[test]
fn an_old_segment_does_not_close_a_new_one_that_has_its_number_and_its_file() {
    let name = Name::new();
    fork(|| {
        let old = Segment::<u64>::create(&name, 4).unwrap();
        let number = old.as_fd().as_raw_fd();
        close(number);
        let new = Segment::<u64>::open(&name).unwrap();
        assert_eq!(new.as_fd().as_raw_fd(), number);
        drop(old);
        new.producer().unwrap().push(7).unwrap();
    })
    .finish();
}

#[test]
fn a_seat_outlasts_its_descriptor() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    tx.push_slice(&[7, 8]).unwrap();
    let daemon = fork(|| {
        assert_eq!(rx.pop(), Ok(7));
        let _log = Log::replace_every_descriptor();
        stay(rx.read(1).unwrap())
    });
    eventually(|| rx.len() == 1 && holder(&segment, CONSUMERS) != 0);
    assert_eq!(rx.pop_timeout(SEVERAL_ROUNDS), Err(Refusal::TimedOut));
    drop(daemon);
    assert_eq!(rx.pop(), Ok(8));
}
