//! Runs a shape's contenders in turn, and reports medians from one state of the machine.

use crate::shapes::Run;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub type Contender = (&'static str, fn(u64) -> Run);

/// How long to wait for enough runs of one shape in one state.
const PATIENCE: Duration = Duration::from_secs(300);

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

impl Shape {
    /// Prints a row for each contender, once each has `rounds` runs at one distance.
    pub fn measure(&self, rounds: usize) {
        let counts: Vec<u64> =
            self.contenders.iter().map(|&(_, run)| self.calibrate(run)).collect();
        let mut samples: Vec<Vec<(f64, f64)>> = vec![Vec::new(); counts.len()];
        let (mut before, start) = (core_distance(), Instant::now());
        let at = |samples: &[(f64, f64)], distance: f64| -> Vec<f64> {
            samples
                .iter()
                .filter(|sample| alike(sample.0, distance))
                .map(|sample| sample.1)
                .collect()
        };
        while samples.iter().any(|samples| at(samples, before).len() < rounds) {
            assert!(start.elapsed() < PATIENCE, "the machine is too busy to measure {}", self.name);
            for ((samples, &count), (_, run)) in
                samples.iter_mut().zip(&counts).zip(&self.contenders)
            {
                let Run { items, time } = run(count);
                let after = core_distance();
                if alike(before, after) {
                    samples.push((after, time.as_nanos() as f64 / items as f64));
                }
                before = after;
            }
        }
        let times: Vec<f64> = samples.iter().map(|samples| median(at(samples, before))).collect();
        for (&(name, _), time) in self.contenders.iter().zip(&times) {
            let (value, unit) = match self.unit {
                Unit::MillionsPerSecond => (1e3 / time, "M/s"),
                Unit::Nanoseconds => (*time, "ns"),
                Unit::Milliseconds => (time / 1e6, "ms"),
                Unit::PercentOfACore => (*time, "%"),
            };
            let digits = if value < 10.0 { 2 } else { 0 };
            println!(
                "| {} | {name} | {value:.digits$} {unit} | {:.2} | {before:.0} ns |",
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
