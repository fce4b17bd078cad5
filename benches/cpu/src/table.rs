//! Runs a shape's contenders in turn, and reports medians from one state of the machine.

use crate::shapes::Run;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub type Contender = (&'static str, fn(u64) -> Run);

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
    const TRIPS: u64 = 5000;
    let flag = AtomicU64::new(0);
    let play = |first: u64| {
        let mut start = Instant::now();
        for turn in (first..4 * TRIPS).step_by(2) {
            while flag.load(Relaxed) != turn {
                std::hint::spin_loop();
            }
            flag.store(turn + 1, Relaxed);
            if turn == 2 * TRIPS {
                start = Instant::now();
            }
        }
        start.elapsed().as_nanos() as f64 / TRIPS as f64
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
        let counts: Vec<u64> =
            self.contenders.iter().map(|&(_, run)| self.calibrate(run)).collect();
        let mut samples: Vec<Vec<Sample>> = vec![Vec::new(); counts.len()];
        let (mut before, mut distance) = (core_distance(), None);
        while distance.is_none() && samples[0].len() < 2 * rounds {
            for ((samples, &count), (_, run)) in
                samples.iter_mut().zip(&counts).zip(&self.contenders)
            {
                let (Run { items, time }, after) = (run(count), core_distance());
                let distance = alike(before, after).then_some(after);
                samples.push(Sample { distance, nanos: time.as_nanos() as f64 / items as f64 });
                before = after;
            }
            let is_enough =
                |&at: &f64| samples.iter().all(|its| times(its, Some(at)).len() >= rounds);
            distance = samples[0].iter().filter_map(|sample| sample.distance).find(is_enough);
        }
        let times: Vec<f64> = samples.iter().map(|its| median(times(its, distance))).collect();
        let distance = distance.map_or("mixed".into(), |distance| format!("{distance:.0} ns"));
        for (&(name, _), time) in self.contenders.iter().zip(&times) {
            let (value, unit) = match self.unit {
                Unit::MillionsPerSecond => (1e3 / time, "M/s"),
                Unit::Nanoseconds => (*time, "ns"),
                Unit::Milliseconds => (time / 1e6, "ms"),
                Unit::PercentOfACore => (*time, "%"),
            };
            let digits = if value < 10.0 { 2 } else { 0 };
            println!(
                "| {} | {name} | {value:.digits$} {unit} | {:.2} | {distance} |",
                self.name,
                time / times[0]
            );
        }
    }

    fn calibrate(&self, run: fn(u64) -> Run) -> u64 {
        let (length, mut count) = match self.size {
            Size::Lasting(length) => (length, 1 << 8),
            Size::Count(count) => return count,
        };
        loop {
            let time = run(count).time;
            if time >= length / 4 {
                return (count as f64 * length.div_duration_f64(time)).max(256.0) as u64;
            }
            count *= 4;
        }
    }
}
