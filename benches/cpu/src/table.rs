//! Runs a shape's contenders in turn, and reports medians from one state of the machine.

use crate::retry::Retry;
use crate::shapes::Run;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    pub workload: fn(u64) -> Run,
    /// How it waits, if it has no blocking calls.
    pub retry: Option<Retry>,
}

impl Contender {
    pub fn new(name: &'static str, workload: fn(u64) -> Run) -> Self {
        Self { name, workload, retry: None }
    }

    /// Marks a peer that waits with [`retry`](crate::retry::retry).
    pub fn retried(self) -> Self {
        Self { retry: Some(Retry::ALL[0]), ..self }
    }

    fn run(self, count: u64) -> Run {
        Retry::choose(self.retry);
        (self.workload)(count)
    }

    /// The count that makes a run last for `length`.
    fn calibrate(self, length: Duration) -> u64 {
        let mut count = 1 << 8;
        loop {
            let Run { items, time } = self.run(count);
            if time >= length / 4 {
                return (items as f64 * length.div_duration_f64(time)).max(256.0) as u64;
            }
            count = 4 * items;
        }
    }

    /// Itself with its fastest way to retry, by trials of `length`.
    fn at_its_best(self, length: Duration) -> Self {
        let ways = Retry::ALL.map(|way| Self { retry: Some(way), ..self });
        let (times, _) = medians(&ways, Size::Lasting(length), 3);
        ways.into_iter().zip(times).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    MillionsPerSecond,
    Nanoseconds,
    Milliseconds,
    PercentOfACore,
    InAMillion,
}

/// How much work one run does.
#[derive(Clone, Copy)]
pub enum Size {
    /// The shortest run that measures the queue and not the start of its threads.
    Lasting(Duration),
    Count(u64),
}

pub struct Shape {
    pub name: &'static str,
    pub unit: Unit,
    pub size: Size,
    /// The first is the one that the others are compared with.
    pub contenders: Vec<Contender>,
}

/// A bare flag's round trip between two threads, in nanoseconds. A virtual machine's cores can move
/// nearer or farther apart at any time, which changes every result severalfold.
fn core_distance() -> f64 {
    const TRIPS: u64 = 100;
    const SLICES: u64 = 51;
    let flag = AtomicU64::new(0);
    let play = |first: u64| {
        let slice = |index: u64| {
            let start = Instant::now();
            for trip in index * TRIPS..(index + 1) * TRIPS {
                while flag.load(Relaxed) != 2 * trip + first {
                    std::hint::spin_loop();
                }
                flag.store(2 * trip + first + 1, Relaxed);
            }
            start.elapsed().as_nanos() as f64 / TRIPS as f64
        };
        median((0..SLICES).map(slice).collect())
    };
    std::thread::scope(|s| {
        s.spawn(|| play(1));
        play(0)
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn alike(a: f64, b: f64) -> bool {
    a.max(b) < 1.6 * a.min(b)
}

#[derive(Clone, Copy)]
struct Sample {
    /// Absent if it changed during the run.
    distance: Option<f64>,
    nanos: f64,
}

/// The times of the runs at about `distance`, or of all.
fn times(samples: &[Sample], distance: Option<f64>) -> Vec<f64> {
    let counts = |sample: &&Sample| {
        distance.is_none_or(|at| sample.distance.is_some_and(|its| alike(its, at)))
    };
    samples.iter().filter(counts).map(|sample| sample.nanos).collect()
}

/// A distance at which every contender has that many `runs`.
fn shared_distance(samples: &[Vec<Sample>], runs: usize) -> Option<f64> {
    let is_enough = |&at: &f64| samples.iter().all(|its| times(its, Some(at)).len() >= runs);
    samples[0].iter().filter_map(|sample| sample.distance).find(is_enough)
}

/// Each contender's median time for an item, once each has `rounds` runs at one distance, and that
/// distance. If the cores do not stay put for that within twice as many rounds, half as many runs will
/// do, or else all count.
fn medians(contenders: &[Contender], size: Size, rounds: usize) -> (Vec<f64>, Option<f64>) {
    let count = |contender: &Contender| match size {
        Size::Lasting(length) => contender.calibrate(length),
        Size::Count(count) => count,
    };
    let counts: Vec<u64> = contenders.iter().map(count).collect();
    let mut samples: Vec<Vec<Sample>> = vec![Vec::new(); counts.len()];
    let (mut before, mut distance) = (core_distance(), None);
    while distance.is_none() && samples[0].len() < 2 * rounds {
        for ((samples, &count), contender) in samples.iter_mut().zip(&counts).zip(contenders) {
            let (run, after) = (contender.run(count), core_distance());
            let distance = alike(before, after).then_some(after);
            samples.push(Sample { distance, nanos: run.nanos_each() });
            before = after;
        }
        distance = shared_distance(&samples, rounds);
    }
    let distance = distance.or_else(|| shared_distance(&samples, rounds.div_ceil(2)));
    (samples.iter().map(|its| median(times(its, distance))).collect(), distance)
}

impl Shape {
    /// Prints a row for each contender.
    pub fn measure(&self, rounds: usize) {
        let tune = |&it: &Contender| match self.size {
            Size::Lasting(length) if it.retry.is_some() => it.at_its_best(length / 8),
            _ => it,
        };
        let contenders: Vec<Contender> = self.contenders.iter().map(tune).collect();
        let (times, distance) = medians(&contenders, self.size, rounds);
        let distance = distance.map_or("mixed".into(), |distance| format!("{distance:.0} ns"));
        for (Contender { name, retry, .. }, time) in contenders.iter().zip(&times) {
            let (value, unit) = match self.unit {
                Unit::MillionsPerSecond => (1e3 / time, "M/s"),
                Unit::Nanoseconds => (*time, "ns"),
                Unit::Milliseconds => (time / 1e6, "ms"),
                Unit::PercentOfACore => (*time, "%"),
                Unit::InAMillion => (*time, "in a million"),
            };
            let retry = retry.map_or(String::new(), |way| format!(" ({way})"));
            let digits = if value < 10.0 { 2 } else { 0 };
            let lead = match self.unit {
                // The first may be zero.
                Unit::InAMillion => String::new(),
                _ => format!("{:.2}", time / times[0]),
            };
            let shape = self.name;
            println!("| {shape} | {name}{retry} | {value:.digits$} {unit} | {lead} | {distance} |");
        }
    }
}
