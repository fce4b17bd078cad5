//! A stream's end, as a [`Select`](crate::Select) sees it. A notifier polls it while that sleeps.

use super::wait::Look;
use super::watch::Watch;
use crate::sync::{Key, Notifier, Source, Wait, Watched};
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
    let probe = Probe { has_news, watch: watch.clone() };
    Box::new(Polled { notifier: Notifier::new(probe), key: Key::new(), _owner: owner.clone() })
}

struct Probe<F> {
    has_news: F,
    watch: Watch,
}

impl<F: Fn() -> bool> Probe<F> {
    fn is_ready(&self, look: Look) -> bool {
        (self.has_news)() || self.watch.ask(look).is_err()
    }
}

impl<F: Fn() -> bool + Send + Sync + 'static> Watched for Probe<F> {
    type Want = ();
    type Mark = ();

    fn mark(&self, (): ()) {}

    fn is_met(&self, (): &()) -> bool {
        self.is_ready(Look::Thorough)
    }

    fn sleep(&self, (): (), wait: &mut Wait) {
        wait.nap();
    }
}

struct Polled<F: Fn() -> bool + Send + Sync + 'static> {
    notifier: Notifier<Probe<F>>,
    key: Key,
    /// Dropped after the notifier has stopped.
    _owner: Owner,
}

impl<F: Fn() -> bool + Send + Sync> Source for Polled<F> {
    fn is_ready(&self, is_thorough: bool) -> bool {
        self.notifier.watched().is_ready(if is_thorough { Look::Thorough } else { Look::Quick })
    }

    fn observe(&self, waker: &Waker) -> bool {
        self.notifier.observe(self.key, (), waker)
    }
}
