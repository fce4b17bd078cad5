//! Several waves push to a small queue while two consumers pop. Each lane is a thread, so the ballot,
//! the election, the ticket and the broadcast all really happen. The program draws them.

mod picture;

use clap::Parser;
use std::collections::HashMap;
use std::error::Error;
use std::process::ExitCode;
use std::thread;
use wavequeue::wave::{Lane, Width, Workgroup};
use wavequeue::{Mask, Position, Producer, Refusal};

/// Draws the ballot, the leader, the ticket and the broadcast of waves that push to one queue.
#[derive(Parser)]
struct Options {
    /// The number of waves.
    #[arg(long, default_value_t = 3)]
    waves: usize,
    /// The number of lanes in a wave, up to 64.
    #[arg(long, default_value_t = 8)]
    width: usize,
    /// The number of slots in the queue. By default, one for each lane of a wave.
    #[arg(long)]
    capacity: Option<usize>,
}

/// What the calls of one active lane returned.
struct Pushed {
    wave: usize,
    ballot: Mask,
    leader: usize,
    item: usize,
    position: Position,
}

/// Two lanes in three have an item to push.
fn has_item(wave: usize, lane: usize) -> bool {
    (wave + lane) % 3 != 1
}

/// What each lane's thread runs.
fn produce(mut lane: Lane, tx: &Producer<usize>) -> Result<Option<Pushed>, Refusal> {
    let (wave, id, item) = (lane.wave(), lane.id(), lane.thread());
    // Every lane votes, and every lane learns which of them have an item.
    let ballot = lane.ballot(lane.wave_mask(), has_item(wave, id));
    if !ballot.contains(id) {
        return Ok(None);
    }
    // Only the elected lane runs this closure. `push_lane` holds the same election by itself.
    let leader = lane.broadcast(ballot, || id as u64) as usize;
    // The leader takes one ticket, reserves a slot for each active lane, and broadcasts the first,
    // which is the base. Each lane then writes its own item to the slot at `base + rank`.
    let position = tx.push_lane(&mut lane, ballot, item)?;
    Ok(Some(Pushed { wave, ballot, leader, item, position }))
}

fn run(Options { waves, width, capacity }: Options) -> Result<(), Box<dyn Error>> {
    let lanes = Workgroup::new(waves.saturating_mul(width), Width::new(width)?)?;
    let capacity = capacity.unwrap_or(width);
    let (tx, rx) = wavequeue::try_ticketed(capacity)?;

    let (pushed, popped) = thread::scope(|s| {
        let consumers = [(); 2].map(|()| s.spawn(|| rx.iter().collect::<Vec<_>>()));
        let producers: Vec<_> = lanes.map(|lane| s.spawn(|| produce(lane, &tx))).collect();
        let pushed: Vec<_> = producers.into_iter().map(|lane| lane.join().unwrap()).collect();
        tx.close();
        (pushed, consumers.map(|consumer| consumer.join().unwrap()))
    });
    let mut pushed =
        pushed.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;

    // The queue serves tickets in order, so the positions show whose turn came first.
    pushed.sort_by_key(|lane| lane.position);
    let slot = |lane: &Pushed| (lane.position.get() - 1) as usize % capacity;
    let turns = pushed.chunk_by(|a, b| a.wave == b.wave).zip(1..).map(|(lanes, turn)| {
        let Pushed { wave, ballot, leader, .. } = lanes[0];
        let is_whole = lanes.iter().map(|lane| lane.item % width).eq(ballot.lanes());
        assert!(is_whole, "wave {wave} must be in one piece, in the order of its lanes");
        let places: Vec<_> = lanes.iter().map(slot).collect();
        picture::Wave { number: wave, ballot, leader, turn, base: places[0], places }
    });
    print!("{}", picture::draw(&turns.collect::<Vec<_>>(), width, "slot"));

    let positions: HashMap<_, _> = pushed.iter().map(|lane| (lane.item, lane.position)).collect();
    assert!(popped.iter().all(|items| items.is_sorted_by_key(|item| positions[item])));
    let mut items = popped.concat();
    items.sort_unstable();
    let expected = (0..waves * width).filter(|item| has_item(item / width, item % width));
    assert!(items.iter().copied().eq(expected), "each item must arrive once");
    println!(
        "checked: {} items arrived through {capacity} slots, each once and in order",
        items.len()
    );
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("producer_consumer: {error}");
    ExitCode::FAILURE
}
