//! Measures wavequeue beside its peers, and prints the table of docs/performance.md.

#[cfg(feature = "dpdk")]
mod dpdk;
#[cfg(feature = "iceoryx2")]
mod iceoryx;
mod idle;
mod in_place;
mod messages;
mod order;
mod our_messages;
mod ours;
mod pools;
mod processes;
mod queues;
mod retry;
mod rows;
mod selects;
mod shapes;
mod shaq;
mod socket;
mod table;
mod tasks;

/// Our contenders as they were at another commit: see `against.sh`.
#[cfg(baseline)]
#[path = "."]
mod baseline {
    use ::baseline as wavequeue;

    #[allow(dead_code, reason = "only the first contender of a shape has a baseline")]
    pub mod our_messages;
    #[allow(dead_code, reason = "only the first contender of a shape has a baseline")]
    pub mod ours;
}

use ::wavequeue;
use clap::Parser;
use table::Contender;

#[derive(Parser)]
struct Options {
    /// Run only the shapes whose names contain one of these.
    shapes: Vec<String>,
    /// Beside ours, run only these contenders.
    #[arg(long, value_delimiter = ';')]
    against: Option<Vec<String>>,
    /// The number of runs behind each median.
    #[arg(long, default_value_t = 7)]
    rounds: usize,
}

fn main() {
    let options = Options::parse();
    let is_chosen = |name: &str| {
        options.shapes.is_empty() || options.shapes.iter().any(|part| name.contains(part))
    };
    println!("| shape | contender | median | our lead | core to core |\n|---|---|--:|--:|--:|");
    for mut shape in rows::shapes().into_iter().filter(|shape| is_chosen(shape.name)) {
        if let Some(against) = &options.against {
            let ours = shape.contenders[0].name;
            shape.contenders.retain(|&Contender { name, .. }| {
                name == ours || against.iter().any(|peer| peer == name)
            });
        }
        shape.measure(options.rounds);
    }
}
