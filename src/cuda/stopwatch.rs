//! A thread that notices when launches end, so that their times are right however late the caller asks.
//!
//! Invariant: it sleeps while no launch runs, and then makes no call of the driver.

use super::marker::Marker;
use parking_lot::{Condvar, Mutex};
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::Duration;

/// It asks again after this part of the youngest launch's age, which is then the error of a time.
const PART_OF_AGE: u32 = 100;
const SHORTEST_NAP: Duration = Duration::from_micros(100);

static RUNNING: Mutex<Vec<Weak<Marker>>> = Mutex::new(Vec::new());
static LAUNCHED: Condvar = Condvar::new();

pub(super) fn watch(end: &Arc<Marker>) {
    static THREAD: Once = Once::new();
    // With no thread to be had, a launch is timed until the first call that finds it ended.
    THREAD.call_once(|| _ = thread::Builder::new().name("wavequeue-cuda".into()).spawn(run));
    let mut running = RUNNING.lock();
    running.retain(|end| end.strong_count() > 0);
    running.push(Arc::downgrade(end));
    LAUNCHED.notify_one();
}

fn run() {
    let mut running = RUNNING.lock();
    loop {
        running.retain(|end| end.upgrade().is_some_and(|end| end.ending().is_none()));
        match running.iter().filter_map(Weak::upgrade).map(|end| end.started.elapsed()).min() {
            Some(age) => _ = LAUNCHED.wait_for(&mut running, SHORTEST_NAP.max(age / PART_OF_AGE)),
            None => LAUNCHED.wait(&mut running),
        }
    }
}
