//! The command `wavequeue`. `docs/command.md` is its manual.

mod processes;
mod report;
mod segment;

use clap::Parser;
use segment::{FOLDER, Problem, Segment};
use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;
use wavequeue::shm;

/// Looks at the queues that processes share on this machine.
#[derive(Parser)]
#[command(name = "wavequeue", version)]
enum Command {
    /// Lists the segments that have a name.
    List,
    /// Shows a segment's state and its processes. It changes nothing.
    Show {
        /// The segment's name, as `list` prints it.
        name: String,
    },
    /// Removes a segment's name. Processes that have it open go on using it.
    Remove {
        /// The segment's name, as `list` prints it.
        name: String,
    },
}

type Outcome = Result<String, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::List => list(),
        Command::Show { name } => show(&name).map_err(|error| format!("{name}: {error}").into()),
        Command::Remove { name } => {
            remove(&name).map_err(|error| format!("{name}: {error}").into())
        }
    };
    match outcome.and_then(print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wavequeue: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print(text: String) -> Result<(), Box<dyn Error>> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has had all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn list() -> Outcome {
    let entries = fs::read_dir(FOLDER).map_err(|error| format!("cannot read {FOLDER}: {error}"))?;
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.sort();
    Ok(report::table(names.iter().map(|name| (name.as_str(), Segment::open(name)))))
}

fn show(name: &str) -> Outcome {
    let segment = Segment::open(name)?;
    Ok(report::details(&segment, &processes::Attached::to(&segment)?))
}

fn remove(name: &str) -> Outcome {
    match Segment::open(name) {
        Err(foreign @ Problem::Foreign(_)) => Err(format!("{foreign}, so it is left alone").into()),
        Err(missing @ (Problem::NotFound | Problem::BadName)) => Err(missing.into()),
        _ => Ok(shm::remove(name).map(|()| String::new())?),
    }
}
