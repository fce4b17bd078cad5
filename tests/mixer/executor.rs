//! The ways in which a thread of the mixer treats a future.

use fastrand::Rng;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

struct Signal(AtomicBool, Thread);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
        self.1.unpark();
    }
}

/// Runs `future` to its end, polling only after a wakeup, or drops it after some polls. Between polls
/// it may leave the future alone and run `meanwhile`.
pub fn drive<F: Future>(
    future: F,
    rng: &mut Rng,
    mut meanwhile: impl FnMut(&mut Rng),
) -> Option<F::Output> {
    let signal = Arc::new(Signal(false.into(), thread::current()));
    let (waker, mut future) = (Waker::from(Arc::clone(&signal)), pin!(future));
    let is_patient = rng.bool();
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        if rng.u8(..4) == 0 {
            meanwhile(rng);
        }
        if is_patient {
            while !signal.0.swap(false, SeqCst) {
                thread::park();
            }
        } else {
            thread::park_timeout(moment(rng));
            if rng.bool() {
                return None;
            }
        }
    }
}

/// A timeout, which is often zero.
pub fn moment(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(..100).saturating_sub(30))
}
