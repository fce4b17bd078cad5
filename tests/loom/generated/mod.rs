//! Models that nobody chose: every pair of call forms, and every triple of some, from an empty, a
//! part-full and a full queue. A plain sequential queue judges each execution.
//!
//! - [`forms`] lists the calls.
//! - [`scenario`] runs some of them at once, and writes down what happens.
//! - [`oracle`] says whether that could be right.

mod forms;
mod oracle;
mod scenario;

use crate::harness::{Depth, outcomes, print_row};
use crate::search::check_forgetting;
use forms::{FORMS, Form};
use scenario::{Kind, Scenario};
use std::panic::catch_unwind;
use std::time::Instant;
use wavequeue::model::{Report, Search};

/// The forms that differ in how they wait, or in what they hold while they do.
const DISTINCT: [&str; 10] = [
    "push",
    "push_wave",
    "force_push",
    "push_async unpolled",
    "pop",
    "pop_timeout",
    "pop_timeout late",
    "read",
    "pop_async unpolled",
    "close",
];

/// CI checks one triple in this many.
const SHARE: usize = 18;

/// Every choice of `count` of `forms`, with repetition, and in no particular order.
fn choices(forms: &[&'static Form], count: usize) -> Vec<Vec<&'static Form>> {
    if count == 0 {
        return vec![Vec::new()];
    }
    let starting_at = |first| {
        let rests = choices(&forms[first..], count - 1).into_iter();
        rests.map(move |rest| [vec![forms[first]], rest].concat())
    };
    (0..forms.len()).flat_map(starting_at).collect()
}

fn pairs() -> Vec<Vec<&'static Form>> {
    choices(&FORMS.iter().collect::<Vec<_>>(), 2)
}

fn triples() -> Vec<Vec<&'static Form>> {
    choices(&DISTINCT.map(Form::named), 3)
}

fn search(scenario: &Scenario) -> Result<Report, String> {
    let model = scenario.clone();
    let (logs, report) = catch_unwind(|| outcomes(Search::ByValue, move || model.run()))
        .map_err(|panic| panic.downcast::<String>().map_or("a panic".into(), |why| *why))?;
    let failures = logs.iter().filter_map(|log| oracle::judge(scenario, log).err());
    failures.min_by_key(|why| why.lines().count()).map_or(Ok(report), Err)
}

/// Checks each of `choices`, or only those whose names contain the value of the variable `FORMS`.
fn check(kind: Kind, items: u8, choices: impl IntoIterator<Item = Vec<&'static Form>>) {
    let wanted = std::env::var("FORMS").unwrap_or_default();
    let (start, mut total, mut count, mut failures) = (Instant::now(), Report::default(), 0, 0);
    for forms in choices {
        let scenario = Scenario { kind, items, forms };
        if !scenario.to_string().contains(&wanted) {
            continue;
        }
        count += 1;
        match search(&scenario) {
            Ok(report) => {
                total.threads = report.threads;
                total.executions += report.executions;
            }
            Err(why) => {
                println!("FAILED {scenario}: {why}");
                failures += 1;
            }
        }
    }
    assert!(failures == 0 && count > 0, "{failures} of {count} models failed");
    print_row(&format!("{count} models"), Depth::ByValue, &total, start.elapsed());
}

/// One future takes the item that it was woken for while a pass judges the next.
#[test]
fn a_wakeup_is_spent_by_one_reading_of_the_cursor() {
    let forms = ["push_wave", "pop_async", "pop_async"].map(Form::named);
    check(Kind::Bounded, 0, [forms.into()]);
}

#[test]
fn forgetting_loses_no_shared_state_of_the_queue() {
    for (kind, items) in [(Kind::Ticketed, 0), (Kind::Bounded, 2)] {
        let spared = |forms| {
            let scenario = Scenario { kind, items, forms };
            check_forgetting(move || scenario.run())
        };
        let pairs = choices(&DISTINCT.map(Form::named), 2);
        assert!(pairs.into_iter().map(spared).sum::<isize>() > 0);
    }
}

macro_rules! from_each_start {
    ($($name:ident: $kind:ident, $items:literal;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn every_pair() {
                check(Kind::$kind, $items, pairs());
            }

            /// Each start gets another share.
            #[test]
            fn some_triples() {
                let first = (3 * Kind::$kind as usize + $items) * SHARE / 6;
                check(Kind::$kind, $items, triples().into_iter().skip(first).step_by(SHARE));
            }

            #[test]
            #[ignore = "it takes minutes"]
            fn every_triple() {
                check(Kind::$kind, $items, triples());
            }
        }
    )*};
}

from_each_start! {
    bounded_empty: Bounded, 0;
    bounded_part_full: Bounded, 1;
    bounded_full: Bounded, 2;
    ticketed_empty: Ticketed, 0;
    ticketed_part_full: Ticketed, 1;
    ticketed_full: Ticketed, 2;
}
