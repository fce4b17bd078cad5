//! What happens to our descriptors at a `fork`.
//!
//! Invariant: a descriptor is in the table from when it is opened until it is closed, and a fork
//! happens with the table locked. So the child knows exactly which ones to close.
//!
//! Fork handlers that the program registered before ours run inside that time, on the forking thread.
//! They may make and drop handles, so that thread can borrow the lock that it holds.

use super::descriptor::Table;
use crate::sync::Generation;
use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// This is std's mutex. To unlock one of parking_lot's, a child would have to lock a bucket of that
/// crate's global table, which a thread of the parent may have held at the fork.
static DESCRIPTORS: Mutex<Table> = Mutex::new(Table::new());

thread_local! {
    static FORKING: Cell<Option<Fork>> = const { Cell::new(None) };
}

/// A fork that this thread is in the middle of.
struct Fork {
    /// A destructor would make the thread-local unusable while the thread exits.
    table: ManuallyDrop<MutexGuard<'static, Table>>,
    parent: u32,
}

/// Runs `change` with the table locked.
pub(super) fn with_descriptors<R>(change: impl FnOnce(&mut Table) -> R) -> R {
    notice_fork();
    let Some(mut fork) = FORKING.take() else { return change(&mut lock_descriptors()) };
    let result = change(&mut fork.table);
    FORKING.set(Some(fork));
    result
}

fn lock_descriptors() -> MutexGuard<'static, Table> {
    DESCRIPTORS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// If this is a new child whose handler has yet to run, runs it now.
#[inline]
pub fn notice_fork() {
    if let Some(fork) = FORKING.take() {
        let is_child = fork.parent != process::id();
        FORKING.set(Some(fork));
        if is_child {
            in_child();
        }
    }
}

/// Registers the handlers below. A `Once` that was running at a fork would hang the child, so there
/// is none: two threads may both register, and the handlers allow for that.
pub(super) fn watch_for_forks() -> io::Result<()> {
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
    let start = || Fork { table: ManuallyDrop::new(lock_descriptors()), parent: process::id() };
    FORKING.set(Some(FORKING.take().unwrap_or_else(start)));
}

extern "C" fn in_parent() {
    drop(end_fork());
}

extern "C" fn in_child() {
    if let Some(mut table) = end_fork() {
        Generation::advance();
        table.close_in_child();
    }
}

fn end_fork() -> Option<MutexGuard<'static, Table>> {
    FORKING.take().map(|fork| ManuallyDrop::into_inner(fork.table))
}
