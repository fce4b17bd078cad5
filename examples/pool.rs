//! Several waves borrow buffers from a small pool. Each lane is a thread, so the ballot, the
//! election, the ticket and the broadcast all really happen. The program draws them.

mod picture;

use clap::Parser;
use parking_lot::Mutex;
use std::error::Error;
use std::process::ExitCode;
use std::thread;
use wavequeue::wave::{Lane, Width, Workgroup};
use wavequeue::{Mask, Pool, Refusal};

/// Draws the ballot, the leader, the ticket and the broadcast of waves that share a pool of buffers.
#[derive(Parser)]
struct Options {
    /// The number of waves.
    #[arg(long, default_value_t = 3)]
    waves: usize,
    /// The number of lanes in a wave, up to 64.
    #[arg(long, default_value_t = 8)]
    width: usize,
    /// The number of buffers in the pool.
    #[arg(long, default_value_t = 2)]
    capacity: usize,
}

#[derive(Clone)]
struct Cell {
    uses: usize,
    /// The pool lends its oldest buffer, so the nth buffer to go in is for the nth ticket. A buffer's
    /// first cell carries that number.
    turn: usize,
}

/// What the calls of one active lane returned.
struct Borrowed {
    wave: usize,
    ballot: Mask,
    leader: usize,
    turn: usize,
    base: usize,
    cell: usize,
}

/// What each lane's thread runs. `entered` counts the buffers that have gone into the pool.
fn borrow(
    mut lane: Lane,
    pool: &Pool<Cell>,
    entered: &Mutex<usize>,
) -> Result<Option<Borrowed>, Refusal> {
    let (wave, id) = (lane.wave(), lane.id());
    // Every lane votes, and every lane learns which of them want a cell. Two in three do.
    let ballot = lane.ballot(lane.wave_mask(), (wave + id) % 3 != 1);
    if !ballot.contains(id) {
        return Ok(None);
    }
    // Only the elected lane runs this closure. `take_lane` holds the same election by itself.
    let leader = lane.broadcast(ballot, || id as u64) as usize;
    // The leader takes one ticket, gets a buffer in its turn, and broadcasts the buffer's base. Each
    // lane then has a lease on the cell at `base + rank`.
    let mut lease = pool.take_lane(&mut lane, ballot)?;
    lease.uses += 1;
    let turn = lane.broadcast(ballot, || lease.turn as u64) as usize;
    let borrowed = Borrowed { wave, ballot, leader, turn, base: lease.base(), cell: lease.index() };

    // The buffer goes back with the last lease. Lanes may drop theirs in any order, but here the
    // leader waits for the others, so that it can number the buffer as it goes in.
    let last_lease = (id == leader).then_some(lease);
    lane.broadcast(ballot, || 0);
    if let Some(mut lease) = last_lease {
        let mut entered = entered.lock();
        *entered += 1;
        lease.turn = *entered;
        drop(lease);
    }
    Ok(Some(borrowed))
}

fn run(Options { waves, width, capacity }: Options) -> Result<(), Box<dyn Error>> {
    let lanes = Workgroup::new(waves.saturating_mul(width), Width::new(width)?)?;
    let (mut pool, entered) = (Pool::new(capacity, Width::new(width)?)?, Mutex::new(capacity));
    for turn in 1..=capacity {
        pool.fill(vec![Cell { uses: 0, turn }; width])?;
    }

    let borrowed: Result<Vec<_>, _> = thread::scope(|s| {
        let threads: Vec<_> = lanes.map(|lane| s.spawn(|| borrow(lane, &pool, &entered))).collect();
        threads.into_iter().filter_map(|lane| lane.join().unwrap().transpose()).collect()
    });
    let mut borrowed = borrowed?;

    borrowed.sort_by_key(|lane| lane.turn);
    let turns = borrowed.chunk_by(|a, b| a.wave == b.wave).zip(1..).map(|(lanes, expected)| {
        let Borrowed { wave, ballot, leader, turn, base, .. } = lanes[0];
        let places: Vec<_> = lanes.iter().map(|lane| lane.cell).collect();
        assert_eq!(turn, expected, "buffers must be lent oldest first, each to one wave at a time");
        assert!(places.iter().copied().eq(base..base + ballot.count()));
        picture::Wave { number: wave, ballot, leader, turn, base, places }
    });
    print!("{}", picture::draw(&turns.collect::<Vec<_>>(), width, "cell"));

    let buffers = (0..capacity).map(|_| pool.try_take(Mask::first(width)));
    let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let uses: usize = buffers.iter().flat_map(|cells| cells.iter()).map(|cell| cell.uses).sum();
    assert_eq!(uses, borrowed.len(), "each lane must have had its cell to itself");
    println!(
        "checked: {uses} lanes each had a cell of their own, and all {capacity} buffers are back"
    );
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("pool: {error}");
    ExitCode::FAILURE
}
