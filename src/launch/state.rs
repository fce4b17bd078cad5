//! What is shared within a launch in software, and within one of its workgroups.
//!
//! Invariant: each workgroup's number is handed out once, and none after the launch is cancelled.

use super::args::{ArgError, Args};
use super::grid::{self, Grid};
use super::params::Params;
use crate::memory::LINE;
use crate::sync::{AtomicU64, Cancel};
use parking_lot::Mutex;
use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What the workers of one launch share.
pub(super) struct Launch {
    pub(super) grid: Grid,
    pub(super) args: Args,
    pub(super) params: Params,
    pub(super) cancel: Cancel,
    pub(super) workgroups: u64,
    started: AtomicU64,
    pub(super) panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Launch {
    pub(super) fn new(grid: Grid, args: &Args, local_limit: usize) -> Result<Self, ArgError> {
        if let Some((index, ..)) = args.buffers().find(|(_, buffer, _)| !buffer.is_on_host()) {
            return Err(ArgError::ForeignBuffer { index });
        }
        Ok(Self {
            grid,
            args: args.clone(),
            params: Params::new(args, &grid, local_limit)?,
            cancel: Cancel::default(),
            workgroups: grid.workgroups().map(u64::from).iter().product(),
            started: AtomicU64::new(0),
            panic: Mutex::new(None),
        })
    }

    pub(super) fn next_workgroup(&self) -> Option<u64> {
        let index = self.started.fetch_add(1, Relaxed);
        (index < self.workgroups && !self.cancel.is_raised()).then_some(index)
    }

    pub(super) fn catch(&self, work: impl FnOnce()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
            self.panic.lock().get_or_insert(payload);
            self.cancel.raise();
        }
    }
}

/// What the waves of a workgroup share.
pub(super) struct Workgroup {
    pub(super) launch: Arc<Launch>,
    pub(super) id: Cell<[u32; 3]>,
    /// Local memory, with one cache line extra so that it can be aligned.
    memory: Box<[Cell<u8>]>,
}

impl Workgroup {
    pub(super) fn new(launch: &Arc<Launch>) -> Self {
        let memory = vec![Cell::new(0); launch.args.local_bytes() + LINE].into();
        Self { launch: Arc::clone(launch), id: Cell::default(), memory }
    }

    /// Becomes workgroup number `index` of the grid, with zeroes in its local memory.
    pub(super) fn start(&self, index: u64) {
        self.id.set(grid::coordinates(index, self.launch.grid.workgroups()));
        self.memory.iter().for_each(|byte| byte.set(0));
    }

    pub(super) fn local(&self) -> &[Cell<u8>] {
        &self.memory[self.memory.as_ptr().addr().wrapping_neg() % LINE..]
    }
}
