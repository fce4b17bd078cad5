//! Files that a child made by `fork` does not inherit.
//!
//! Invariant: every such file is listed from before it is opened until it is closed, and a fork
//! happens with the list locked. So the child closes exactly these.

use crate::sync::{Generation, lock};
use std::cell::Cell;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

type List = Vec<RawFd>;

static OPEN: Mutex<List> = Mutex::new(Vec::new());

thread_local! {
    /// The lock on the list, while this thread forks.
    static FORKING: Cell<Option<ManuallyDrop<MutexGuard<'static, List>>>> = const { Cell::new(None) };
}

/// It must not be used or dropped in a child: keep it in a [`PerProcess`](crate::sync::PerProcess).
pub(super) struct CloseOnFork(ManuallyDrop<File>);

impl CloseOnFork {
    pub(super) fn open(open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        watch_for_forks()?;
        let mut list = lock(&OPEN);
        let file = open()?;
        list.push(file.as_raw_fd());
        Ok(Self(ManuallyDrop::new(file)))
    }
}

impl AsFd for CloseOnFork {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for CloseOnFork {
    fn drop(&mut self) {
        let mut list = lock(&OPEN);
        list.retain(|&listed| listed != self.0.as_raw_fd());
        // SAFETY: the file is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}

/// A `Once` that was running at a fork would hang the child. So two threads may both register, and
/// the handlers allow for that.
fn watch_for_forks() -> io::Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Relaxed) {
        // SAFETY: the handlers take a lock that no thread holds for long, and close descriptors.
        match unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) } {
            0 => IS_WATCHING.store(true, Relaxed),
            errno => return Err(io::Error::from_raw_os_error(errno)),
        }
    }
    Ok(())
}

extern "C" fn before() {
    FORKING.set(FORKING.take().or_else(|| Some(ManuallyDrop::new(lock(&OPEN)))));
}

extern "C" fn in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some(mut list) = FORKING.take().map(ManuallyDrop::into_inner) {
        Generation::advance();
        for descriptor in list.drain(..) {
            // SAFETY: its owner is of an earlier generation now, so it is never used again.
            unsafe { rustix::io::close(descriptor) }
        }
    }
}
