//! Rings to the host, ours or the FIFO's, with a proxy thread on each that reads every byte.

use crate::Result;
use crate::fifo::Fifo;
use std::time::{Duration, Instant};
use std::{array, thread};
use wavequeue::cuda::{self, Event, Gpu};
use wavequeue::launch::Args;
use wavequeue::stream::Consumer;

type Item = [u64; 2];

/// The number of items, and the sums of their halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub count: u64,
    pub sums: [u64; 2],
}

impl Totals {
    fn and(self, other: Self) -> Self {
        let sums = array::from_fn(|half| self.sums[half] + other.sums[half]);
        Self { count: self.count + other.count, sums }
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Ordered,
    Relaxed,
    /// With how long its proxy rests once it has caught up.
    Fifo(Duration),
}

#[derive(Clone, Copy)]
pub struct Rings {
    pub kind: Kind,
    /// At most four.
    pub count: usize,
    pub capacity: usize,
    /// The items for each ring, if that is known. Its proxy stops there.
    pub items: Option<u64>,
}

/// What came, and the time from the launch until the proxies ended.
pub struct Drained {
    pub totals: Totals,
    pub time: Duration,
    pub launch: Event,
}

impl Rings {
    /// Passes `launch` the kernel's `Rings` as argument 0, and drains them.
    pub fn drain(&self, gpu: &Gpu, launch: impl FnOnce(Args) -> Result<Event>) -> Result<Drained> {
        let mut args = Args::new();
        let make = match self.kind {
            Kind::Ordered => cuda::stream_to_host::<Item>,
            Kind::Relaxed => cuda::relaxed_stream_to_host::<Item>,
            Kind::Fifo(rest) => {
                let fifos = (0..self.count).map(|_| Fifo::new(gpu, self.capacity));
                let fifos = fifos.collect::<Result<Vec<_>>>()?;
                args.set(0, &array::from_fn::<_, 4, _>(|ring| fifos[ring % self.count].handle()))?;
                let most = self.items.unwrap_or(u64::MAX);
                let drain = |fifo: &Fifo, launch: &Event| fifo.drain(launch, most, rest);
                return in_threads(&fifos, || launch(args), drain);
            }
        };
        let streams = (0..self.count).map(|_| make(gpu, self.capacity));
        let (ends, consumers): (Vec<_>, Vec<_>) = streams.collect::<std::result::Result<_, _>>()?;
        args.set(0, &array::from_fn::<_, 4, _>(|ring| ends[ring % self.count].handle()))?;
        let most = self.items.unwrap_or(u64::MAX);
        in_threads(consumers, || launch(args), |rx, launch| drain_stream(rx, launch, most))
    }
}

fn drain_stream(mut rx: Consumer<Item>, launch: &Event, most: u64) -> Totals {
    rx.close_after(launch);
    let mut totals = Totals::default();
    while totals.count < most
        && let Ok(batch) = rx.read(1024)
    {
        let sums = batch.iter().fold([0; 2], |sums, item| [sums[0] + item[0], sums[1] + item[1]]);
        totals = totals.and(Totals { count: batch.len() as u64, sums });
    }
    totals
}

fn in_threads<Ring: Send>(
    rings: impl IntoIterator<Item = Ring>,
    launch: impl FnOnce() -> Result<Event>,
    drain: impl Fn(Ring, &Event) -> Totals + Sync,
) -> Result<Drained> {
    let start = Instant::now();
    let launch = launch()?;
    let totals = thread::scope(|scope| {
        let spawn = |ring| scope.spawn(|| drain(ring, &launch));
        let proxies: Vec<_> = rings.into_iter().map(spawn).collect();
        let parts = proxies.into_iter().map(|proxy| proxy.join().expect("a proxy panicked"));
        parts.fold(Totals::default(), Totals::and)
    });
    let time = start.elapsed();
    launch.wait()?;
    Ok(Drained { totals, time, launch })
}
