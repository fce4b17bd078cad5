//! A descriptor that an event loop can wait on, for the C and Python packages. It is an `eventfd`, which
//! the waker of a [`Select`] writes to.
//!
//! Invariant: after [`Readiness::refresh`], the descriptor is readable, or the select will make it so when
//! the end becomes ready. Each process has a descriptor of its own, since a read takes the news away.

use super::descriptor::{Descriptor, InChild};
use super::error::{Error, failed_to};
use crate::Select;
use crate::sync::{Mutex, PerProcess, lock};
use crossbeam_utils::atomic::AtomicCell;
use rustix::event::{EventfdFlags, eventfd};
use std::fmt;
use std::os::fd::{AsRawFd, RawFd};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};

/// An end that a [`Readiness`] can watch.
pub trait Selectable {
    /// Adds this end to `select`.
    fn add_to(&self, select: &mut Select);
}

/// The descriptor of one end. Every call must be given that same end.
#[derive(Default)]
pub struct Readiness {
    /// Taken out while it is in use, so that a forked child never finds it half changed.
    select: AtomicCell<Option<Box<Select>>>,
    /// Held by the thread that uses the select.
    turn: PerProcess<Mutex<()>>,
    event: Arc<Event>,
}

impl Readiness {
    /// This process's descriptor, which the first call makes.
    pub fn descriptor(&self, end: &impl Selectable) -> Result<RawFd, Error> {
        let turn = lock(self.turn.get());
        let file = &self.event.0.get().file;
        let number = match file.get() {
            Some(file) => file,
            None => {
                let open = || eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
                let opened = Descriptor::open(InChild::Close, open);
                let opened = opened.map_err(failed_to("make an event descriptor"))?;
                file.get_or_init(|| opened)
            }
        };
        drop(turn);
        self.refresh(end, true);
        Ok(number.unchecked().as_raw_fd())
    }

    /// Brings the descriptor up to date after a call at `end`, if this process has asked for one. After a
    /// refusal it always starts afresh, because an edge-triggered caller now waits for a new edge.
    #[inline]
    pub fn refresh(&self, end: &impl Selectable, was_refused: bool) {
        if self.event.0.get().file.get().is_some() {
            self.watch(end, was_refused);
        }
    }

    fn watch(&self, end: &impl Selectable, was_refused: bool) {
        let (_turn, own) = (lock(self.turn.get()), self.event.0.get());
        let mut select = self.select.take().unwrap_or_else(|| {
            let mut select = Box::default();
            end.add_to(&mut select);
            select
        });
        if was_refused || !own.is_readable() || select.try_ready().is_err() {
            own.set_readable(false);
            let waker = Waker::from(Arc::clone(&self.event));
            if pin!(select.ready_async()).poll(&mut Context::from_waker(&waker)).is_ready() {
                own.set_readable(true);
            }
        }
        self.select.store(Some(select));
    }
}

impl fmt::Debug for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readiness").field("file", &self.event.0.get().file).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Event(PerProcess<EventFile>);

impl Wake for Event {
    fn wake(self: Arc<Self>) {
        self.0.get().set_readable(true);
    }
}

#[derive(Default)]
struct EventFile {
    file: OnceLock<Descriptor>,
    is_readable: Mutex<bool>,
}

impl EventFile {
    fn is_readable(&self) -> bool {
        *lock(&self.is_readable)
    }

    fn set_readable(&self, is_wanted: bool) {
        let mut is_readable = lock(&self.is_readable);
        if std::mem::replace(&mut *is_readable, is_wanted) != is_wanted
            && let Some(file) = self.file.get().and_then(Descriptor::get)
        {
            // The count is 0 or 1, so only a read can fail, and only if the program has read first.
            _ = match is_wanted {
                true => rustix::io::write(file, &1u64.to_ne_bytes()),
                false => rustix::io::read(file, &mut [0; 8]),
            };
        }
    }
}
