//! The programs, and the options that choose one. Each has software waves, and a kernel beside them.

mod calls;
mod common;
mod experts;
mod faults;
mod histogram;
#[cfg(feature = "cuda")]
mod speed;

use crate::runtime::{self, Error, Layout, Runtime, Transport};
use clap::ValueEnum;
use common::Device;

#[derive(Clone, Copy, clap::Args)]
pub struct Program {
    /// What to run.
    #[arg(long = "program", value_enum, default_value_t = Name::Histogram)]
    name: Name,
    /// Where the waves run.
    #[arg(long, value_enum, default_value_t = Device::Cpu)]
    device: Device,
    /// The number of waves on each PE [default: 4 in software, 1056 on a GPU]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    waves: Option<u16>,
    /// Makes the last PE fail, to show how the job ends.
    #[arg(long, value_enum)]
    fault: Option<faults::Fault>,
    #[command(flatten)]
    histogram: histogram::Histogram,
    #[command(flatten)]
    experts: experts::Experts,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// A random-access histogram
    Histogram,
    /// An all-to-all of tokens to experts, and back
    Experts,
    /// A check of each call
    Calls,
    /// The rates that one PE's kernels reach
    #[cfg(feature = "cuda")]
    Speed,
}

impl Program {
    /// The memory that each of `pes` PEs needs.
    pub fn layout(self, pes: usize) -> Result<Layout, Error> {
        let words = match self.name {
            Name::Histogram => self.histogram.words(pes),
            Name::Experts => self.experts.words(pes),
            Name::Calls => calls::WORDS,
            #[cfg(feature = "cuda")]
            Name::Speed if self.device == Device::Cpu => {
                return Err("speed needs --device cuda".into());
            }
            #[cfg(feature = "cuda")]
            Name::Speed => speed::words(self.waves()),
        };
        Layout::new(pes, words, self.device != Device::Cpu)
    }

    /// Every PE runs this, and PE 0 prints the result.
    pub fn run(self, transport: &mut dyn Transport<'_>) -> Result<(), Error> {
        match self.fault {
            None => runtime::run(transport, |runtime| self.dispatch(runtime)),
            Some(fault) => fault.run(transport, self.device, |runtime| self.dispatch(runtime)),
        }
    }

    fn dispatch(self, runtime: &mut Runtime<'_, '_>) -> Result<(), Error> {
        let report = match self.name {
            Name::Histogram => self.histogram.run(runtime, self.device, self.waves())?,
            Name::Experts => self.experts.run(runtime, self.device, self.waves())?,
            Name::Calls => calls::run(runtime, self.device)?,
            #[cfg(feature = "cuda")]
            Name::Speed => speed::run(runtime, self.waves())?,
        };
        // Only now is it known that every PE's checks have passed.
        runtime.barrier_all()?;
        if runtime.job.pe == 0 {
            println!("{report}");
        }
        Ok(())
    }

    fn waves(self) -> usize {
        self.waves.map_or(if self.device == Device::Cpu { 4 } else { 1056 }, usize::from)
    }
}
