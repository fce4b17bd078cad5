//! A task that polls its future again only after a wakeup, so that a lost one is a deadlock.

use std::cell::RefCell;
use std::pin::{Pin, pin};
use std::rc::Weak;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use wavequeue::model::{
    AtomicU64, Scope, checkpoint, holds_a_mutex, holds_an_end, poll, sleep_until,
};
use wavequeue::{Consumer, Producer};

#[derive(Default)]
pub struct Task {
    is_woken: AtomicU64,
    has_woken_itself: AtomicBool,
}

thread_local! {
    /// A queue whose ends must be free whenever a waker runs.
    pub static WATCHED: RefCell<Weak<(Producer<u8>, Consumer<u8>)>> = RefCell::default();
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let holds_an_end =
            WATCHED.with_borrow(Weak::upgrade).is_some_and(|ends| holds_an_end(&ends.0));
        assert!(!holds_an_end && !holds_a_mutex(), "a waker runs under a lock");
        // Release: pairs with the update in `finish`.
        self.is_woken.update(Release, Relaxed, |_| 1);
    }

    /// A future does this when it meets a call in progress that will wake nobody.
    fn wake_by_ref(self: &Arc<Self>) {
        self.has_woken_itself.store(true, Relaxed);
        Arc::clone(self).wake();
    }
}

impl Task {
    pub fn poll<F: Future>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    /// The search does not see this look.
    pub fn is_woken(&self) -> bool {
        self.is_woken.newest() == 1
    }

    /// Finishes a future that is pending.
    pub fn finish<F: Future>(self: &Arc<Self>, mut future: Pin<&mut F>) -> F::Output {
        let _scope = Scope::enter();
        loop {
            // A pending future keeps all its state in its line. The search checks that as it goes.
            checkpoint(&());
            if self.has_woken_itself.swap(false, Relaxed) {
                poll();
            }
            let task = Arc::clone(self);
            sleep_until(move || task.is_woken());
            // Acquire: pairs with the update in `wake`.
            self.is_woken.update(Acquire, Relaxed, |_| 0);
            if let Poll::Ready(output) = self.poll(future.as_mut()) {
                return output;
            }
        }
    }
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let (task, mut future) = (Arc::<Task>::default(), pin!(future));
    match task.poll(future.as_mut()) {
        Poll::Ready(output) => output,
        Poll::Pending => task.finish(future),
    }
}
