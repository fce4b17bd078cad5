//! Waiting for whichever of many queues is ready first.
//!
//! Invariant: each end is either a *candidate*, which the next scan looks at, or is observed and will
//! be put in the inbox when it changes. So a scan does not grow with the number of idle ends.

use crate::Refusal;
use crate::sync::{
    self, Call, Generation, History, Mutex, PerProcess, ROUND, TUNED, Thread, Wait, WaitLimit, lock,
};
use crate::wait::{AnyWaker, AsConsumer, AsProducer, Look, Snapshot, Source, Streak, yield_now};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};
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
    /// The ends that the next scan looks at, by index.
    candidates: BTreeMap<usize, Entry>,
    /// The ends that will be put in the inbox when they change.
    observed: BTreeMap<usize, Entry>,
    /// Tuning: the candidates' indices side by side, for a spinning thread. It is empty, or up to date.
    glances: Vec<(usize, Option<Snapshot>)>,
    next_index: usize,
    /// Where the next scan begins. The first begins anywhere, since some programs make a new select
    /// for each round.
    turn: Option<usize>,
    /// When the present round began. Each candidate gets a thorough look in each round.
    round: Option<Instant>,
    inbox: Arc<Inbox>,
    /// The process whose threads serve the observed ends.
    generation: Generation,
    history: History,
    streak: Streak,
    spin: Option<Duration>,
}

struct Entry {
    source: Box<dyn Source>,
    waker: Waker,
    /// Whether a thorough look in this round has found it not ready.
    is_checked: bool,
}

impl Entry {
    /// Its first look in each round is thorough, whatever `look` says.
    fn is_ready(&mut self, look: Look) -> bool {
        let is_ready = self.source.is_ready(if self.is_checked { look } else { Look::Thorough });
        self.is_checked |= !is_ready;
        is_ready
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.is_checked.hash(hasher);
    }
}

#[derive(Default)]
struct Inbox {
    news: PerProcess<Mutex<News>>,
    /// Spares a spinning thread the lock.
    has_news: AtomicBool,
}

#[derive(Default)]
struct News {
    /// The indices of the ends that have changed.
    changed: Vec<usize>,
    /// Whom to wake for the next.
    waker: Option<AnyWaker>,
}

impl Hash for News {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.changed, self.waker.is_some()).hash(hasher);
    }
}

/// The waker of one entry.
struct EntryWaker {
    inbox: Arc<Inbox>,
    index: usize,
}

impl Wake for EntryWaker {
    fn wake(self: Arc<Self>) {
        let mut news = lock(self.inbox.news.get());
        news.changed.push(self.index);
        self.inbox.has_news.store(true, Relaxed);
        let waker = news.waker.take();
        drop(news);
        waker.into_iter().for_each(AnyWaker::wake);
    }
}

/// What a scan is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scan {
    /// It is one of many.
    Spinning,
    /// It must miss nothing.
    Trying,
    /// It observes every end that is not ready.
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
        let index = self.next_index;
        let waker = Arc::new(EntryWaker { inbox: Arc::clone(&self.inbox), index }).into();
        self.candidates.insert(index, Entry { source, waker, is_checked: false });
        self.next_index += 1;
        self.glances.clear();
        index
    }

    /// Stops waiting for the end at `index`. False if there is none.
    pub fn remove(&mut self, index: usize) -> bool {
        self.glances.clear();
        self.candidates.remove(&index).or_else(|| self.observed.remove(&index)).is_some()
    }

    /// Sets how long it spins before it sleeps, as [`Consumer::set_spin`](crate::Consumer::set_spin)
    /// does.
    pub fn set_spin(&mut self, spin: Duration) {
        self.spin = Some(spin);
    }

    /// Waits until an end is ready, and returns its index.
    ///
    /// # Errors
    /// [`Closed`](Refusal::Closed) if there are no ends, and [`NoThread`](Refusal::NoThread) if one of
    /// them cannot be watched. So do the other forms.
    #[cfg_attr(loom, track_caller)]
    pub fn ready(&mut self) -> Result<usize, Refusal> {
        let _call = Call::begin("ready");
        self.ready_within(WaitLimit::Forever)
    }

    /// Like [`ready`](Self::ready), but [`Empty`](Refusal::Empty) if none is ready now. To be sure of
    /// that, it looks at every end.
    pub fn try_ready(&mut self) -> Result<usize, Refusal> {
        let _call = Call::begin("try_ready");
        self.scan(Scan::Trying)?.ok_or(Refusal::Empty)
    }

    /// Like [`ready`](Self::ready), waiting for `timeout` at most.
    pub fn ready_timeout(&mut self, timeout: Duration) -> Result<usize, Refusal> {
        self.ready_within(WaitLimit::For(timeout))
    }

    /// Like [`ready`](Self::ready), as a future. Dropping it changes nothing, and its waker is
    /// still woken, so an event loop can poll a new one each time round.
    pub async fn ready_async(&mut self) -> Result<usize, Refusal> {
        if self.streak.must_yield(|| true) {
            yield_now().await;
        }
        poll_fn(|context| {
            let _call = Call::begin("ready_async");
            self.count_rounds();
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
        let _call = Call::begin("ready_timeout");
        let scope = sync::Scope::enter();
        self.count_rounds();
        if let Some(index) = self.scan(Scan::Spinning)? {
            scope.leave(&(self.memory(), index));
            return Ok(index);
        }
        let mut wait = Wait::new(limit, self.spin.unwrap_or_else(|| self.history.spin()));
        let index = loop {
            sync::checkpoint(&(self.memory(), &wait));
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
                _ if self.may_sleep(AnyWaker::Thread(Thread::current())) => wait.park(),
                _ => {}
            }
        };
        wait.record_in(&self.history);
        scope.leave(&(self.memory(), index));
        index
    }

    /// All that a wait changes from one scan to the next. The sources' places in line are the lines' to tell.
    fn memory(&self) -> impl Hash {
        (&self.candidates, &self.observed, self.turn, self.round)
    }

    fn count_rounds(&mut self) {
        let now = sync::now();
        if self.round.is_none_or(|start| now.saturating_duration_since(start) >= ROUND) {
            self.round = Some(now);
            self.candidates.values_mut().for_each(|entry| entry.is_checked = false);
            self.glances.clear();
        }
    }

    /// Looks at the ends in turn, until one is ready.
    fn scan(&mut self, scan: Scan) -> Result<Option<usize>, Refusal> {
        if self.candidates.is_empty() && self.observed.is_empty() {
            return Err(Refusal::Closed);
        }
        let has_forked = self.generation != Generation::current();
        if scan != Scan::Spinning || has_forked || self.inbox.has_news.load(Relaxed) {
            self.collect_news();
        }
        if TUNED && scan == Scan::Spinning && self.candidates.len() <= SPUN_ON {
            return Ok(self.glance());
        }
        self.glances.clear();
        let mut idle = Vec::new();
        let mut ready = self.find_candidate(scan, &mut idle);
        for index in idle {
            let entry = self.candidates.get_mut(&index).expect("it was just looked at");
            if sync::summarize(|| entry.source.observe(&entry.waker))? {
                self.observed.extend(self.candidates.remove_entry(&index));
            }
        }
        if ready.is_none() && scan == Scan::Trying {
            // The news of an end may still be on its way.
            let is_ready = |(_, entry): &(_, &Entry)| entry.source.is_ready(Look::Quick);
            ready = self.observed.iter().find(is_ready).map(|(&index, _)| index);
            self.candidates.extend(ready.and_then(|index| self.observed.remove_entry(&index)));
        }
        Ok(self.report(ready))
    }

    /// A spinning scan, which skips the candidates whose snapshots show no change.
    fn glance(&mut self) -> Option<usize> {
        if self.glances.is_empty() {
            self.glances.extend(self.candidates.keys().map(|&index| (index, None)));
        }
        let turn = self.turn();
        let turn = self.glances.partition_point(|&(index, _)| index < turn);
        let (before, after) = self.glances.split_at_mut(turn);
        for glances in [after, before] {
            for (index, snapshot) in glances {
                // SAFETY: the list is emptied before a source is dropped.
                if snapshot.as_ref().is_some_and(|snapshot| unsafe { snapshot.is_current() }) {
                    continue;
                }
                let entry = self.candidates.get_mut(index).expect("the list is up to date");
                if entry.is_ready(Look::Quick) {
                    (*snapshot, self.turn) = (None, Some(*index + 1));
                    return Some(*index);
                }
                *snapshot = entry.source.snapshot();
            }
        }
        self.report(None)
    }

    fn turn(&self) -> usize {
        let anywhere = || if TUNED { RandomState::new().hash_one(()) as usize } else { 0 };
        self.turn.unwrap_or_else(|| anywhere() % self.next_index)
    }

    /// Gives the next turn to the end after the one that is `ready`.
    fn report(&mut self, ready: Option<usize>) -> Option<usize> {
        self.turn = ready.map(|index| index + 1).or(self.turn).or(Some(0));
        ready
    }

    /// The next candidate that is ready. Of those before it, `idle` gets the ones to be observed.
    fn find_candidate(&mut self, scan: Scan, idle: &mut Vec<usize>) -> Option<usize> {
        let surplus = match scan {
            Scan::Spinning => self.candidates.len().saturating_sub(SPUN_ON),
            Scan::Trying => 0,
            Scan::BeforeSleep => usize::MAX,
        };
        let turn = self.turn();
        for indices in [turn..usize::MAX, 0..turn] {
            for (&index, entry) in self.candidates.range_mut(indices) {
                if entry.is_ready(if scan == Scan::Spinning { Look::Quick } else { Look::Thorough })
                {
                    return Some(index);
                } else if idle.len() < surplus {
                    idle.push(index);
                }
            }
        }
        None
    }

    fn collect_news(&mut self) {
        self.glances.clear();
        let mut news = lock(self.inbox.news.get());
        // After a fork, nothing is observed any more.
        if mem::replace(&mut self.generation, Generation::current()) != self.generation {
            self.candidates.append(&mut self.observed);
        }
        self.inbox.has_news.store(false, Relaxed);
        for (index, entry) in
            news.changed.drain(..).filter_map(|index| self.observed.remove_entry(&index))
        {
            self.candidates.insert(index, Entry { is_checked: false, ..entry });
        }
    }

    /// Has `waker` woken by the next change. False if there is still something to look at.
    fn may_sleep(&self, waker: AnyWaker) -> bool {
        let mut news = lock(self.inbox.news.get());
        let (is_quiet, replaced) = (news.changed.is_empty(), news.waker.replace(waker));
        drop(news);
        drop(replaced);
        is_quiet && self.candidates.is_empty()
    }
}

impl fmt::Debug for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = self.candidates.len() + self.observed.len();
        f.debug_struct("Select").field("ends", &ends).finish_non_exhaustive()
    }
}
