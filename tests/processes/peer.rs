//! Child processes and their roles, and the names and files that tests share with them.

use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io::{BufRead, BufReader, stdin};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};
use wavequeue::Mask;
use wavequeue::shm::{self, Segment};

/// How long to wait for what must happen.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// How soon the others must go on after a death.
pub const RECOVERY: Duration = Duration::from_secs(1);
/// Long enough for a blocked caller to have looked for deaths more than once.
pub const SEVERAL_ROUNDS: Duration = Duration::from_millis(350);
/// How many items [`Role::Count`] pushes.
pub const COUNT: u64 = 10_000;
/// The offsets of the two ends' words.
pub const PRODUCERS: u64 = 128;
pub const CONSUMERS: u64 = 256;

const READY: &str = "the child is ready";

#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// Pushes `0..COUNT`.
    Count,
    /// The same, into the segment that is its standard input.
    CountByDescriptor,
    /// Pushes 99, waiting for room if need be, and stays.
    Push,
    /// Pops an item, waiting for it if need be, and stays.
    Pop,
    /// The same two for a wave of two, which keeps its end locked while it waits.
    PushWave,
    PopWave,
    /// Holds a batch of up to three items, and stays.
    HoldBatch,
    /// Writes 99 to a draft, and stays.
    HoldDraft,
    /// Dies of a fault halfway through copying a slice in.
    FaultInPush,
    /// Answers each item with its double, through the segment that is its standard input.
    Double,
    /// The parts in `kills`.
    Write,
    Audit,
    WriteMessages,
    AuditMessages,
}

const ROLES: [Role; 14] = {
    use Role::*;
    [
        Count,
        CountByDescriptor,
        Push,
        Pop,
        PushWave,
        PopWave,
        HoldBatch,
        HoldDraft,
        FaultInPush,
        Double,
        Write,
        Audit,
        WriteMessages,
        AuditMessages,
    ]
};

/// In a child, plays its role and exits.
pub fn play_if_child() {
    let Ok(part) = env::var("WAVEQUEUE_TEST_ROLE") else { return };
    // SAFETY: plain system calls. A child ends with the test that started it, and dumps no core.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    let (role, name) = part.split_once(' ').unwrap();
    let input = || stdin().as_fd().try_clone_to_owned().unwrap();
    let named = || Segment::<u64>::open(name).unwrap();
    let pair = Mask::first(2);
    let count = |segment: Segment<u64>| {
        ready(segment.producer().unwrap()).push_iter(0..COUNT).unwrap();
    };
    match ROLES.into_iter().find(|each| format!("{each:?}") == role).unwrap() {
        Role::Count => count(named()),
        Role::CountByDescriptor => count(Segment::from_fd(input()).unwrap()),
        Role::Push => stay(ready(named().producer().unwrap()).push(99).unwrap()),
        Role::Pop => stay(ready(named().consumer().unwrap()).pop().unwrap()),
        Role::PushWave => {
            stay(ready(named().producer().unwrap()).push_wave(pair, &[99; 2]).unwrap())
        }
        Role::PopWave => {
            stay(ready(named().consumer().unwrap()).pop_wave(pair, &mut [0; 2]).unwrap())
        }
        Role::HoldBatch => stay(ready(named().consumer().unwrap().read(3).unwrap())),
        Role::HoldDraft => {
            let tx = named().producer().unwrap();
            let mut draft = tx.write(2).unwrap();
            draft.push(99).unwrap();
            stay(ready(draft))
        }
        Role::FaultInPush => {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(&[0xAB; 1 << 16], 0).unwrap();
            // SAFETY: the file is ours alone. The second item lies beyond its end, to raise SIGBUS.
            let items = unsafe { MmapOptions::new().len(2 << 16).map(&file) }.unwrap();
            let tx = ready(Segment::<Large>::open(name).unwrap().producer().unwrap());
            tx.push_wave(pair, bytemuck::cast_slice(&items)).unwrap();
        }
        Role::Double => {
            let tx = Segment::<u64>::from_fd(input()).unwrap().producer().unwrap();
            for item in ready(named().consumer().unwrap()) {
                tx.push(2 * item).unwrap();
            }
        }
        Role::Write => crate::kills::write(name, &MmapRaw::map_raw(&input()).unwrap()),
        Role::Audit => crate::kills::audit(name, &MmapRaw::map_raw(&input()).unwrap()),
        Role::WriteMessages => {
            crate::kills::write_messages(name, &MmapRaw::map_raw(&input()).unwrap());
        }
        Role::AuditMessages => {
            crate::kills::audit_messages(name, &MmapRaw::map_raw(&input()).unwrap());
        }
    }
    process::exit(0);
}

/// An item as long as the largest page.
pub type Large = [[u64; 4096]; 2];

/// Lets [`Peer::start`] return.
pub fn ready<T>(value: T) -> T {
    println!("{READY}");
    value
}

pub fn stay<T>(_kept: T) -> ! {
    loop {
        thread::park();
    }
}

/// A child process, killed when dropped.
pub struct Peer(Child);

impl Peer {
    /// Returns once the child is attached.
    pub fn start(role: Role, name: &str) -> Self {
        Self::spawn(env::current_exe().unwrap(), role, name, Stdio::null())
    }

    /// Like [`start`](Self::start), with `file` as the child's standard input.
    pub fn start_with(role: Role, name: &str, file: impl AsFd) -> Self {
        Self::start_program(env::current_exe().unwrap(), role, name, file)
    }

    /// Like [`start_with`](Self::start_with), for another build of these tests.
    pub fn start_program(program: PathBuf, role: Role, name: &str, file: impl AsFd) -> Self {
        Self::spawn(program, role, name, file.as_fd().try_clone_to_owned().unwrap().into())
    }

    fn spawn(program: PathBuf, role: Role, name: &str, input: Stdio) -> Self {
        let child = Command::new(program)
            .args(["--exact", "a_child_shares_the_queue", "--nocapture"])
            .env("WAVEQUEUE_TEST_ROLE", format!("{role:?} {name}"))
            .stdin(input)
            .stdout(Stdio::piped())
            .spawn();
        let mut peer = Self(child.unwrap());
        let mut lines = BufReader::new(peer.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with(READY)), "{role:?} did not start");
        peer
    }

    /// Waits for the child to succeed.
    pub fn finish(mut self) {
        assert!(self.0.wait().unwrap().success());
    }

    /// Sends SIGKILL, and checks that the child had not ended by itself.
    pub fn kill(self) {
        self.signal(libc::SIGKILL);
        self.dies_of(libc::SIGKILL);
    }

    pub fn dies_of(mut self, signal: i32) {
        assert_eq!(self.0.wait().unwrap().signal(), Some(signal));
    }

    /// Sends SIGSTOP, and waits for it to take effect.
    pub fn stop(&self) {
        self.signal(libc::SIGSTOP);
        let mut status = 0;
        // SAFETY: `status` can be written.
        unsafe { libc::waitpid(self.0.id().cast_signed(), &mut status, libc::WUNTRACED) };
        assert!(libc::WIFSTOPPED(status));
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: a plain system call. The child is not reaped, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.0.id().cast_signed(), signal) }, 0);
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A child made by `fork`, killed when dropped.
pub struct Fork(libc::pid_t);

/// Runs `work` in a child.
pub fn fork(work: impl FnOnce()) -> Fork {
    // SAFETY: glibc lets a forked child allocate and start threads, and it leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        Fork(child)
    }
}

impl Fork {
    /// Waits for the child to succeed.
    #[track_caller]
    pub fn finish(self) {
        assert_eq!(ManuallyDrop::new(self).wait(0), 0);
    }

    /// Sends SIGSTOP, and waits for it to take effect.
    pub fn stop(&self) {
        // SAFETY: a plain system call. The child is not reaped, so the id is still its own.
        unsafe { libc::kill(self.0, libc::SIGSTOP) };
        assert!(libc::WIFSTOPPED(self.wait(libc::WUNTRACED)));
    }

    fn wait(&self, options: i32) -> i32 {
        let mut status = -1;
        // SAFETY: `status` can be written.
        assert_eq!(unsafe { libc::waitpid(self.0, &mut status, options) }, self.0);
        status
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        // SAFETY: as in `stop`.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
        self.wait(0);
    }
}

/// A segment name that nobody else uses, removed when dropped.
pub struct Name(String);

impl Name {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(format!("wavequeue-test-{}-{}", process::id(), NEXT.fetch_add(1, Relaxed)))
    }

    pub fn path(&self) -> String {
        format!("/dev/shm/{}", self.0)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        let _ = shm::remove(self);
    }
}

pub fn file_of(segment: impl AsFd) -> File {
    segment.as_fd().try_clone_to_owned().unwrap().into()
}

pub fn word_at(segment: impl AsFd, offset: u64) -> u64 {
    let mut bytes = [0; 8];
    file_of(segment).read_exact_at(&mut bytes, offset).unwrap();
    u64::from_ne_bytes(bytes)
}

/// The seat that holds the end at `offset`, or 0.
pub fn holder(segment: impl AsFd, offset: u64) -> u64 {
    word_at(segment, offset) & 1023
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Runs `call`, which must return within [`RECOVERY`].
#[track_caller]
pub fn promptly<R>(call: impl FnOnce() -> R) -> R {
    let (start, result) = (Instant::now(), call());
    assert!(start.elapsed() < RECOVERY, "it took {:?}", start.elapsed());
    result
}
