//! Draws what each wave did, for the examples `producer_consumer` and `pool`.

use std::fmt::Write;
use wavequeue::Mask;

/// What the calls of one wave returned.
pub struct Wave {
    pub number: usize,
    pub ballot: Mask,
    pub leader: usize,
    /// The wave's place in the ticket order, from 1.
    pub turn: usize,
    pub base: usize,
    /// The slot or cell of each active lane, in order of rank.
    pub places: Vec<usize>,
}

/// Draws `waves` of `width` lanes. `place` is the word for what each lane got.
pub fn draw(waves: &[Wave], width: usize, place: &str) -> String {
    let largest = waves.iter().flat_map(|wave| wave.places.iter().copied()).fold(width, usize::max);
    let column = largest.to_string().len() + 2;
    let row = |label: &str, entry: &dyn Fn(usize) -> String| {
        let entries: String = (0..width).map(|lane| format!("{:>column$}", entry(lane))).collect();
        format!("  {label:<6}{entries}\n")
    };
    let mut text = String::new();
    for Wave { number, ballot, leader, turn, base, places } in waves {
        let mask = ballot.bits();
        _ = writeln!(
            text,
            "wave {number}: mask {mask:#x}, leader lane {leader}, ticket turn {turn}, broadcast base {base}"
        );
        text += &row("lane", &|lane| lane.to_string());
        text += &row("ballot", &|lane| u8::from(ballot.contains(lane)).to_string());
        text += &row(place, &|lane| match ballot.contains(lane) {
            true => places[ballot.rank(lane)].to_string(),
            false => ".".into(),
        });
    }
    text
}
