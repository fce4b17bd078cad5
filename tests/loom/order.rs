//! First come, first served: once a call has its ticket, no later call at that end is served before it.
//!
//! Three calls go to sleep one after another, and the middle one may give up at any later point. Then
//! the model's own thread makes way for them, and at once makes a call of its own.

use crate::harness::{self, Depth::ByValue, MOMENT, asleep, check};
use std::rc::Rc;
use wavequeue::wave::{Width, Workgroup};
use wavequeue::{Consumer, Mask, Pool, Producer, TicketLock};

/// A call, which returns its place in the order of service unless it gave up.
type Call<S> = fn(&S) -> Option<u64>;

/// The calls are the first, the timed one, the third and the newcomer. `make_way` runs the line it is
/// given while nobody can be served, and then lets all four through.
fn check_order<S: 'static>(
    make: fn() -> S,
    calls: [Call<S>; 4],
    make_way: fn(&S, &mut dyn FnMut()),
) {
    // Time only makes a call overdue, which must not be what keeps the order.
    wavequeue::model::set_tick(std::time::Duration::ZERO);
    check("", ByValue, ["abn", "atbn"].map(String::from), move || {
        let (subject, mut sleepers) = (Rc::new(make()), Vec::new());
        make_way(&subject, &mut || {
            for call in calls.into_iter().take(3) {
                let subject = Rc::clone(&subject);
                sleepers.push(asleep(move || call(&subject)));
            }
        });
        let newcomer = harness::call(|| calls[3](&subject));
        let places = sleepers.into_iter().map(|sleeper| sleeper.join()).chain([newcomer]);
        let mut served: Vec<_> =
            places.zip("atbn".chars()).filter_map(|(place, name)| Some((place?, name))).collect();
        served.sort_unstable();
        served.into_iter().map(|(_, name)| name).collect::<String>()
    });
}

type Ends = (Producer<u64>, Consumer<u64>);

const POP: Call<Ends> = |(_, rx)| Some(rx.pop().unwrap());
const POP_TIMED: Call<Ends> = |(_, rx)| rx.pop_timeout(MOMENT).ok();

fn supply((tx, _): &Ends, line: &mut dyn FnMut()) {
    line();
    tx.push_slice(&[1, 2, 3, 4, 5]).unwrap();
}

#[test]
fn pops() {
    check_order(|| wavequeue::ticketed(5), [POP, POP_TIMED, POP, POP], supply);
}

#[test]
#[should_panic(expected = "left: {")]
fn bounded_keeps_no_order() {
    check_order(|| wavequeue::bounded(5), [POP, POP_TIMED, POP, POP], supply);
}

/// Nobody else can serve a batch or a lane, so these must be woken for their turns.
#[test]
fn batches_and_lanes() {
    let read: Call<Ends> = |(_, rx)| rx.read(1).unwrap().iter().next().copied();
    let lane: Call<Ends> = |(_, rx)| {
        let mut lane = Workgroup::new(1, Width::WAVE32).unwrap().next().unwrap();
        Some(rx.pop_lane(&mut lane, Mask::first(1)).unwrap())
    };
    check_order(|| wavequeue::ticketed(5), [read, POP_TIMED, lane, POP], supply);
}

#[test]
fn pushes_of_waves_and_slices() {
    let calls: [Call<Ends>; 4] = [
        |(tx, _)| Some(tx.push_wave(Mask::first(2), &[0; 2]).unwrap().get()),
        |(tx, _)| Some(tx.push_timeout(0, MOMENT).ok()?.get()),
        |(tx, _)| Some(tx.push_slice(&[0; 2]).unwrap().get()),
        |(tx, _)| Some(tx.push(0).unwrap().get()),
    ];
    check_order(
        || wavequeue::ticketed(6),
        calls,
        |(tx, rx), line| {
            tx.push_slice(&[0; 6]).unwrap();
            line();
            assert_eq!(rx.pop_slice(&mut [0; 6]), Ok(6));
        },
    );
}

/// Counts a turn.
fn next(turns: &mut u64) -> u64 {
    *turns += 1;
    wavequeue::model::observe(turns);
    *turns
}

#[test]
fn pool() {
    const LANE: Mask = Mask::from_bits(1);
    let take: Call<Pool<u64>> = |pool| Some(next(&mut pool.take(LANE).unwrap()[0]));
    let timed: Call<Pool<u64>> = |pool| Some(next(&mut pool.take_timeout(LANE, MOMENT).ok()?[0]));
    let make = || {
        let mut pool = Pool::new(1, Width::new(1).unwrap()).unwrap();
        pool.fill(vec![0]).unwrap();
        pool
    };
    check_order(make, [take, timed, take, take], |pool, line| {
        let _lease = pool.take(LANE).unwrap();
        line();
    });
}

#[test]
fn lock() {
    let lock: Call<TicketLock<u64>> = |lock| Some(next(&mut lock.lock()));
    let timed: Call<TicketLock<u64>> = |lock| Some(next(&mut *lock.lock_timeout(MOMENT)?));
    check_order(TicketLock::default, [lock, timed, lock, lock], |lock, line| {
        let _guard = lock.lock();
        line();
    });
}
