//! The transport between machines: each PE's memory is its part of an MPI window, always open to all.
//!
//! Invariant: a batch keeps its operands until its requests are complete. MPI's default error handler
//! ends the job, and so does the death of a rank, so no call to MPI returns an error.

use crate::runtime::{
    Address, Batch, Command, Error, Failure, Job, Layout, Signal, Transport, Word,
};
use mpi::ffi::{self, MPI_Aint, MPI_Op, MPI_Request, MPI_Win, RSMPI_SUM, RSMPI_UINT64_T};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives, Source};
use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::{ptr, slice, thread};

// From constants.c.
unsafe extern "C" {
    safe static SHMEM_MPI_REPLACE: MPI_Op;
    safe static SHMEM_MPI_WIN_MODEL: c_int;
    safe static SHMEM_MPI_WIN_UNIFIED: c_int;
}

pub struct Window<'a> {
    world: &'a SimpleCommunicator,
    raw: MPI_Win,
    base: *mut Word,
    layout: Layout,
}

impl<'a> Window<'a> {
    /// Every rank calls it, with the same layout.
    pub fn new(world: &'a SimpleCommunicator, layout: Layout) -> Result<Self, Error> {
        let (mut base, unit) = (ptr::null_mut::<Word>(), size_of::<Word>());
        // SAFETY: MPI is running, and sets `base` to room for the words. Nobody reaches them before
        // the barrier.
        let raw = unsafe {
            let (mut raw, bytes) = (ffi::RSMPI_WIN_NULL, (layout.words() * unit) as MPI_Aint);
            let (info, out) = (ffi::RSMPI_INFO_NULL, (&raw mut base).cast());
            ffi::MPI_Win_allocate(bytes, unit as c_int, info, world.as_raw(), out, &mut raw);
            ffi::MPI_Win_lock_all(0, raw);
            base.write_bytes(0, layout.words());
            ffi::MPI_Win_sync(raw);
            raw
        };
        world.barrier();
        let window = Self { world, raw, base, layout };
        if !window.is_unified() {
            return Err("this MPI's windows do not have the unified memory model".into());
        }
        Ok(window)
    }

    /// Whether the other ranks' operations land in the very memory that our waves read. In MPI's
    /// other model they land in a copy, and a wave would wait for a signal for ever.
    fn is_unified(&self) -> bool {
        let (mut model, mut is_set) = (ptr::null::<c_int>(), 0);
        // SAFETY: the window is open, and this attribute is a pointer to an `int`.
        unsafe {
            let out = (&raw mut model).cast();
            ffi::MPI_Win_get_attr(self.raw, SHMEM_MPI_WIN_MODEL, out, &mut is_set);
            is_set != 0 && *model == SHMEM_MPI_WIN_UNIFIED
        }
    }

    pub fn transport(&self) -> OneSided<'_> {
        OneSided { window: self, in_flight: VecDeque::new() }
    }

    fn memory(&self) -> &[Word] {
        // SAFETY: the words are there while the window is.
        unsafe { slice::from_raw_parts(self.base, self.layout.words()) }
    }

    /// Starts a command, and returns the request that says when its local words are free.
    ///
    /// # Safety
    /// `command` stays where it is until then.
    unsafe fn start(&self, command: &Command) -> MPI_Request {
        let far = |&Address { pe, word }| (pe as c_int, word as MPI_Aint);
        let own = |word: usize, len| self.memory()[word..][..len].as_ptr() as *mut c_void;
        let operand = |value| ptr::from_ref::<u64>(value).cast();
        // SAFETY: the local words and the operand last as promised, and the proxy has checked the
        // far ones.
        unsafe {
            let (word, win, mut request) = (RSMPI_UINT64_T, self.raw, ffi::RSMPI_REQUEST_NULL);
            let out = &raw mut request;
            if let Command::Signal { to, .. } = command {
                ffi::MPI_Win_flush(to.pe as c_int, win);
            }
            match command {
                // Several PEs may write one word at once. MPI defines that for accumulates alone.
                Command::PutWord { to, value } | Command::Signal { to, value, .. } => {
                    let adds = matches!(command, Command::Signal { op: Signal::Add, .. });
                    let op = if adds { RSMPI_SUM } else { SHMEM_MPI_REPLACE };
                    let (rank, at) = far(to);
                    ffi::MPI_Raccumulate(operand(value), 1, word, rank, at, 1, word, op, win, out)
                }
                &Command::Put { to, from, len } => {
                    let ((rank, at), count) = (far(&to), len as c_int);
                    ffi::MPI_Rput(own(from, len), count, word, rank, at, count, word, win, out)
                }
                &Command::Get { from, to, len } => {
                    let ((rank, at), count) = (far(&from), len as c_int);
                    ffi::MPI_Rget(own(to, len), count, word, rank, at, count, word, win, out)
                }
                Command::FetchAdd { to, value, reply } => {
                    let ((rank, at), value, reply) = (far(to), operand(value), own(*reply, 1));
                    ffi::MPI_Rget_accumulate(
                        value, 1, word, reply, 1, word, rank, at, 1, word, RSMPI_SUM, win, out,
                    )
                }
                Command::Fence => ffi::MPI_Win_flush_all(win),
            };
            request
        }
    }

    /// Completes all that was started, here and at its targets.
    fn flush(&self) {
        // SAFETY: the window is open.
        unsafe { ffi::MPI_Win_flush_all(self.raw) };
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        // Freeing waits for the other ranks, which know nothing of a panic outside the proxy.
        if thread::panicking() {
            self.world.abort(1);
        }
        // SAFETY: the window is open, and is not used again.
        unsafe {
            ffi::MPI_Win_unlock_all(self.raw);
            ffi::MPI_Win_free(&mut self.raw);
        }
    }
}

pub struct OneSided<'a> {
    window: &'a Window<'a>,
    in_flight: VecDeque<Started>,
}

struct Started {
    requests: Vec<MPI_Request>,
    /// MPI reads the operands from here.
    _commands: Vec<Command>,
}

impl Started {
    fn test(&mut self) -> bool {
        let (count, requests, mut is_done) = (self.requests.len(), self.requests.as_mut_ptr(), 0);
        // SAFETY: there are that many requests.
        unsafe {
            ffi::MPI_Testall(count as c_int, requests, &mut is_done, ffi::RSMPI_STATUSES_IGNORE)
        };
        is_done != 0
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        while !self.test() {}
    }
}

impl<'a> Transport<'a> for OneSided<'a> {
    fn job(&self) -> Job {
        let Window { world, layout, .. } = *self.window;
        Job { pe: world.rank() as usize, pes: world.size() as usize, layout }
    }

    fn memory(&self) -> &'a [Word] {
        self.window.memory()
    }

    fn start(&mut self, batch: Batch<'_>) {
        let commands: Vec<_> = batch.iter().collect();
        // SAFETY: the batch keeps the commands on the heap until its requests are complete.
        let requests =
            commands.iter().map(|command| unsafe { self.window.start(command) }).collect();
        self.in_flight.push_back(Started { requests, _commands: commands });
    }

    fn poll(&mut self) -> Result<usize, Failure> {
        // Some MPIs serve the other ranks' operations only during a call such as this.
        self.window.world.any_process().immediate_probe();
        let done =
            self.in_flight.iter_mut().map(Started::test).take_while(|&is_done| is_done).count();
        if done > 0 {
            // A put's request says only that its source is free.
            self.window.flush();
            self.in_flight.drain(..done);
        }
        Ok(done)
    }
}
