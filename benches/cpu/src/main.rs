//! Measures wavequeue beside its peers, and prints the table of docs/performance.md.

#[cfg(feature = "dpdk")]
mod dpdk;
mod idle;
mod processes;
mod queues;
mod shapes;
mod table;

use clap::Parser;
use queues::{Array, Bounded, BulkMutex, Channel, Kanal, Rtrb, Ticketed};
use shapes::{half_masks, push_then_pop, round_trip, round_trip_p99, stream};
use std::time::Duration;
use table::{Shape, Unit};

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

/// `contenders!(workload [arguments]: "name" Queue, ...)`, with `bounded` first.
macro_rules! contenders {
    ($workload:ident $arguments:tt: $($name:literal $queue:ty),*) => {
        vec![contenders!(@one $workload $arguments "bounded" Bounded), $(contenders!(@one $workload $arguments $name $queue)),*]
    };
    (@one $workload:ident [$($argument:tt)*] $name:literal $queue:ty) => {
        ($name, $workload::<$queue, $($argument)*> as fn(u64) -> shapes::Run)
    };
}

fn shapes() -> Vec<Shape> {
    let shape = |unit, millis| {
        move |name, contenders| Shape {
            name,
            unit,
            length: Duration::from_millis(millis),
            contenders,
        }
    };
    let (short, long, trip) = (
        shape(Unit::MillionsPerSecond, 60),
        shape(Unit::MillionsPerSecond, 400),
        shape(Unit::Nanoseconds, 40),
    );
    let waves = contenders!(stream[u64, 1, 64]: "ticketed" Ticketed,
        "ArrayQueue" Array<false>, "ArrayQueue, tuned" Array<true>,
        "bulk mutex" BulkMutex<false>, "bulk mutex, tuned" BulkMutex<true>,
        "rtrb" Rtrb<false>, "rtrb, tuned" Rtrb<true>, "crossbeam-channel" Channel, "kanal" Kanal);
    #[cfg(feature = "dpdk")]
    let waves = [&waves, &contenders!(stream[u64, 1, 64]: "rte_ring" dpdk::RteRing<false>, "rte_ring, tuned" dpdk::RteRing<true>)[1..]].concat();
    let mut crowd = contenders!(stream[u64, 16, 64]: "ticketed" Ticketed, "ArrayQueue" Array<false>,
        "bulk mutex" BulkMutex<false>, "bulk mutex, tuned" BulkMutex<true>, "crossbeam-channel" Channel, "kanal" Kanal);
    crowd.push(("bounded, 1P1C", stream::<Bounded, u64, 1, 64>));
    vec![
        short("1P1C ×64", waves),
        short(
            "1P1C ×1",
            contenders!(stream[u64, 1, 1]: "ticketed" Ticketed,
            "ArrayQueue" Array<false>, "ArrayQueue, tuned" Array<true>, "bulk mutex" BulkMutex<false>,
            "rtrb" Rtrb<false>, "rtrb, tuned" Rtrb<true>, "crossbeam-channel" Channel, "kanal" Kanal),
        ),
        long("16P16C ×64", crowd),
        long(
            "16P16C ×1",
            contenders!(stream[u64, 16, 1]: "ticketed" Ticketed,
            "ArrayQueue" Array<false>, "ArrayQueue, tuned" Array<true>, "bulk mutex" BulkMutex<false>,
            "crossbeam-channel" Channel, "kanal" Kanal),
        ),
        short(
            "16 B items ×64",
            contenders!(stream[[u64; 2], 1, 64]: "ArrayQueue" Array<false>, "bulk mutex" BulkMutex<false>, "rtrb" Rtrb<false>),
        ),
        short(
            "256 B items ×64",
            contenders!(stream[[u64; 32], 1, 64]: "ArrayQueue" Array<false>, "bulk mutex" BulkMutex<false>, "rtrb" Rtrb<false>),
        ),
        short(
            "half-empty masks",
            contenders!(half_masks[]: "ArrayQueue" Array<false>, "bulk mutex" BulkMutex<false>, "rtrb" Rtrb<false>),
        ),
        short(
            "push then pop ×64",
            contenders!(push_then_pop[64]: "ArrayQueue" Array<false>, "bulk mutex" BulkMutex<false>),
        ),
        short(
            "push then pop ×1",
            contenders!(push_then_pop[1]: "ArrayQueue" Array<false>, "bulk mutex" BulkMutex<false>),
        ),
        trip(
            "round trip",
            contenders!(round_trip[]: "ticketed" Ticketed, "ArrayQueue" Array<false>, "rtrb" Rtrb<false>, "crossbeam-channel" Channel, "kanal" Kanal),
        ),
        trip(
            "p99 round trip",
            contenders!(round_trip_p99[]: "ArrayQueue" Array<false>, "crossbeam-channel" Channel, "kanal" Kanal),
        ),
        long("two processes ×64", processes::contenders()),
    ]
}

fn main() {
    processes::produce_if_child();
    let options = Options::parse();
    let is_chosen = |name: &str| {
        options.shapes.is_empty() || options.shapes.iter().any(|part| name.contains(part))
    };
    println!("| shape | contender | median | our lead | core to core |\n|---|---|--:|--:|--:|");
    for mut shape in shapes().into_iter().filter(|shape| is_chosen(shape.name)) {
        if let Some(against) = &options.against {
            let ours = shape.contenders[0].0;
            shape
                .contenders
                .retain(|&(name, _)| name == ours || against.iter().any(|peer| peer == name));
        }
        shape.measure(options.rounds);
    }
    if is_chosen("blocked") {
        idle::report();
    }
}
