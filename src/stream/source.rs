//! A stream's end, as a [`Select`](crate::Select) sees it. A notifier polls it while that sleeps.

use super::watch::Watch;
use crate::Refusal;
use crate::sync::{Mutex, PerProcess, Wait, lock};
use crate::wait::{AnyWaker, Look, Notifier, Source, Wakeups, Watched};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::task::Waker;

/// Keeps a stream's pinned block alive.
pub(super) type Owner = Arc<dyn Send + Sync>;

/// `has_news` reads the stream's words, which `owner` keeps, and says whether the end is ready.
pub(super) fn source(
    has_news: impl Fn() -> bool + Send + Sync + 'static,
    watch: &Watch,
    owner: &Owner,
) -> Box<dyn Source> {
    let probe = Probe { has_news, watch: watch.clone(), waker: PerProcess::default() };
    Box::new(Polled { notifier: Notifier::new(probe), _owner: owner.clone() })
}

struct Probe<F> {
    has_news: F,
    watch: Watch,
    waker: PerProcess<Mutex<WakerSlot>>,
}

#[derive(Default)]
struct WakerSlot(Option<Waker>);

impl Hash for WakerSlot {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.is_some().hash(hasher);
    }
}

impl<F: Fn() -> bool> Probe<F> {
    fn is_ready(&self, look: Look) -> bool {
        (self.has_news)() || self.watch.ask(look).is_err()
    }
}

impl<F: Fn() -> bool + Send + Sync + 'static> Watched for Probe<F> {
    fn watch(&self, wait: &mut Wait, wakeups: &mut Wakeups) -> bool {
        let is_ready = self.is_ready(Look::Thorough);
        if is_ready {
            wakeups.extend(lock(self.waker.get()).0.take().map(AnyWaker::Task));
        } else {
            wait.nap();
        }
        !is_ready
    }
}

struct Polled<F: Fn() -> bool + Send + Sync + 'static> {
    notifier: Notifier<Probe<F>>,
    /// Dropped after the notifier has stopped.
    _owner: Owner,
}

impl<F: Fn() -> bool + Send + Sync> Source for Polled<F> {
    fn is_ready(&self, look: Look) -> bool {
        self.notifier.watched().is_ready(look)
    }

    fn observe(&mut self, waker: &Waker) -> Result<bool, Refusal> {
        let waker = waker.clone();
        let replaced = lock(self.notifier.watched().waker.get()).0.replace(waker);
        drop(replaced);
        self.notifier.start(false).map(|()| true)
    }
}
