//! Runs a shape's contenders in turn, and prints their medians.

use crate::Result;
use std::time::Duration;

/// Items that were moved and checked, and how long that took.
pub struct Run {
    pub items: u64,
    pub time: Duration,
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
        threads: &[u32],
        run: impl Fn(u32) -> Result<Run> + Clone + 'static,
    ) -> Self {
        let setting = |&threads: &u32| -> (String, Runner) {
            let run = run.clone();
            (format!(", {threads} threads"), Box::new(move || run(threads)))
        };
        Self { name, settings: threads.iter().map(setting).collect() }
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    BillionsPerSecond,
    MillionsPerSecond,
    Microseconds,
}

pub struct Shape {
    pub name: &'static str,
    pub unit: Unit,
    /// The first is the one that the others are compared with.
    pub contenders: Vec<Contender>,
}

impl Shape {
    pub fn measure(&self, rounds: usize) -> Result<()> {
        let mut samples: Vec<Vec<Vec<f64>>> =
            self.contenders.iter().map(|row| vec![Vec::new(); row.settings.len()]).collect();
        for round in 0..=rounds {
            let settings = self.contenders.iter().flat_map(|row| &row.settings);
            for ((_, run), samples) in settings.zip(samples.iter_mut().flatten()) {
                let Run { items, time } = run()?;
                samples.extend((round > 0).then(|| time.as_secs_f64() / items as f64));
            }
        }
        let mut ours = None;
        for (row, samples) in self.contenders.iter().zip(samples) {
            let medians = samples.into_iter().map(median).zip(&row.settings);
            let (time, (setting, _)) =
                medians.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a setting");
            let figure = match self.unit {
                Unit::BillionsPerSecond => format!("{} G/s", rounded(1e-9 / time)),
                Unit::MillionsPerSecond => format!("{} M/s", rounded(1e-6 / time)),
                Unit::Microseconds => format!("{} µs", rounded(1e6 * time)),
            };
            let lead = time / *ours.get_or_insert(time);
            println!("| {} | {}{setting} | {figure} | {lead:.2} |", self.name, row.name);
        }
        Ok(())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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
