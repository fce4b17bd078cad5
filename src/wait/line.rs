//! The line of an end: the loop that a waiting call runs, and the pass that moves the line on.
//!
//! A call [takes a ticket](Waiter::ask) with one fetch-add, and joins the line. Whoever changes what
//! the line waits for makes a [pass](Pass::run) over its front. The pass wakes a waiter that can go
//! on, or, while newcomers are kept out, [serves](Pass::serve) it: it moves the sleeping call's items,
//! so the line does not wait for that thread to be scheduled. A future is never served, so that
//! dropping it loses nothing.
//!
//! Invariant: after a pass, the front of each list is awake, or is behind an earlier waiter, or the
//! word that it waits for is flagged. So nobody sleeps who could go on.

use super::core::Core;
use super::gate::{Class, Gate, Waiters};
use super::list::{Node, Owner, Status, Turn, Want};
use super::waker::{AnyWaker, Wakeups};
use crate::Refusal;
use crate::peers::Seat;
use crate::ring::{Claim, Demand, Flags, Hold, Holder, Obstacle, Ring, Run, Side, State};
use crate::sync::{self, Call, Cell, Generation, MutexGuard, Scope, checkpoint};
use std::borrow::Borrow;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, ready};

/// A thread or a task, with all that it remembers from one attempt to the next.
pub(super) trait Sleeper: Hash {
    /// Looks for dead peers if that is due. Returns whether a shortage is now final.
    fn is_abandoned(&mut self, core: &Core, side: Side) -> bool;

    #[inline(always)]
    fn lock(&mut self, ring: &Ring, demand: Demand, claim: Claim) -> Result<Hold, Obstacle> {
        ring.attempt(demand, claim)
    }

    /// An error if the call gives up at `obstacle`.
    fn check_patience(&self, _obstacle: Obstacle) -> Result<(), Refusal> {
        Ok(())
    }

    fn waker(&self) -> AnyWaker;

    /// Lets time pass. An error ends the call.
    fn sleep(
        &mut self,
        core: &Core,
        node: &Node,
        obstacle: Obstacle,
        answer: Answer,
    ) -> Poll<Result<(), Refusal>>;
}

/// What a waiter is told when it asks to be woken.
#[derive(Clone, Copy, Hash)]
pub(super) enum Answer {
    /// It can go on already.
    Woken,
    /// It will be woken. The line `is_stuck` if it waits for more than calls in progress.
    Asleep { is_stuck: bool },
    /// Nobody will wake it.
    Alone,
}

/// One call's place in a line. Dropping it leaves the line.
pub(super) struct Waiter<C: Borrow<Core>> {
    core: C,
    node: Node,
    /// Set from its ticket until it is done. A forked child has new lines, in which it has no place.
    joined: Cell<Option<Generation>>,
    _pinned: PhantomPinned,
}

// SAFETY: other threads reach the node only under the line's lock, and the rest is the owner's.
unsafe impl<C: Borrow<Core> + Send> Send for Waiter<C> {}

impl<C: Borrow<Core>> Waiter<C> {
    pub(super) fn new(core: C, node: Node) -> Self {
        Self { core, node, joined: Cell::new(None), _pinned: PhantomPinned }
    }

    /// Waits until the call succeeds or is refused. It is `Pending` only if the sleeper is a task.
    #[inline(always)]
    pub(super) fn wait(
        self: Pin<&Self>,
        sleeper: &mut impl Sleeper,
    ) -> Poll<Result<Turn, Refusal>> {
        let scope = Scope::enter();
        let result = ready!(self.run(sleeper));
        checkpoint(&(&*sleeper, self.has_joined(), result));
        // A call that gives up may have been served meanwhile, and then that counts.
        let result = self.leave().map_or(result, |served| Ok(Turn::Served(served)));
        scope.leave(&(&*sleeper, result));
        Poll::Ready(result)
    }

    /// The loop: attempt, ask to be woken, sleep.
    #[inline(always)]
    fn run(self: Pin<&Self>, sleeper: &mut impl Sleeper) -> Poll<Result<Turn, Refusal>> {
        loop {
            checkpoint(&(&*sleeper, self.has_joined()));
            let obstacle = match self.attempt(sleeper) {
                Ok(turn) => return Poll::Ready(Ok(turn)),
                Err(Obstacle::Refused(refusal)) => return Poll::Ready(Err(refusal)),
                Err(obstacle) => obstacle,
            };
            sleeper.check_patience(obstacle)?;
            // Only a sleep on a futex uses the state in which the obstacle was found.
            let seen = self.core.borrow().seat().map(|_| obstacle);
            checkpoint(&(&*sleeper, seen, matches!(obstacle, Obstacle::Short(_))));
            let answer = self.ask(sleeper.waker(), obstacle)?;
            checkpoint(&(&*sleeper, seen, answer));
            ready!(sleeper.sleep(self.core.borrow(), &self.node, obstacle, answer))?;
        }
    }

    /// Goes ahead if the ring and the rule for passing allow it.
    #[inline(always)]
    fn attempt(&self, sleeper: &mut impl Sleeper) -> Result<Turn, Obstacle> {
        let (core, line, node) = (self.core.borrow(), self.line(), &self.node);
        let is_abandoned = sleeper.is_abandoned(core, line.side);
        let holder = core.holder().map_err(Obstacle::Refused)?;
        let waiters = self.has_joined().then(|| self.lock_without_waker(line));
        if let (Some(_), Status::Done(outcome)) = (&waiters, node.status.get()) {
            self.joined.set(None);
            return outcome.map(Turn::Served).map_err(Obstacle::Refused);
        }
        let deserted = |obstacle| match obstacle {
            Obstacle::Short(_) if is_abandoned => Obstacle::Refused(Refusal::Deserted),
            _ => obstacle,
        };
        let (demand, flags) = match node.want {
            Want::Slots(demand, flags) => {
                (if is_abandoned { demand.when_deserted() } else { demand }, flags)
            }
            Want::Handled(position) => {
                line.ring.check_handled(position).map_err(deserted)?;
                return Ok(Turn::Served(Run::default()));
            }
            Want::Readiness(_) => unreachable!("a select only asks"),
        };
        if !waiters.as_ref().map_or_else(|| line.gate.is_open(), |waiters| waiters.admits(node)) {
            return Err(line.ring.look_if_free(demand).err().map_or(Obstacle::Behind, deserted));
        }
        // No waker may run while this call has the end, so the flag leaves the next pass to its release.
        let has_company = waiters.as_ref().is_some_and(|waiters| waiters.has_others_than(node));
        let queued = Flags::QUEUED.when(has_company && matches!(line.watcher, Watcher::Releases));
        let hold = sleeper
            .lock(line.ring, demand, Claim::new(holder, flags | queued))
            .map_err(deserted)?;
        if let Some(mut waiters) = waiters {
            let used = if flags.is_empty() { hold.run.len } else { 0 };
            // SAFETY: the node has joined this line.
            unsafe { waiters.remove(line.gate.class_of(node), node, used) };
            self.joined.set(None);
            line.gate.set(&mut waiters, line.ring);
            line.ring.announce(&mut waiters.announcement, None);
        }
        if has_company {
            core.hand_over(line);
        }
        Ok(Turn::Holding(hold))
    }

    /// Locks the line. A task that is polled without a wakeup still has a waker there, which must be
    /// dropped before the end is locked.
    fn lock_without_waker<'a>(&self, line: Line<'a>) -> MutexGuard<'a, Waiters> {
        let waiters = line.gate.lock();
        match self.node.waker.take() {
            Some(AnyWaker::Task(waker)) => drop((waiters, waker)),
            _ => return waiters,
        }
        line.gate.lock()
    }

    /// Takes a ticket and joins the line, unless it has already, and asks for `waker` to be woken.
    pub(super) fn ask(
        self: Pin<&Self>,
        waker: AnyWaker,
        obstacle: Obstacle,
    ) -> Result<Answer, Refusal> {
        let (line, node, is_new) = (self.line(), &self.node, !self.has_joined());
        let _scope = Scope::enter();
        let class = line.gate.class_of(node);
        if is_new {
            node.status.set(Status::Out { share: 0 });
            node.rank.set(match node.want {
                // The ticket. This one update fixes the call's place, before it can block on anything.
                Want::Slots(..) => line.gate.tickets.fetch_add(1, Relaxed) + 1,
                Want::Handled(position) => position.get(),
                Want::Readiness(demand) => demand.least as u64,
            });
            self.joined.set(Some(Generation::current()));
        }
        let mut waiters = line.gate.lock();
        if is_new && let Want::Slots(..) = node.want {
            waiters.arrive(node.rank.get());
        }
        match node.status.get() {
            Status::Done(_) => return Ok(Answer::Woken),
            // SAFETY: the node is pinned and in no list, and `drop` takes it out again.
            Status::Out { .. } => unsafe {
                waiters.remove(class, node, 0);
                match class == Class::Tasks && !is_new {
                    true => waiters.list(class).push_front(node),
                    false => waiters.list(class).insert(node),
                }
            },
            _ => {}
        }
        node.status.set(Status::Asleep);
        node.is_signalled.store(false, Relaxed);
        // On a segment, a wave locks its end instead.
        if let (Obstacle::Short(_), Watcher::Releases) = (obstacle, line.watcher) {
            waiters.protect_wave(node);
        }
        let (old_waker, effects) = (node.waker.take(), &mut Effects::default());
        checkpoint(&*waiters);
        Pass { line, waiters: &mut waiters, caller: Caller::Own, effects }.run();
        let mut waker = Some(waker);
        let answer = match node.status.get() {
            Status::Asleep => {
                node.waker.set(waker.take());
                Answer::Asleep { is_stuck: !waiters.admits(node) && line.is_stuck(&waiters) }
            }
            Status::Alone | Status::Out { share: 0 } => Answer::Alone,
            _ => Answer::Woken,
        };
        drop(waiters);
        checkpoint(&(answer, &effects));
        self.core.borrow().follow_up(line, Caller::Own, effects)?;
        drop((old_waker, waker));
        Ok(answer)
    }

    /// Leaves the line, and passes on a wakeup that it has not used. Returns its slots if it was served.
    #[inline(always)]
    pub(super) fn leave(&self) -> Option<Run> {
        let has_joined = self.has_joined();
        self.joined.set(None);
        if has_joined && !sync::has_failed() { self.unlink() } else { None }
    }

    #[cold]
    fn unlink(&self) -> Option<Run> {
        let _call = Call::begin("leave");
        let (line, effects, _scope) = (self.line(), &mut Effects::default(), Scope::enter());
        let mut waiters = line.gate.lock();
        let status = self.node.status.get();
        // SAFETY: the node has joined this line.
        unsafe { waiters.remove(line.gate.class_of(&self.node), &self.node, 0) };
        Pass { line, waiters: &mut waiters, caller: Caller::Own, effects }.run();
        drop(waiters);
        checkpoint(&(status, &effects));
        _ = self.core.borrow().follow_up(line, Caller::Own, effects);
        if let Status::Done(outcome) = status { outcome.ok() } else { None }
    }

    pub(super) fn has_joined(&self) -> bool {
        self.joined.get().is_some_and(|generation| !self.core.borrow().has_forked_since(generation))
    }

    fn line(&self) -> Line<'_> {
        self.core.borrow().line(self.node.want.side(), self.node.owner.is_thread())
    }
}

impl<C: Borrow<Core>> Drop for Waiter<C> {
    fn drop(&mut self) {
        self.leave();
    }
}

/// The line of one end.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub(crate) ring: &'a Ring,
    pub(crate) side: Side,
    pub(crate) gate: &'a Gate,
    pub(crate) watcher: Watcher<'a>,
}

/// Who learns that what a line waits for has happened. Another process cannot reach the line.
#[derive(Clone, Copy)]
pub(crate) enum Watcher<'a> {
    /// The thread whose release finds the line's flag.
    Releases,
    /// The thread at the front, which sleeps on a segment's futex.
    Front,
    /// The notifier that sleeps there for the tasks of this seat.
    Notifier(&'a Seat),
}

/// Who makes a pass.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Caller {
    /// A caller of the line's own end, which may serve it.
    Own,
    /// One that only wakes. If it served too, each line could hand it work from the other for ever.
    Other,
    /// A notifier that has found nobody left at the other end.
    Abandoned,
}

/// What a pass leaves to be done once the line is unlocked.
#[derive(Default, Hash)]
pub(crate) struct Effects {
    pub(crate) wakeups: Wakeups,
    /// Whether the opposite line needs a pass.
    pub(crate) has_news: bool,
    /// For a notifier: the opposite end's state, if the line waits for that to change.
    pub(crate) watched: Option<State>,
    /// For a notifier: whether the line waits for its own end to be released.
    pub(crate) is_held: bool,
}

impl Line<'_> {
    /// Locks the line and makes a pass. If that fills `effects` with wakeups, another must follow.
    pub(crate) fn advance(self, caller: Caller, effects: &mut Effects) {
        let scope = Scope::enter();
        Pass { line: self, waiters: &mut self.gate.lock(), caller, effects }.run();
        scope.leave(effects);
    }

    /// `Ok` if a `try_` call for `demand` would succeed, or be refused for good.
    pub(super) fn readiness(self, demand: Demand, is_admitted: bool) -> Result<(), Obstacle> {
        let own = match self.ring.look(demand) {
            Ok(offer) => offer.own,
            Err(Obstacle::Refused(_)) => return Ok(()),
            Err(obstacle) => return Err(obstacle),
        };
        match self.watcher {
            _ if own.has(Flags::CLAIMED) => Err(Obstacle::Held(own)),
            Watcher::Notifier(seat) if !seat.gate(self.side).is_open() => Err(Obstacle::Held(own)),
            _ => is_admitted.then_some(()).ok_or(Obstacle::Behind),
        }
    }

    /// Whether the line waits for more than calls in progress: for a wave's slots, or between threads
    /// for a call that cannot be served. That one is a future, or wants a guard, and its thread may be
    /// running a waker.
    fn is_stuck(self, waiters: &Waiters) -> bool {
        waiters.first().is_some_and(|first| {
            first.mover.is_none() && matches!(self.watcher, Watcher::Releases)
                || first.wave().is_some_and(|wave| self.ring.is_short(wave))
        })
    }

    /// The state of the line's own end, if somebody holds that.
    fn held(self) -> Option<State> {
        Some(self.ring.word(self.side).load()).filter(|own| own.holder().is_some())
    }
}

/// One pass over a locked line.
struct Pass<'a> {
    line: Line<'a>,
    waiters: &'a mut Waiters,
    caller: Caller,
    effects: &'a mut Effects,
}

impl Pass<'_> {
    /// Serves or wakes the front of each list, until all the fronts must wait.
    fn run(mut self) {
        let scope = Scope::enter();
        self.waiters.mark_overdue(self.line.ring);
        loop {
            checkpoint(&(&*self.waiters, &*self.effects));
            self.line.gate.set(self.waiters, self.line.ring);
            if !self.step(Class::Calls) && !self.step(Class::Tasks) {
                break;
            }
        }
        // These do not change who may go on.
        while self.step(Class::Selects) || self.step(Class::Positions) {}
        self.announce_wave();
        scope.leave(&(&*self.waiters, &*self.effects));
    }

    /// Restores the invariant for the front of one list. Returns whether that needs another look.
    #[inline(always)]
    fn step(&mut self, class: Class) -> bool {
        let front = self.waiters.front(class).filter(|_| !self.effects.wakeups.is_full());
        front.is_some_and(|front| self.attend(class, front))
    }

    fn attend(&mut self, class: Class, front: &Node) -> bool {
        let is_asleep = matches!(front.status.get(), Status::Asleep);
        // One that is awake looks for itself. But a close must get past it, in case it is never polled.
        if !is_asleep && self.caller == Caller::Own && !self.may_serve(front) {
            return false;
        }
        let keeps_place = class == Class::Calls || front.owner.is_thread();
        let alone = if keeps_place { Status::Alone } else { Status::Out { share: 0 } };
        let status = match self.examine(class, front) {
            Ok(status) => status,
            Err(Obstacle::Refused(refusal)) => Status::Done(Err(refusal)),
            Err(Obstacle::Short(_)) if self.caller == Caller::Abandoned => alone,
            Err(Obstacle::Short(_)) if front.owner == Owner::TryingThread => {
                Status::Done(Err(Refusal::TimedOut))
            }
            Err(Obstacle::Short(_)) if self.waiters.protect_wave(front) => return true,
            Err(Obstacle::Short(_)) if self.is_deadlocked(front) => {
                Status::Done(Err(Refusal::Deadlock))
            }
            Err(obstacle) => match self.missing_flag(obstacle).filter(|_| is_asleep) {
                None => return false,
                // The obstacle may have gone before the flag was set, so it needs another look.
                Some((side, flag)) if self.line.ring.word(side).flag(flag) => return true,
                Some(_) => alone,
            },
        };
        if !status.is_linked() {
            // SAFETY: it is the front of this list.
            unsafe { self.waiters.list(class).remove(front) };
        }
        front.status.set(status);
        front.is_signalled.store(true, Relaxed);
        self.effects.wakeups.extend(front.waker.take());
        !status.is_linked()
    }

    /// What becomes of a list's `front`, if it need not wait.
    #[inline(always)]
    fn examine(&mut self, class: Class, front: &Node) -> Result<Status, Obstacle> {
        let (line, is_admitted) = (self.line, self.waiters.admits(front));
        match line.watcher {
            Watcher::Releases => {}
            Watcher::Front => return is_admitted.then_some(Status::Alone).ok_or(Obstacle::Behind),
            Watcher::Notifier(seat) => _ = seat.recovery.seat().map_err(Obstacle::Refused)?,
        }
        let status = match front.want {
            Want::Handled(position) => {
                line.ring.check_handled(position).map(|()| Status::Done(Ok(Run::default())))
            }
            Want::Readiness(demand) => {
                line.readiness(demand, is_admitted).map(|()| Status::Out { share: 0 })
            }
            Want::Slots(demand, _) if !is_admitted => {
                let refusal = line.ring.look(demand).err().and_then(Obstacle::refusal);
                Err(refusal.map_or(Obstacle::Behind, Obstacle::Refused))
            }
            Want::Slots(demand, flags) if class == Class::Tasks => self.spend_wakeup(demand, flags),
            Want::Slots(demand, _) if self.may_serve(front) => self.serve(front, demand),
            Want::Slots(demand, _) => line.ring.look_if_free(demand).map(|_| Status::Woken),
        };
        status.map_err(|obstacle| match (obstacle, front.wave()) {
            // What a wave is short of is known only once the holder of its end is done.
            (Obstacle::Short(_), Some(_)) => line.held().map_or(obstacle, Obstacle::Held),
            _ => obstacle,
        })
    }

    fn may_serve(&self, node: &Node) -> bool {
        self.caller == Caller::Own && node.mover.is_some() && self.waiters.first().is_some()
    }

    /// Serves a ticket: carries out the call for its sleeping owner.
    fn serve(&mut self, node: &Node, demand: Demand) -> Result<Status, Obstacle> {
        let hold = self.line.ring.attempt(demand, Claim::new(Holder::THREAD, Flags::NONE))?;
        // SAFETY: the node is in a line that the caller has locked, so its owner is still waiting, and
        // nobody else is using the mover.
        let mover = unsafe { node.mover.expect("the caller has checked").as_mut() };
        node.moved.fill(|| mover(hold.run));
        let released = self.line.ring.release(hold.side, hold.state, hold.run.len);
        self.effects.has_news |= released.has_watchers;
        Ok(Status::Done(released.is_accepted.then_some(hold.run).ok_or(Refusal::Closed)))
    }

    /// Wakes a task for slots that none has been woken for yet. Nothing is kept for it: any caller may
    /// take them. A guard will keep the end from others, so it is woken for them all.
    fn spend_wakeup(&mut self, demand: Demand, flags: Flags) -> Result<Status, Obstacle> {
        let ring = self.line.ring;
        let cursor = || ring.word(demand.side).load().cursor();
        let own = cursor();
        let spent =
            Some(self.waiters.spent.since(own)).filter(|&spent| spent <= ring.capacity() as u64);
        let spent = spent.unwrap_or(0) as usize;
        let least = demand.least.max(spent + 1);
        let most = if flags.is_empty() { spent + demand.least } else { ring.capacity() + 1 };
        let offer = match ring.look_if_free(Demand { least, most, ..demand }) {
            // `spent` counts from `own`, so it proves no shortage once a call has taken some of those slots.
            Err(Obstacle::Short(_)) if spent > 0 && cursor().since(own) > 0 => {
                return self.spend_wakeup(demand, flags);
            }
            offer => offer?,
        };
        let share = offer.available.min(most).saturating_sub(spent).max(1);
        self.waiters.spent.0 = own.0 + (spent + share) as u64;
        Ok(Status::Out { share })
    }

    /// The flag that must be set for the line to learn when `obstacle` is gone, unless it is set.
    fn missing_flag(&mut self, obstacle: Obstacle) -> Option<(Side, Flags)> {
        match (obstacle, self.line.watcher) {
            (Obstacle::Short(theirs), _) if !theirs.has(Flags::WATCHED) => {
                return Some((self.line.side.opposite(), Flags::WATCHED));
            }
            (Obstacle::Held(own), Watcher::Releases) if !own.has(Flags::QUEUED) => {
                return Some((self.line.side, Flags::QUEUED));
            }
            (Obstacle::Short(theirs), Watcher::Notifier(_)) => {
                _ = self.effects.watched.get_or_insert(theirs)
            }
            (Obstacle::Held(_), Watcher::Notifier(_)) => self.effects.is_held = true,
            _ => {}
        }
        None
    }

    /// The demand of the line's first waiter, if that is a wave at `side` that would wait for ever. A
    /// thread on a segment sees to its own: see `crate::peers`.
    fn patient_wave(&self, side: Side) -> Option<Demand> {
        let is_ours = self.line.side == side && !matches!(self.line.watcher, Watcher::Front);
        self.waiters.first().filter(|first| is_ours && first.owner != Owner::TimedThread)?.wave()
    }

    /// Tells the consumers what a wave of producers waits for: see `crate::ring::deadlock`.
    fn announce_wave(&mut self) {
        let Line { ring, watcher, .. } = self.line;
        let wave = self
            .patient_wave(Side::Producer)
            .filter(|&wave| self.line.held().is_none() && ring.is_short(wave));
        let new = wave.and_then(|wave| match watcher {
            Watcher::Notifier(seat) => {
                Some(ring.announcement(wave.least, seat.recovery.seat().ok()?))
            }
            _ => Some(ring.announcement(wave.least, Holder::THREAD)),
        });
        self.effects.has_news |= new.is_some() && new != self.waiters.announcement;
        ring.announce(&mut self.waiters.announcement, new);
    }

    /// Whether `front` is a wave of consumers that waits for a wave of producers, which waits for it.
    fn is_deadlocked(&self, front: &Node) -> bool {
        let stuck_producer = || match self.line.watcher {
            Watcher::Notifier(seat) => seat.recovery.stuck_producer(),
            _ => self.line.ring.stuck_producer(),
        };
        let is_stuck = |wave| stuck_producer().is_some() && self.line.ring.is_short(wave);
        self.waiters.first().is_some_and(|first| std::ptr::eq(first, front))
            && self.patient_wave(Side::Consumer).is_some_and(is_stuck)
    }
}
