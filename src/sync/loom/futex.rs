//! The futex. Like the real one, it compares only the low half of a word.

use super::super::Alarm;
use super::atomic::AtomicU64;
use super::park::{SLEEP, Sleep};
use super::state::{Fact, Id, Mark};
use super::thread::{Local, me};
use super::{clock, schedule};
use std::cell::RefCell;
use std::rc::Rc;

/// The threads that are asleep on one word, oldest first, each with its bitset.
pub(super) struct Sleepers {
    list: RefCell<Vec<(Rc<Local>, u32)>>,
    fact: Fact,
}

impl Sleepers {
    pub(super) fn named(name: Id) -> Self {
        Self { list: RefCell::default(), fact: Fact::named(name) }
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<(Rc<Local>, u32)>) -> R) -> R {
        let mut list = self.list.borrow_mut();
        let result = change(&mut list);
        let summary: Vec<_> = list.iter().map(|(thread, bitset)| (thread.number, bitset)).collect();
        if summary.is_empty() {
            self.fact.clear()
        } else {
            self.fact.set(&summary)
        }
        result
    }

    fn has(&self, thread: &Rc<Local>) -> bool {
        self.list.borrow().iter().any(|sleeper| Rc::ptr_eq(&sleeper.0, thread))
    }
}

/// The sleep of a timed call runs out at any point. Any other runs out only for a death that the
/// call has not looked into, so that no round makes up for a lost wakeup.
pub(crate) fn wait(word: &AtomicU64, seen: u32, bitset: u32, alarm: Alarm, deaths: &AtomicU64) {
    let me = me();
    me.knowledge.mark(Mark::Sleep);
    if alarm.is_first_round {
        me.known_deaths.set(0);
    }
    if SLEEP.get() == Sleep::Stepwise {
        word.step();
    }
    let known = me.known_deaths.get();
    if alarm.is_timed || deaths.catch_up() == known {
        if word.catch_up() as u32 != seen {
            return;
        }
        word.sleepers().change(|list| list.push((Rc::clone(&me), bitset)));
        if alarm.is_timed {
            schedule::pause();
        } else {
            let (word, deaths, me) = (word.clone(), deaths.clone(), Rc::clone(&me));
            schedule::sleep_until(move || !word.sleepers().has(&me) || deaths.newest() != known);
        }
        let was_woken = !word.sleepers().has(&me);
        word.sleepers().change(|list| list.retain(|sleeper| !Rc::ptr_eq(&sleeper.0, &me)));
        if was_woken && !(alarm.is_timed && SLEEP.get() == Sleep::Stepwise) {
            return clock::pass(None);
        }
    }
    me.known_deaths.set(deaths.catch_up());
    clock::pass(Some(alarm.at));
}

pub(crate) fn wake(word: &AtomicU64, bitset: u32, count: u32) {
    if SLEEP.get() == Sleep::Stepwise {
        word.step();
    }
    word.sleepers().change(|list| {
        list.extract_if(.., |sleeper| sleeper.1 & bitset != 0).take(count as usize).for_each(drop);
    });
    schedule::wake_the_ready();
}
