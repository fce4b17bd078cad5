//! Runs a shape's contenders in turn, and prints their medians.

use crate::Result;
use std::time::Duration;

/// What one run moved and checked.
pub enum Run {
    Rate {
        items: u64,
        time: Duration,
    },
    /// The time of each round trip.
    Trips(Vec<Duration>),
}

/// A run in seconds: for each item, or else its trips' median and 99th percentile.
#[derive(Clone, Copy)]
struct Sample {
    typical: f64,
    p99: Option<f64>,
}

impl From<Run> for Sample {
    fn from(run: Run) -> Self {
        match run {
            Run::Rate { items, time } => {
                Self { typical: time.as_secs_f64() / items as f64, p99: None }
            }
            Run::Trips(mut trips) => {
                trips.sort_unstable();
                let percentile = |nth: usize| trips[trips.len() * nth / 100].as_secs_f64();
                Self { typical: percentile(50), p99: Some(percentile(99)) }
            }
        }
    }
}

type Runner = Box<dyn Fn() -> Result<Run>>;

/// One row. It shows the best of its settings, and names it.
pub struct Contender {
    name: &'static str,
    settings: Vec<(String, Runner)>,
}

impl Contender {
    pub fn new(name: &'static str, run: impl Fn() -> Result<Run> + 'static) -> Self {
        Self { name, settings: vec![(String::new(), Box::new(run))] }
    }

    pub fn at_best_of(
        name: &'static str,
        values: &[u32],
        unit: &str,
        run: impl Fn(u32) -> Result<Run> + Clone + 'static,
    ) -> Self {
        let setting = |&value: &u32| -> (String, Runner) {
            let run = run.clone();
            (format!(", {value} {unit}"), Box::new(move || run(value)))
        };
        Self { name, settings: values.iter().map(setting).collect() }
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    BillionsPerSecond,
    /// An item is a byte.
    GigabytesPerSecond,
    MillionsPerSecond,
    Microseconds,
}

pub struct Shape {
    pub name: String,
    unit: Unit,
    /// The first is the one that the others are compared with.
    pub contenders: Vec<Contender>,
}

impl Shape {
    pub fn new(name: impl Into<String>, unit: Unit, contenders: Vec<Contender>) -> Self {
        Self { name: name.into(), unit, contenders }
    }

    pub fn measure(&self, rounds: usize) -> Result<()> {
        let mut samples: Vec<Vec<Vec<Sample>>> =
            self.contenders.iter().map(|row| vec![Vec::new(); row.settings.len()]).collect();
        for round in 0..=rounds {
            let settings = self.contenders.iter().flat_map(|row| &row.settings);
            for ((_, run), samples) in settings.zip(samples.iter_mut().flatten()) {
                samples.extend((round > 0).then_some(Sample::from(run()?)));
            }
        }
        let mut ours = None;
        for (row, samples) in self.contenders.iter().zip(samples) {
            let medians = samples.into_iter().map(median).zip(&row.settings);
            let (Sample { typical: time, p99 }, (setting, _)) =
                medians.min_by(|a, b| a.0.typical.total_cmp(&b.0.typical)).expect("a setting");
            let figure = match self.unit {
                Unit::BillionsPerSecond => format!("{} G/s", rounded(1e-9 / time)),
                Unit::GigabytesPerSecond => format!("{} GB/s", rounded(1e-9 / time)),
                Unit::MillionsPerSecond => format!("{} M/s", rounded(1e-6 / time)),
                Unit::Microseconds => format!("{} µs", rounded(1e6 * time)),
            };
            let tail =
                p99.map(|p99| format!(", p99 {} µs", rounded(1e6 * p99))).unwrap_or_default();
            let lead = time / *ours.get_or_insert(time);
            println!("| {} | {}{setting} | {figure}{tail} | {lead:.2} |", self.name, row.name);
        }
        Ok(())
    }
}

fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.typical.total_cmp(&b.typical));
    samples[samples.len() / 2]
}

/// Three significant digits, or all the whole ones.
fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

/// Fails unless `count` and `sum` are those of the numbers below `items`.
pub fn verify(items: u64, count: u64, sum: u64) -> Result<()> {
    let expected = (u128::from(items) * u128::from(items - 1) / 2) as u64;
    if (count, sum) == (items, expected) {
        return Ok(());
    }
    Err(format!("{count} items with sum {sum} came, not {items} with sum {expected}").into())
}
