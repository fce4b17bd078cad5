//! The transport between machines: the symmetric heap is an MPI window, always open to everyone.
//!
//! Invariant: no operation is in flight outside `carry_out`. MPI's default error handler ends the
//! job, so no call here returns an error.

use crate::runtime::{Address, Command, Job, Transport};
use mpi::ffi::{self, MPI_Aint, MPI_Win, RSMPI_INFO_NULL, RSMPI_SUM, RSMPI_UINT64_T};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives};
use std::ffi::c_int;
use std::{ptr, thread};

const WORD: usize = size_of::<u64>();

pub struct Window<'a> {
    world: &'a SimpleCommunicator,
    raw: MPI_Win,
    words: usize,
}

impl<'a> Window<'a> {
    /// Every rank calls it, with the same length.
    pub fn new(world: &'a SimpleCommunicator, words: usize) -> Self {
        let mut base = ptr::null_mut::<u64>();
        // SAFETY: MPI is running, and sets `base` to room for `words`. Nobody reaches them before
        // the barrier.
        let raw = unsafe {
            let (mut raw, bytes) = (ffi::RSMPI_WIN_NULL, (words * WORD) as MPI_Aint);
            let (info, out) = (RSMPI_INFO_NULL, (&raw mut base).cast());
            ffi::MPI_Win_allocate(bytes, WORD as c_int, info, world.as_raw(), out, &mut raw);
            ffi::MPI_Win_lock_all(0, raw);
            base.write_bytes(0, words);
            ffi::MPI_Win_sync(raw);
            raw
        };
        world.barrier();
        Self { world, raw, words }
    }

    /// # Safety
    /// `command` and its reply cell stay where they are until the next [`flush`](Self::flush), and
    /// nobody else touches the cell meanwhile.
    unsafe fn start(&self, command: &Command<'_>) {
        let target = |&Address { pe, word }| (pe as c_int, word as MPI_Aint);
        // SAFETY: each buffer is one word, which lasts as promised. The runtime has checked the
        // addresses.
        unsafe {
            let (word, window) = (RSMPI_UINT64_T, self.raw);
            match command {
                Command::Put { to, value } => {
                    let ((rank, at), value) = (target(to), ptr::from_ref(value).cast());
                    ffi::MPI_Put(value, 1, word, rank, at, 1, word, window);
                }
                Command::Get { from, reply } => {
                    let (rank, at) = target(from);
                    ffi::MPI_Get(reply.as_ptr().cast(), 1, word, rank, at, 1, word, window);
                }
                Command::FetchAdd { to, value, reply } => {
                    let ((rank, at), value) = (target(to), ptr::from_ref(value).cast());
                    let reply = reply.as_ptr().cast();
                    ffi::MPI_Fetch_and_op(value, reply, word, rank, at, RSMPI_SUM, window);
                }
                Command::Barrier => {
                    self.flush();
                    self.world.barrier();
                }
            }
        }
    }

    /// Completes all that was started, here and at its targets.
    fn flush(&self) {
        // SAFETY: the window is open.
        unsafe { ffi::MPI_Win_flush_all(self.raw) };
    }
}

impl Transport for Window<'_> {
    fn job(&self) -> Job {
        Job { pe: self.world.rank() as usize, pes: self.world.size() as usize, words: self.words }
    }

    fn carry_out(&mut self, commands: &[Command<'_>]) {
        for command in commands {
            // SAFETY: the commands are borrowed until after the flush, and a wave reads its replies
            // only once they are handled.
            unsafe { self.start(command) };
        }
        if !commands.is_empty() {
            self.flush();
        }
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        // Freeing waits for the other ranks, which may be waiting for this one's next barrier.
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
