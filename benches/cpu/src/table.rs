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

    /// Itself with its fastest way to retry, by the median of three interleaved trials of `count`
    /// items. A way that is far behind gets no more trials.
    fn at_its_best(self, count: u64) -> Self {
        let mut trials: Vec<(Self, Vec<f64>)> =
            Retry::ALL.map(|way| (Self { retry: Some(way), ..self }, Vec::new())).into();
        for round in 0..3 {
            trials.iter_mut().for_each(|(it, times)| times.push(it.run(count).nanos_each()));
            let best = trials.iter().map(|(_, times)| times[round]).fold(f64::MAX, f64::min);
            trials.retain(|(_, times)| times[round] < 5.0 * best);
        }
        let medians = trials.into_iter().map(|(it, times)| (it, median(times)));
        medians.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    MillionsPerSecond,
    Nanoseconds,
    Milliseconds,
    PercentOfACore,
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

impl Shape {
    /// Prints a row for each contender, once each has `rounds` runs at one distance. If the cores do not
    /// stay put for that within twice as many rounds, all the runs count.
    pub fn measure(&self, rounds: usize) {
        let tune = |&it: &Contender| match it.retry {
            Some(_) => it.at_its_best(self.calibrate(it).div_ceil(6)),
            None => it,
        };
        let contenders: Vec<Contender> = self.contenders.iter().map(tune).collect();
        let counts: Vec<u64> = contenders.iter().map(|&it| self.calibrate(it)).collect();
        let mut samples: Vec<Vec<Sample>> = vec![Vec::new(); counts.len()];
        let (mut before, mut distance) = (core_distance(), None);
        while distance.is_none() && samples[0].len() < 2 * rounds {
            for ((samples, &count), contender) in samples.iter_mut().zip(&counts).zip(&contenders) {
                let (run, after) = (contender.run(count), core_distance());
                let distance = alike(before, after).then_some(after);
                samples.push(Sample { distance, nanos: run.nanos_each() });
                before = after;
            }
            let is_enough =
                |&at: &f64| samples.iter().all(|its| times(its, Some(at)).len() >= rounds);
            distance = samples[0].iter().filter_map(|sample| sample.distance).find(is_enough);
        }
        let times: Vec<f64> = samples.iter().map(|its| median(times(its, distance))).collect();
        let distance = distance.map_or("mixed".into(), |distance| format!("{distance:.0} ns"));
        for (Contender { name, retry, .. }, time) in contenders.iter().zip(&times) {
            let (value, unit) = match self.unit {
                Unit::MillionsPerSecond => (1e3 / time, "M/s"),
                Unit::Nanoseconds => (*time, "ns"),
                Unit::Milliseconds => (time / 1e6, "ms"),
                Unit::PercentOfACore => (*time, "%"),
            };
            let retry = retry.map_or(String::new(), |way| format!(" ({way})"));
            let digits = if value < 10.0 { 2 } else { 0 };
            println!(
                "| {} | {name}{retry} | {value:.digits$} {unit} | {:.2} | {distance} |",
                self.name,
                time / times[0]
            );
        }
    }

    fn calibrate(&self, contender: Contender) -> u64 {
        let (length, mut count) = match self.size {
            Size::Lasting(length) => (length, 1 << 8),
            Size::Count(count) => return count,
        };
        loop {
            let time = contender.run(count).time;
            if time >= length / 4 {
                return (count as f64 * length.div_duration_f64(time)).max(256.0) as u64;
            }
            count *= 4;
        }
    }
}
