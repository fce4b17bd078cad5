//! Producers and consumers are killed at random moments, and a ledger shows that nothing was lost.
//!
//! Each writer numbers its items, and enters a wave in the ledger after its push has returned.
//! Auditors check each batch against the ledger before they release it.

use crate::peer::{Name, Peer, Role, eventually, promptly, ready};
use memmap2::MmapRaw;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{array, env, thread};
use wavequeue::Mask;
use wavequeue::shm::{MessageSegment, Segment};

const CAPACITY: usize = 100;
const WAVE: usize = 7;
const BATCH: usize = 16;
const MAX_WRITERS: usize = 1 << 16;

/// A writer, a number, and words that depend on both.
type Item = [u64; 32];

fn item(writer: u64, number: u64) -> Item {
    let mut item = [(writer << 40 | number).wrapping_mul(0x9E37_79B9_7F4A_7C15); 32];
    item[..2].copy_from_slice(&[writer, number]);
    item
}

#[repr(C)]
struct Ledger {
    writers: AtomicU64,
    /// Items that were partial, or came before an earlier one.
    faults: AtomicU64,
    delivered: AtomicU64,
    repeated: AtomicU64,
    pushed: [AtomicU64; MAX_WRITERS],
    seen: [AtomicU64; MAX_WRITERS],
}

fn ledger(map: &MmapRaw) -> &Ledger {
    assert_eq!(map.len(), size_of::<Ledger>());
    // SAFETY: the mapping is aligned and long enough, and a ledger is all atomics.
    unsafe { &*map.as_ptr().cast() }
}

impl Ledger {
    /// Enters waves for ever. `push` gets the writer and the first number of each.
    fn write(&self, mut push: impl FnMut(u64, u64)) {
        let writer = ready(self.writers.fetch_add(1, SeqCst));
        for first in (0..).step_by(WAVE) {
            push(writer, first);
            self.pushed[writer as usize].store(first + WAVE as u64, SeqCst);
        }
    }

    fn audit(&self, writer: u64, number: u64, is_whole: bool) {
        let seen = &self.seen[writer as usize % MAX_WRITERS];
        let column = if !is_whole || number > seen.load(SeqCst) {
            &self.faults
        } else if seen.fetch_max(number + 1, SeqCst) > number {
            &self.repeated
        } else {
            &self.delivered
        };
        column.fetch_add(1, SeqCst);
    }
}

pub fn write(name: &str, map: &MmapRaw) {
    let tx = Segment::open(name).unwrap().producer().unwrap();
    ledger(map).write(|writer, first| {
        let wave: [Item; WAVE] = array::from_fn(|lane| item(writer, first + lane as u64));
        tx.push_wave(Mask::first(WAVE), &wave).unwrap();
    });
}

pub fn audit(name: &str, map: &MmapRaw) {
    let rx = ready(Segment::<Item>::open(name).unwrap().consumer().unwrap());
    while let Ok(batch) = rx.read(BATCH) {
        for got @ &[writer, number, ..] in &batch {
            ledger(map).audit(writer, number, *got == item(writer, number));
        }
    }
}

/// An item, repeated or cut to a length from 16 to 2,063 bytes.
fn message(writer: u64, number: u64) -> Vec<u8> {
    let item = item(writer, number);
    let mut bytes = bytemuck::bytes_of(&item).repeat(9);
    bytes.truncate(16 + (item[2] >> 53) as usize);
    bytes
}

/// Every other process works in place.
fn open_messages(name: &str) -> MessageSegment {
    let segment = MessageSegment::open(name).unwrap();
    // SAFETY: all who write to the segment do so through the crate.
    if std::process::id().is_multiple_of(2) { unsafe { segment.trust_peers() } } else { segment }
}

pub fn write_messages(name: &str, map: &MmapRaw) {
    let tx = open_messages(name).producer().unwrap();
    ledger(map).write(|writer, first| {
        let wave: [_; WAVE] = array::from_fn(|lane| message(writer, first + lane as u64));
        tx.push_wave(Mask::first(WAVE), &wave).unwrap();
        // A draft that is never committed, in which to be killed.
        tx.write(1000).unwrap().fill(0xFF);
    });
}

pub fn audit_messages(name: &str, map: &MmapRaw) {
    let rx = ready(open_messages(name).consumer().unwrap());
    while let Ok(batch) = rx.read_batch(BATCH) {
        for got in batch.iter() {
            let [writer, number] = bytemuck::pod_read_unaligned(&got[..16]);
            ledger(map).audit(writer, number, *got == message(writer, number));
        }
    }
}

#[test]
fn random_kills_lose_no_message_and_no_room() {
    let name = Name::new();
    let segment = MessageSegment::create(&name, 32 << 10).unwrap();
    let start = |role, name: &str, file: &File| Peer::start_with(role, name, file);
    let tx = segment.producer().unwrap();
    run(&name, [Role::WriteMessages, Role::AuditMessages], start, || tx.close());
    assert!(tx.is_empty());
}

#[test]
fn random_kills_lose_nothing() {
    kill_at_random(|role, name, file| Peer::start_with(role, name, file));
}

pub fn kill_at_random(start: impl FnMut(Role, &str, &File) -> Peer) {
    let name = Name::new();
    let segment = Segment::<Item>::create(&name, CAPACITY).unwrap();
    run(&name, [Role::Write, Role::Audit], start, || segment.producer().unwrap().close());
}

/// `WAVEQUEUE_KILLS` sets the number of kills.
fn run(
    name: &str,
    [write, audit]: [Role; 2],
    mut start: impl FnMut(Role, &str, &File) -> Peer,
    close: impl FnOnce(),
) {
    let kills: usize = env::var("WAVEQUEUE_KILLS").map_or(24, |kills| kills.parse().unwrap());
    let file = tempfile::tempfile().unwrap();
    file.set_len(size_of::<Ledger>() as u64).unwrap();
    let map = MmapRaw::map_raw(&file).unwrap();
    let ledger = ledger(&map);
    let mut start = |role| start(role, name, &file);
    // More than the queue holds has come through, so both ends have moved.
    let await_progress = || {
        let (since, before) = (Instant::now(), ledger.delivered.load(SeqCst));
        promptly(|| eventually(|| ledger.delivered.load(SeqCst) > before + 2 * CAPACITY as u64));
        since.elapsed()
    };

    let mut writers = vec![start(write), start(write)];
    let mut auditors = vec![start(audit), start(audit)];
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut longest, mut auditors_killed) = (Duration::ZERO, 0);
    for kill in 0..kills {
        thread::sleep(Duration::from_micros(rng.u64(..2000)));
        let is_auditor = rng.bool();
        auditors_killed += usize::from(is_auditor);
        let (peers, role) = if is_auditor { (&mut auditors, audit) } else { (&mut writers, write) };
        peers.swap_remove(rng.usize(..2)).kill();
        // A successor frees the lock as it takes the seat. Here the survivor has to.
        if kill % 3 == 0 {
            longest = longest.max(await_progress());
        }
        peers.push(start(role));
        longest = longest.max(await_progress());
    }
    writers.into_iter().for_each(Peer::kill);
    close();
    auditors.into_iter().for_each(Peer::finish);

    assert_eq!(ledger.faults.load(SeqCst), 0);
    for (pushed, seen) in ledger.pushed.iter().zip(&ledger.seen) {
        // A writer may have died between a push and its entry.
        let (pushed, seen) = (pushed.load(SeqCst), seen.load(SeqCst));
        assert!(seen == pushed || seen == pushed + WAVE as u64, "{pushed} pushed, {seen} seen");
    }
    let (delivered, repeated) = (ledger.delivered.load(SeqCst), ledger.repeated.load(SeqCst));
    assert!(repeated <= (auditors_killed * BATCH) as u64);
    println!(
        "{kills} kills: {delivered} items, none lost or partial, {repeated} read again after a \
         consumer's death; longest pause {longest:.0?}"
    );
}
