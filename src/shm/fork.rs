//! What happens to our descriptors at a `fork`.
//!
//! Invariant: a descriptor is in the table from when it is opened until it is closed, and a fork
//! happens with the table locked. So the child knows exactly which ones to close.

use super::descriptor::Table;
use crate::sync::Generation;
use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// This is std's mutex. To unlock one of parking_lot's, a child would have to lock a bucket of that
/// crate's global table, which a thread of the parent may have held at the fork.
static DESCRIPTORS: Mutex<Table> = Mutex::new(Table::new());

thread_local! {
    /// The lock on the table, while this thread forks.
    static FORKING: Cell<Option<ManuallyDrop<MutexGuard<'static, Table>>>> = const { Cell::new(None) };
}

pub(super) fn lock_descriptors() -> MutexGuard<'static, Table> {
    DESCRIPTORS.lock().unwrap_or_else(PoisonError::into_inner)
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
    FORKING.set(FORKING.take().or_else(|| Some(ManuallyDrop::new(lock_descriptors()))));
}

extern "C" fn in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some(mut table) = FORKING.take().map(ManuallyDrop::into_inner) {
        Generation::advance();
        table.close_in_child();
    }
}
