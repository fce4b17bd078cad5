//! Waiting for whichever of many queues is ready first.
//!
//! Invariant: each end is either a *candidate*, which the next scan looks at, or is observed and will
//! be put in the inbox when it changes. So a scan does not grow with the number of idle ends.

use crate::Refusal;
use crate::sync::{AnyWaker, Snapshot, Source, TUNED, Wait, lock};
use crate::sync::{AsConsumer, AsProducer, Generation, History, Mutex, PerProcess, WaitLimit};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;
use std::{fmt, mem};

/// How many idle ends stay candidates while the thread spins. Looking at this many takes about as long
/// as being woken for one.
const SPUN_ON: usize = 128;

/// Waits until one of several ends is ready: those of queues, segments and GPU streams alike.
///
/// An end is ready when a `try_` call for one item there would succeed, or be refused for good. If
/// others use that end too, they may get there first. Ready ends are reported in turn, and a closed
/// one for as long as it is not [removed](Self::remove).
///
/// Make it once and keep it. It borrows no handle and does not count as one, but it does keep a
/// segment's seat.
///
/// ```
/// let ((numbers, from_numbers), (_words, from_words)) =
///     (wavequeue::bounded::<u32>(4), wavequeue::ticketed::<String>(4));
/// let mut select = wavequeue::Select::new();
/// let [_, number] = [select.consumer(&from_words), select.consumer(&from_numbers)];
///
/// std::thread::spawn(move || numbers.push(7));
/// assert_eq!(select.ready()?, number);
/// assert_eq!(from_numbers.try_pop()?, 7);
/// # Ok::<(), wavequeue::Refusal>(())
/// ```
#[derive(Default)]
pub struct Select {
    entries: Vec<Option<Entry>>,
    /// How many entries have not been removed.
    len: usize,
    /// Indices, the one that was looked at longest ago first.
    candidates: VecDeque<usize>,
    inbox: Arc<Inbox>,
    /// The process whose threads serve the observed ends.
    generation: Generation,
    history: History,
    spin: Option<Duration>,
}

struct Entry {
    source: Box<dyn Source>,
    waker: Waker,
    is_candidate: bool,
    /// From the last glance that found it not ready.
    snapshot: Option<Snapshot>,
}

impl Entry {
    #[inline]
    fn glance(&mut self) -> bool {
        // SAFETY: the snapshot is from this entry's source.
        if self.snapshot.as_ref().is_some_and(|snapshot| unsafe { snapshot.is_current() }) {
            return false;
        }
        self.snapshot = if TUNED { self.source.snapshot() } else { None };
        self.snapshot.is_none() && self.source.is_ready(false)
    }
}

#[derive(Default)]
struct Inbox {
    /// The indices that have changed, and whom to wake for the next.
    news: PerProcess<Mutex<(Vec<usize>, Option<AnyWaker>)>>,
    /// Spares a spinning thread the lock.
    has_news: AtomicBool,
}

/// The waker of one entry.
struct EntryWaker {
    inbox: Arc<Inbox>,
    index: usize,
}

impl Wake for EntryWaker {
    fn wake(self: Arc<Self>) {
        let mut news = lock(self.inbox.news.get());
        news.0.push(self.index);
        self.inbox.has_news.store(true, Relaxed);
        let waker = news.1.take();
        drop(news);
        waker.into_iter().for_each(AnyWaker::wake);
    }
}

/// How hard a scan looks, and what it does with an end that is not ready.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scan {
    Spinning,
    Trying,
    BeforeSleep,
}

impl Select {
    /// A select with no ends.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a [`Consumer`](crate::Consumer) or a stream's, and returns its index. Indices count from
    /// 0, and are not used again.
    pub fn consumer(&mut self, consumer: &impl AsConsumer) -> usize {
        self.add(consumer.source())
    }

    /// Adds a [`Producer`](crate::Producer) or a stream's, and returns its index.
    pub fn producer(&mut self, producer: &impl AsProducer) -> usize {
        self.add(producer.source())
    }

    fn add(&mut self, source: Box<dyn Source>) -> usize {
        let index = self.entries.len();
        let waker = Arc::new(EntryWaker { inbox: Arc::clone(&self.inbox), index }).into();
        self.entries.push(Some(Entry { source, waker, is_candidate: true, snapshot: None }));
        self.candidates.push_back(index);
        self.len += 1;
        index
    }

    /// Stops waiting for the end at `index`. False if there is none.
    pub fn remove(&mut self, index: usize) -> bool {
        let was_there = self.entries.get_mut(index).and_then(Option::take).is_some();
        self.candidates.retain(|&candidate| candidate != index);
        self.len -= usize::from(was_there);
        was_there
    }

    /// Sets how long it spins before it sleeps, as [`Consumer::set_spin`](crate::Consumer::set_spin)
    /// does.
    pub fn set_spin(&mut self, spin: Duration) {
        self.spin = Some(spin);
    }

    /// Waits until an end is ready, and returns its index.
    ///
    /// # Errors
    /// [`Closed`](Refusal::Closed) if there are no ends. So do the other forms.
    pub fn ready(&mut self) -> Result<usize, Refusal> {
        self.ready_within(WaitLimit::Forever)
    }

    /// Like [`ready`](Self::ready), but [`Empty`](Refusal::Empty) if none is ready now.
    pub fn try_ready(&mut self) -> Result<usize, Refusal> {
        self.scan(Scan::Trying)?.ok_or(Refusal::Empty)
    }

    /// Like [`ready`](Self::ready), waiting for `timeout` at most.
    pub fn ready_timeout(&mut self, timeout: Duration) -> Result<usize, Refusal> {
        self.ready_within(WaitLimit::For(timeout))
    }

    /// Like [`ready`](Self::ready), as a future. Dropping it changes nothing, and its waker is
    /// still woken, so an event loop can poll a new one each time round.
    pub async fn ready_async(&mut self) -> Result<usize, Refusal> {
        poll_fn(|context| {
            if let Some(index) = self.scan(Scan::BeforeSleep)? {
                return Poll::Ready(Ok(index));
            } else if !self.may_sleep(AnyWaker::Task(context.waker().clone())) {
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }

    fn ready_within(&mut self, limit: WaitLimit) -> Result<usize, Refusal> {
        if let Some(index) = self.scan(Scan::Spinning)? {
            return Ok(index);
        }
        let mut wait = Wait::new(limit, self.spin.unwrap_or_else(|| self.history.spin()));
        let index = loop {
            let scan = match wait.spin() {
                true if wait.is_round_due() => Scan::Trying,
                true => Scan::Spinning,
                false if wait.verdict().is_err() => Scan::Trying,
                false => Scan::BeforeSleep,
            };
            match (self.scan(scan)?, wait.verdict()) {
                (Some(index), _) => break Ok(index),
                (None, Err(refusal)) if scan == Scan::Trying => break Err(refusal),
                _ if scan != Scan::BeforeSleep => {}
                _ if !self.candidates.is_empty() => wait.pause(),
                _ if self.may_sleep(AnyWaker::this_thread()) => wait.park(),
                _ => {}
            }
        };
        wait.record_in(&self.history);
        index
    }

    /// Looks at each candidate once, until one is ready.
    fn scan(&mut self, scan: Scan) -> Result<Option<usize>, Refusal> {
        if self.len == 0 {
            return Err(Refusal::Closed);
        } else if scan != Scan::Spinning || self.inbox.has_news.load(Relaxed) {
            self.collect_news();
        }
        if scan == Scan::Spinning && self.candidates.len() <= SPUN_ON {
            return Ok(self.glance());
        }
        for _ in 0..self.candidates.len() {
            let index = self.candidates.pop_front().expect("each is put back at most once");
            let Some(entry) = &mut self.entries[index] else { continue };
            let stays = match scan {
                Scan::Spinning => self.candidates.len() < SPUN_ON,
                Scan::Trying => true,
                Scan::BeforeSleep => false,
            };
            let is_ready = match entry.source.is_ready(scan == Scan::Trying) {
                false if !stays && entry.source.observe(&entry.waker) => {
                    entry.is_candidate = false;
                    continue;
                }
                false => !stays && entry.source.is_ready(true),
                true => true,
            };
            self.candidates.push_back(index);
            if is_ready {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// A scan that changes nothing but whose turn is next.
    fn glance(&mut self) -> Option<usize> {
        let is_ready = |&index: &usize| self.entries[index].as_mut().is_some_and(Entry::glance);
        let place = self.candidates.iter().position(is_ready)?;
        self.candidates.rotate_left(place + 1);
        self.candidates.back().copied()
    }

    fn collect_news(&mut self) {
        let mut news = lock(self.inbox.news.get());
        // After a fork, nothing is observed any more.
        if mem::replace(&mut self.generation, Generation::current()) != self.generation {
            news.0.extend(0..self.entries.len());
        }
        self.inbox.has_news.store(false, Relaxed);
        for index in news.0.drain(..) {
            if let Some(entry) = self.entries[index].as_mut().filter(|entry| !entry.is_candidate) {
                entry.is_candidate = true;
                self.candidates.push_back(index);
            }
        }
    }

    /// Has `waker` woken by the next change. False if there is still something to look at.
    fn may_sleep(&self, waker: AnyWaker) -> bool {
        let mut news = lock(self.inbox.news.get());
        let (is_quiet, replaced) = (news.0.is_empty(), news.1.replace(waker));
        drop(news);
        drop(replaced);
        is_quiet && self.candidates.is_empty()
    }
}

impl fmt::Debug for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").field("ends", &self.len).finish_non_exhaustive()
    }
}
