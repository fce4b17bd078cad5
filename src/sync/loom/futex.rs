//! The futex. Like the real one, it compares only the low half of a word.

use super::super::{Alarm, clock};
use super::mode::{SLEEP, Sleep, is_over};
use super::wait;
use super::word::{AtomicU64, Kind};
use std::cell::Cell;

loom::thread_local! {
    /// The value of `deaths` at this thread's last round.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro takes no const")]
    static KNOWN_DEATHS: Cell<u64> = Cell::new(0);
}

/// The sleep of a timed call runs out at any point. Any other runs out only for a death that the
/// call has not looked into, so that no round makes up for a lost wakeup.
pub(crate) fn wait(word: &AtomicU64, seen: u32, bitset: u32, alarm: Alarm, deaths: &AtomicU64) {
    if alarm.is_first_round {
        KNOWN_DEATHS.with(|known| known.set(0));
    }
    let has_news = |deaths| KNOWN_DEATHS.with(|known| known.replace(deaths)) != deaths;
    if !alarm.is_timed && has_news(deaths.step()) {
        return clock::pass(Some(alarm.at));
    }
    let newest = word.books(|books| books.newest);
    let is_prompt = SLEEP.get() == Sleep::Prompt && newest as u32 == seen;
    if !is_prompt && word.step() as u32 != seen {
        return;
    }
    wait::enlist(word, Kind::Futex(bitset));
    if alarm.is_timed {
        word.step();
    } else if !has_news(deaths.books(|books| books.newest)) {
        wait::enlist(deaths, Kind::Polling);
        wait::block();
        wait::forget_me(deaths);
    }
    let ran_out = wait::forget_me(word) || alarm.is_timed && SLEEP.get() == Sleep::Stepwise;
    clock::pass(ran_out.then_some(alarm.at));
}

pub(crate) fn wake(word: &AtomicU64, bitset: u32, count: u32) {
    if SLEEP.get() == Sleep::Stepwise && !is_over() {
        word.step();
    }
    let matches = |kind| matches!(kind, Kind::Futex(theirs) if theirs & bitset != 0);
    wait::wake(word, count as usize, matches);
}
