//! A transport for one PE. It touches no memory until the second poll after a batch's start, and
//! then takes the commands in reverse, as far as it is allowed to.

use crate::command::{Batch, Command, Signal};
use crate::job::{Failure, Job, Word};
use crate::transport::Transport;
use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::{Relaxed, Release};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conduct {
    Honest,
    /// It calls a batch complete as soon as it has it.
    Hasty,
    /// It completes nothing, and finds that another PE has died.
    Bereaved,
}

pub struct Late<'a> {
    job: Job,
    memory: &'a [Word],
    conduct: Conduct,
    in_flight: VecDeque<Vec<Command>>,
    /// The batches since the last poll.
    fresh: usize,
}

impl<'a> Late<'a> {
    pub fn new(job: Job, memory: &'a [Word], conduct: Conduct) -> Self {
        Self { job, memory, conduct, in_flight: VecDeque::new(), fresh: 0 }
    }

    fn carry_out(&self, command: Command) {
        let memory = self.memory;
        let copy = |to: usize, from: usize, len| {
            (0..len).for_each(|n| memory[to + n].store(memory[from + n].load(Relaxed), Relaxed));
        };
        match command {
            Command::PutWord { to, value } => memory[to.word].store(value, Relaxed),
            Command::Put { to, from, len } => copy(to.word, from, len),
            Command::Get { from, to, len } => copy(to, from.word, len),
            Command::FetchAdd { to, value, reply } => {
                memory[reply].store(memory[to.word].fetch_add(value, Relaxed), Relaxed);
            }
            // Release: both pair with the load in `signal_wait_until`.
            Command::Signal { to, value, op: Signal::Set } => memory[to.word].store(value, Release),
            Command::Signal { to, value, op: Signal::Add } => {
                memory[to.word].fetch_add(value, Release);
            }
            Command::Fence => {}
        }
    }
}

impl<'a> Transport<'a> for Late<'a> {
    fn job(&self) -> Job {
        self.job
    }

    fn memory(&self) -> &'a [Word] {
        self.memory
    }

    fn start(&mut self, batch: Batch<'_>) {
        self.in_flight.push_back(batch.iter().collect());
        self.fresh += 1;
    }

    fn poll(&mut self) -> Result<usize, Failure> {
        let fresh = mem::take(&mut self.fresh);
        let due = self.in_flight.len() - fresh;
        if due > 0 && self.conduct == Conduct::Bereaved {
            return Err(Failure::Died(1));
        }
        let commands: Vec<_> = self.in_flight.drain(..due).flatten().collect();
        let is_ordered = |command: &_| matches!(command, Command::Signal { .. } | Command::Fence);
        for run in commands.chunk_by(|first, second| !is_ordered(first) && !is_ordered(second)) {
            run.iter().rev().for_each(|&command| self.carry_out(command));
        }
        Ok(if self.conduct == Conduct::Hasty { fresh } else { due })
    }
}
