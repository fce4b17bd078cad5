//! Pools of buffers, and the workload of taking one and giving it back.

use crate::shapes::{Job, Run, race};
use parking_lot::{Condvar, Mutex};
use pollster::block_on;
use std::collections::VecDeque;
use tokio::sync::Semaphore;

/// The cells in a buffer.
pub const CELLS: usize = 32;
pub const BUFFERS: usize = 16;

pub trait Lender: Sync {
    fn new(buffers: usize) -> Self;

    /// Waits for a buffer, runs `work` on it, and gives it back.
    fn with_buffer(&self, work: impl FnOnce(&mut [u64]));
}

/// `THREADS` threads that each take a buffer, count in one of its cells, and give it back.
pub fn lease<L: Lender, const THREADS: u64>(count: u64) -> Run {
    let (pool, each) = (L::new(BUFFERS), count.div_ceil(THREADS));
    let job = |_| -> Job<'_> {
        Box::new(|| {
            (0..each).for_each(|_| pool.with_buffer(|cells| cells[0] += 1));
            0
        })
    };
    let (time, mut leases) = (race((0..THREADS).map(job).collect(), 0), 0);
    // All the pools lend the oldest buffer first, so this visits each once.
    (0..BUFFERS).for_each(|_| pool.with_buffer(|cells| leases += cells[0]));
    assert_eq!(leases, each * THREADS, "checksum");
    Run { items: leases, time }
}

/// Free buffers under parking_lot's mutex, oldest first as in ours, and a condition variable.
pub struct MutexPool {
    free: Mutex<VecDeque<Box<[u64]>>>,
    returned: Condvar,
}

impl Lender for MutexPool {
    fn new(buffers: usize) -> Self {
        Self {
            free: Mutex::new(vec![vec![0; CELLS].into(); buffers].into()),
            returned: Condvar::new(),
        }
    }

    #[inline(always)]
    fn with_buffer(&self, work: impl FnOnce(&mut [u64])) {
        let mut free = self.free.lock();
        let mut buffer = loop {
            match free.pop_front() {
                Some(buffer) => break buffer,
                None => self.returned.wait(&mut free),
            }
        };
        drop(free);
        work(&mut buffer);
        self.free.lock().push_back(buffer);
        self.returned.notify_one();
    }
}

/// A pool that is first come, first served, as ours is: a buffer that comes back goes to the thread that
/// has waited longest. It is tokio's semaphore, which is fair, in front of the same list.
pub struct FairPool {
    permits: Semaphore,
    free: Mutex<VecDeque<Box<[u64]>>>,
}

impl Lender for FairPool {
    fn new(buffers: usize) -> Self {
        Self { permits: Semaphore::new(buffers), free: MutexPool::new(buffers).free }
    }

    #[inline(always)]
    fn with_buffer(&self, work: impl FnOnce(&mut [u64])) {
        let _permit =
            self.permits.try_acquire().or_else(|_| block_on(self.permits.acquire())).unwrap();
        let mut buffer = self.free.lock().pop_front().unwrap();
        work(&mut buffer);
        self.free.lock().push_back(buffer);
    }
}
