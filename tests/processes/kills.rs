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
use wavequeue::shm::Segment;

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

pub fn write(name: &str, map: &MmapRaw) {
    let (ledger, tx) = (ledger(map), Segment::open(name).unwrap().producer().unwrap());
    let writer = ready(ledger.writers.fetch_add(1, SeqCst));
    for first in (0..).step_by(WAVE) {
        let wave: [Item; WAVE] = array::from_fn(|lane| item(writer, first + lane as u64));
        tx.push_wave(Mask::first(WAVE), &wave).unwrap();
        ledger.pushed[writer as usize].store(first + WAVE as u64, SeqCst);
    }
}

pub fn audit(name: &str, map: &MmapRaw) {
    let (ledger, rx) =
        (ledger(map), ready(Segment::<Item>::open(name).unwrap().consumer().unwrap()));
    while let Ok(batch) = rx.read(BATCH) {
        for got @ &[writer, number, ..] in &batch {
            let seen = &ledger.seen[writer as usize % MAX_WRITERS];
            let column = if *got != item(writer, number) || number > seen.load(SeqCst) {
                &ledger.faults
            } else if seen.fetch_max(number + 1, SeqCst) > number {
                &ledger.repeated
            } else {
                &ledger.delivered
            };
            column.fetch_add(1, SeqCst);
        }
    }
}

#[test]
fn random_kills_lose_nothing() {
    kill_at_random(|role, name, file| Peer::start_with(role, name, file));
}

/// `WAVEQUEUE_KILLS` sets the number of kills.
pub fn kill_at_random(mut start: impl FnMut(Role, &str, &File) -> Peer) {
    let kills: usize = env::var("WAVEQUEUE_KILLS").map_or(24, |kills| kills.parse().unwrap());
    let (name, file) = (Name::new(), tempfile::tempfile().unwrap());
    file.set_len(size_of::<Ledger>() as u64).unwrap();
    let map = MmapRaw::map_raw(&file).unwrap();
    let (ledger, segment) = (ledger(&map), Segment::<Item>::create(&name, CAPACITY).unwrap());
    let mut start = |role| start(role, &name, &file);
    // More than the queue holds has come through, so both ends have moved.
    let await_progress = || {
        let (since, before) = (Instant::now(), ledger.delivered.load(SeqCst));
        promptly(|| eventually(|| ledger.delivered.load(SeqCst) > before + 2 * CAPACITY as u64));
        since.elapsed()
    };

    let mut writers = vec![start(Role::Write), start(Role::Write)];
    let mut auditors = vec![start(Role::Audit), start(Role::Audit)];
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut longest, mut auditors_killed) = (Duration::ZERO, 0);
    for kill in 0..kills {
        thread::sleep(Duration::from_micros(rng.u64(..2000)));
        let is_auditor = rng.bool();
        auditors_killed += usize::from(is_auditor);
        let (peers, role) =
            if is_auditor { (&mut auditors, Role::Audit) } else { (&mut writers, Role::Write) };
        peers.swap_remove(rng.usize(..2)).kill();
        // A successor frees the lock as it takes the seat. Here the survivor has to.
        if kill % 3 == 0 {
            longest = longest.max(await_progress());
        }
        peers.push(start(role));
        longest = longest.max(await_progress());
    }
    writers.into_iter().for_each(Peer::kill);
    segment.producer().unwrap().close();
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
