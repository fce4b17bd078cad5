//! The queue, through its public API: `bounded` and `ticketed`, capacities 1 and 2, always across the wrap.

use crate::harness::Depth::{self, ByValue, Unbounded};
use crate::harness::{MOMENT, Plain, Thread, asleep, call, check, spawn, spawn_on};
use crate::task::Task;
use std::fmt::Debug;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;
use wavequeue::model::Sleep::{self, Prompt, Spurious, Stepwise};
use wavequeue::model::{AtomicU64, set_sleep, set_tick};
use wavequeue::{Consumer, Mask, Position, Producer, Refusal};

type Ends = (Producer<u8>, Consumer<u8>);

#[derive(Clone, Copy)]
struct Kind {
    make: fn(usize) -> Ends,
    capacity: usize,
}

impl Kind {
    /// A queue whose next slot is its last.
    fn ends(self) -> Ends {
        let (tx, rx) = (self.make)(self.capacity);
        for _ in 1..self.capacity {
            tx.push(0).unwrap();
            rx.pop().unwrap();
        }
        (tx, rx)
    }

    fn empty(self) -> Rc<Ends> {
        Rc::new(self.ends())
    }

    /// A queue full of nines.
    fn full(self) -> Rc<Ends> {
        let queue = self.empty();
        queue.0.push_slice(&vec![9; self.capacity]).unwrap();
        queue
    }

    fn check<O: Ord + Debug + Send + 'static>(
        self,
        depth: Depth,
        expected: impl IntoIterator<Item = O>,
        model: fn(Self) -> O,
    ) {
        check("", depth, expected, move || model(self));
    }

    /// Checks a model under each of `sleeps`.
    fn check_with<O: Ord + Debug + Clone + Send + 'static>(
        self,
        depth: Depth,
        sleeps: &[Sleep],
        expected: impl IntoIterator<Item = O> + Clone,
        model: fn(Self) -> O,
    ) {
        for &sleep in sleeps {
            set_sleep(sleep);
            check(&format!("{sleep:?}"), depth, expected.clone(), move || model(self));
        }
    }
}

/// Makes a test of each model for each kind, so that they run side by side.
macro_rules! models {
    ($($model:ident)*) => {$(
        mod $model {
            models!(@one $model bounded_1 bounded 1);
            models!(@one $model bounded_2 bounded 2);
            models!(@one $model ticketed_1 ticketed 1);
            models!(@one $model ticketed_2 ticketed 2);
        }
    )*};
    (@one $model:ident $test:ident $make:ident $capacity:literal) => {
        #[test]
        fn $test() {
            // Time only makes a call overdue, which means nothing on `ticketed`.
            if stringify!($make) == "ticketed" {
                super::set_tick(super::Duration::ZERO);
            }
            super::$model(super::Kind { make: wavequeue::$make, capacity: $capacity });
        }
    };
}

models! {
    sleep_on_empty sleep_on_full two_items contend_for_an_end an_overdue_call_gives_up two_producers_dropped
    two_producers two_consumers two_and_two wave_against_single
    wave_pop_against_singles close_races_push_and_pop close_wakes_a_producer timeout_races_a_push
    timeout_races_a_pop timeout_beside_a_sleeper last_producer_dropped last_consumer_dropped
    read_in_place_and_quiet full_is_never_false empty_is_never_false try_behind_a_sleeper
    try_behind_a_batch timeout_races_being_served close_with_a_line
    a_woken_call_is_passed four_free_threads
}

fn refusal<T>(result: Result<T, Refusal>) -> Result<T, String> {
    result.map_err(|refusal| format!("{refusal:?}"))
}

fn refused<T>(name: &str) -> Result<T, String> {
    Err(name.into())
}

fn push(queue: &Ends, item: u8) -> Result<(), String> {
    call(|| refusal(queue.0.push(item).map(drop).map_err(Refusal::from)))
}

fn pops<const N: usize>(queue: &Ends) -> [u8; N] {
    [(); N].map(|()| call(|| queue.1.pop().unwrap()))
}

fn rest(queue: &Ends) -> Vec<u8> {
    queue.1.try_iter().filter(|&item| item != 9).collect()
}

fn sleep_on_empty(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise, Spurious], [[1]], |kind| {
        let queue = kind.empty();
        let consumer = spawn_on(&queue, |queue| pops(&queue));
        push(&queue, 1).unwrap();
        consumer.join()
    });
}

fn sleep_on_full(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise, Spurious], [vec![1]], |kind| {
        let queue = kind.full();
        let producer = spawn_on(&queue, |queue| push(&queue, 1).unwrap());
        assert_eq!(pops(&queue), [9]);
        producer.join();
        rest(&queue)
    });
}

/// At capacity 1 each end sleeps in turn, and the slot is used again.
fn two_items(kind: Kind) {
    kind.check_with(ByValue, &[Prompt], [[1, 2]], |kind| {
        let queue = kind.empty();
        let producer = spawn_on(&queue, |queue| [1, 2].map(|item| push(&queue, item).unwrap()));
        let items = pops(&queue);
        producer.join();
        items
    });
}

/// The holder takes the end twice more, so a sleeper can lose the race and become overdue.
fn contend_for_an_end(kind: Kind) {
    kind.check_with(ByValue, &[Stepwise, Spurious], [[9]], |kind| {
        let queue = kind.full();
        let peek = || queue.1.read(1).map(|mut batch| batch.truncate(0));
        queue.0.close();
        let other = spawn_on(&queue, |queue| pops(&queue));
        let _ = (peek(), peek());
        other.join()
    });
}

/// The same while no time passes, so that the sleeper is never overdue.
fn a_woken_call_is_passed(kind: Kind) {
    set_tick(Duration::ZERO);
    contend_for_an_end(kind);
}

/// A timed caller may become overdue and then give up, which must leave the end open.
fn an_overdue_call_gives_up(kind: Kind) {
    kind.check_with(
        ByValue,
        &[Prompt],
        [(Ok(7), vec![]), (refused("TimedOut"), vec![7])],
        |kind| {
            let queue = kind.empty();
            push(&queue, 7).unwrap();
            queue.0.close();
            let peek = || queue.1.read(1).map(|mut batch| batch.truncate(0));
            let timed = spawn_on(&queue, |queue| refusal(queue.1.pop_timeout(MOMENT)));
            let _ = (peek(), peek());
            (timed.join(), rest(&queue))
        },
    );
}

fn two_producers(kind: Kind) {
    kind.check(ByValue, [[1, 2], [2, 1]], |kind| {
        let queue = kind.empty();
        let producers =
            [1, 2].map(|item| spawn_on(&queue, move |queue| push(&queue, item).unwrap()));
        let [first] = pops(&queue);
        let _ = producers.map(|producer| producer.join());
        [first, queue.1.try_pop().unwrap()]
    });
}

fn two_consumers(kind: Kind) {
    kind.check(ByValue, [[1, 2], [2, 1]], |kind| {
        let queue = kind.empty();
        push(&queue, 1).unwrap();
        let consumers = [(); 2].map(|()| spawn_on(&queue, |queue| queue.1.pop().unwrap()));
        push(&queue, 2).unwrap();
        consumers.map(|consumer| consumer.join())
    });
}

/// Two producers race for two consumers that are asleep.
fn two_and_two(kind: Kind) {
    kind.check(ByValue, [[1, 2], [2, 1]], |kind| {
        let queue = kind.empty();
        let consumers = [queue.clone(), queue.clone()].map(|queue| asleep(move || pops(&queue)));
        let producer = spawn_on(&queue, |queue| push(&queue, 2).unwrap());
        push(&queue, 1).unwrap();
        producer.join();
        consumers.map(|consumer| consumer.join()).map(|[item]| item)
    });
}

/// Two producers and two consumers, none of which is put to sleep first.
fn four_free_threads(kind: Kind) {
    kind.check(ByValue, [[1, 2], [2, 1]], |kind| {
        let queue = kind.empty();
        let consumers = [(); 2].map(|()| spawn_on(&queue, |queue| pops(&queue)));
        spawn_on(&queue, |queue| push(&queue, 2).unwrap());
        push(&queue, 1).unwrap();
        consumers.map(|consumer| consumer.join()).map(|[item]| item)
    });
}

/// A wave as wide as the queue races one item, while a consumer makes room once.
fn wave_against_single(kind: Kind) {
    let wave = &[1, 2][..kind.capacity];
    kind.check(ByValue, [[wave, &[3]].concat(), [&[3], wave].concat()], |kind| {
        let queue = kind.empty();
        let mask = Mask::from_bits([0b001, 0b101][kind.capacity - 1]);
        let wave = spawn_on(&queue, move |queue| queue.0.push_wave(mask, &[1, 0, 2]).unwrap());
        let single = spawn_on(&queue, |queue| push(&queue, 3).unwrap());
        let first = pops::<1>(&queue).into();
        wave.join();
        single.join();
        [first, rest(&queue)].concat()
    });
}

fn wave_pop_against_singles(kind: Kind) {
    kind.check_with(ByValue, &[Stepwise], [[[1, 0, 0], [1, 0, 2]][kind.capacity - 1]], |kind| {
        let queue = kind.empty();
        let producer = spawn_on(&queue, |queue| [1, 2].map(|item| push(&queue, item).unwrap()));
        let (mask, mut lanes) = (Mask::from_bits([0b001, 0b101][kind.capacity - 1]), [0; 3]);
        assert_eq!(queue.1.pop_wave(mask, &mut lanes), Ok(mask));
        producer.join();
        lanes
    });
}

fn close_races_push_and_pop(kind: Kind) {
    kind.check(ByValue, [(Ok(()), Ok(7)), (refused("Closed"), refused("Closed"))], |kind| {
        let queue = kind.empty();
        let producer = spawn_on(&queue, |queue| push(&queue, 7));
        let consumer = spawn_on(&queue, |queue| refusal(queue.1.pop()));
        queue.0.close();
        (producer.join(), consumer.join())
    });
}

fn close_wakes_a_producer(kind: Kind) {
    kind.check(ByValue, [(Ok(()), vec![7]), (refused("Closed"), vec![])], |kind| {
        let queue = kind.full();
        let producer = spawn_on(&queue, |queue| push(&queue, 7));
        let consumer = spawn_on(&queue, |queue| assert_eq!(queue.1.pop(), Ok(9)));
        queue.1.close();
        consumer.join();
        (producer.join(), rest(&queue))
    });
}

fn timeout_races_a_push(kind: Kind) {
    kind.check_with(
        Unbounded,
        &[Prompt],
        [(Ok(7), vec![]), (refused("TimedOut"), vec![7])],
        |kind| {
            let queue = kind.empty();
            let consumer = spawn_on(&queue, |queue| refusal(queue.1.pop_timeout(MOMENT)));
            push(&queue, 7).unwrap();
            (consumer.join(), rest(&queue))
        },
    );
}

fn timeout_races_a_pop(kind: Kind) {
    kind.check_with(Unbounded, &[Prompt], [(None, vec![7]), (Some(7), vec![])], |kind| {
        let queue = kind.full();
        let producer = spawn_on(&queue, |queue| {
            queue.0.push_timeout(7, MOMENT).err().map(|error| error.into_inner())
        });
        assert_eq!(pops(&queue), [9]);
        (producer.join(), rest(&queue))
    });
}

/// The end is held, with two callers behind it. If the timed one swallowed the wakeup, the other
/// would sleep for ever.
fn timeout_beside_a_sleeper(kind: Kind) {
    let sleep = if kind.capacity == 1 { Stepwise } else { Prompt };
    kind.check_with(
        ByValue,
        &[sleep],
        [(refused("TimedOut"), Ok(7)), (Ok(7), refused("Closed")), (refused("Closed"), Ok(7))],
        |kind| {
            let queue = kind.empty();
            push(&queue, 7).unwrap();
            queue.0.close();
            let mut batch = queue.1.read(1).unwrap();
            batch.truncate(0);
            let timed = spawn_on(&queue, |queue| refusal(queue.1.pop_timeout(MOMENT)));
            let patient = spawn_on(&queue, |queue| refusal(queue.1.pop()));
            drop(batch);
            (timed.join(), patient.join())
        },
    );
}

fn last_producer_dropped(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise], [vec![7]], |kind| {
        let (tx, rx) = kind.ends();
        let producer = spawn(move || tx.push(7).unwrap());
        let items = rx.iter().collect();
        producer.join();
        items
    });
}

/// Whichever producer goes last, the close shows what both of them did.
fn two_producers_dropped(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise, Spurious], [(refused::<u8>("Closed"), 1)], |kind| {
        let ((tx, rx), note) = (kind.ends(), Rc::new(Plain::default()));
        let other = spawn_on(&(tx.clone(), note.clone()), |(_tx, note)| note.set(1));
        drop(tx);
        let outcome = (refusal(rx.pop()), note.get());
        other.join();
        outcome
    });
}

fn last_consumer_dropped(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise], [(7, refused("Deserted"))], |kind| {
        let (tx, rx) = Rc::into_inner(kind.full()).unwrap();
        let consumer = spawn(move || drop(rx));
        let outcome = (tx.push(7).unwrap_err().into_inner(), refusal(tx.quiet()));
        consumer.join();
        outcome
    });
}

/// What the proxy does before it drops the batch is visible after `quiet`.
fn read_in_place_and_quiet(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise], [7], |kind| {
        let (queue, reply) = (kind.empty(), Rc::new(Plain::default()));
        let proxy = spawn_on(&(queue.clone(), reply.clone()), |(queue, reply)| {
            let batch = queue.1.read(2).unwrap();
            reply.set(batch.iter().map(|&item| u64::from(item)).sum());
        });
        push(&queue, 7).unwrap();
        queue.0.quiet().unwrap();
        let reply = reply.get();
        proxy.join();
        reply
    });
}

fn full_is_never_false(kind: Kind) {
    let expected =
        [vec![[Ok(()), refused("Full")], [refused("Full"), Ok(())]], vec![[Ok(()), Ok(())]]];
    kind.check(Unbounded, expected[kind.capacity - 1].clone(), |kind| {
        let queue = kind.empty();
        let try_push = |queue: Rc<Ends>| {
            refusal(queue.0.try_push(1).map(drop).map_err(|error| error.refusal()))
        };
        let other = spawn_on(&queue, try_push);
        [try_push(queue), other.join()]
    });
}

/// The wave finds room, loses the lock, and is then short. It will not wait, so it is in nobody's way.
#[test]
fn a_wave_that_only_tries_makes_nobody_busy() {
    for make in [wavequeue::bounded, wavequeue::ticketed] {
        let (done, full) = ([Ok(()), Ok(())], [refused("Full"), refused("Full")]);
        check("", ByValue, [(done, refused("Full")), (full, Ok(()))], move || {
            let queue: Rc<Ends> = Rc::new(make(2));
            let wave = spawn_on(&queue, |queue| {
                refusal(queue.0.try_push_wave(Mask::first(2), &[1, 2]).map(drop))
            });
            let try_push = |item| refusal(queue.0.try_push(item).map(drop).map_err(Refusal::from));
            ([3, 4].map(try_push), wave.join())
        });
    }
}

fn empty_is_never_false(kind: Kind) {
    let expected =
        [vec![[Ok(9), refused("Empty")], [refused("Empty"), Ok(9)]], vec![[Ok(9), Ok(9)]]];
    kind.check(Unbounded, expected[kind.capacity - 1].clone(), |kind| {
        let queue = kind.full();
        let other = spawn_on(&queue, |queue| refusal(queue.1.try_pop()));
        [refusal(queue.1.try_pop()), other.join()]
    });
}

/// If the `try_` call waited for the sleeper, the push that wakes it would never come.
fn try_behind_a_sleeper(kind: Kind) {
    kind.check_with(Unbounded, &[Stepwise], [(refused::<u8>("Empty"), 7)], |kind| {
        let queue = kind.empty();
        let sleeper = spawn_on(&queue, |queue| queue.1.pop().unwrap());
        let tried = refusal(queue.1.try_pop());
        push(&queue, 7).unwrap();
        (tried, sleeper.join())
    });
}

fn try_behind_a_batch(kind: Kind) {
    let after = if kind.capacity == 1 { refused("Empty") } else { Ok(9) };
    kind.check(Unbounded, [refused("Busy"), after], |kind| {
        let queue = kind.full();
        let batch = queue.1.read(1).unwrap();
        let other = spawn_on(&queue, |queue| refusal(queue.1.try_pop()));
        drop(batch);
        other.join()
    });
}

/// The holder may serve the sleeper just as that gives up. The item goes to one place only.
fn timeout_races_being_served(kind: Kind) {
    kind.check(Unbounded, [(Ok(7), vec![]), (refused("TimedOut"), vec![7])], |kind| {
        let queue = kind.empty();
        push(&queue, 7).unwrap();
        let mut batch = queue.1.read(1).unwrap();
        batch.truncate(0);
        let theirs = Rc::clone(&queue);
        let timed = asleep(move || refusal(theirs.1.pop_timeout(MOMENT)));
        drop(batch);
        (timed.join(), rest(&queue))
    });
}

/// Room for one comes just before the close. Only the front can get it, and nobody sleeps on.
fn close_with_a_line(kind: Kind) {
    let closed = refused("Closed");
    let expected = [([Ok(()), closed.clone()], vec![1]), ([closed.clone(), closed], vec![])];
    kind.check(ByValue, expected, |kind| {
        let queue = kind.full();
        let line = [1, 2].map(|item| (item, Rc::clone(&queue)));
        let line = line.map(|(item, queue)| asleep(move || push(&queue, item)));
        assert_eq!(pops(&queue), [9]);
        queue.1.close();
        (line.map(|producer| producer.join()), rest(&queue))
    });
}

/// The later position is waited for first. Each waiter sees what was done before its item's pop.
#[test]
fn two_wait_for_their_items() {
    Kind { make: wavequeue::bounded, capacity: 1 }.check(ByValue, [[2, 1]], |kind| {
        let (queue, notes) = (kind.empty(), Rc::new([Plain::default(), Plain::default()]));
        let first = queue.0.push(1).unwrap().get();
        let waiters = [1, 0].map(|index| {
            spawn_on(&(queue.clone(), notes.clone()), move |(queue, notes)| {
                queue.0.wait_handled(Position::new(first + index as u64)).unwrap();
                notes[index].get()
            })
        });
        notes[0].set(1);
        assert_eq!(pops(&queue), [1]);
        push(&queue, 2).unwrap();
        notes[1].set(2);
        assert_eq!(pops(&queue), [2]);
        waiters.map(|waiter| waiter.join())
    });
}

/// A wave of two waits for its second slot. No smaller call passes it.
#[test]
fn no_try_call_passes_a_waiting_wave() {
    for make in [wavequeue::bounded, wavequeue::ticketed] {
        check("", ByValue, [refused::<()>("Busy"), refused("Full")], move || {
            let queue = Kind { make, capacity: 2 }.empty();
            push(&queue, 9).unwrap();
            let theirs = Rc::clone(&queue);
            let wave = asleep(move || theirs.0.push_wave(Mask::first(2), &[1, 2]).unwrap());
            let small =
                spawn_on(&queue, |queue| queue.0.try_push(3).map(drop).map_err(Refusal::from));
            assert_eq!(pops(&queue), [9]);
            wave.join();
            refusal(small.join())
        });
    }
}

/// Puts a wave of two to sleep behind a draft of `[0]`, with room for it, and commits the draft.
fn wave_behind_a_draft(queue: &Rc<Ends>) -> Thread<()> {
    let (mut draft, theirs) = (queue.0.write(1).unwrap(), Rc::clone(queue));
    let wave = asleep(move || _ = theirs.0.push_wave(Mask::first(2), &[1, 2]).unwrap());
    draft.fill([0]);
    draft.commit().unwrap();
    wave
}

#[test]
fn a_wave_that_has_only_lost_the_lock_can_be_passed() {
    check("", Unbounded, [vec![0, 1, 2, 3], vec![0, 3, 1, 2]], || {
        let queue = Rc::new(wavequeue::bounded(4));
        let wave = wave_behind_a_draft(&queue);
        push(&queue, 3).unwrap();
        wave.join();
        queue.1.try_iter().collect::<Vec<_>>()
    });
}

#[test]
fn a_wave_that_loses_its_room_in_the_line_is_not_passed() {
    check("", Unbounded, [refused::<()>("Busy")], || {
        let queue = Rc::new(wavequeue::bounded(2));
        let wave = wave_behind_a_draft(&queue);
        let small = queue.0.try_push(3).map(drop);
        queue.1.pop_slice(&mut [0; 2]).unwrap();
        wave.join();
        refusal(small.map_err(|error| error.refusal()))
    });
}

/// The second consumer goes by the first one's note, so only its lock orders it after the push.
#[test]
fn a_note_left_by_another_consumer() {
    for make in [wavequeue::bounded, wavequeue::ticketed] {
        check("", Unbounded, [None, Some(2)], move || {
            let (queue, has_popped): (Rc<Ends>, _) = (Rc::new(make(2)), AtomicU64::new(0));
            let first = spawn_on(&(queue.clone(), has_popped.clone()), |(queue, has_popped)| {
                queue.0.push_slice(&[1, 2]).unwrap();
                assert_eq!(pops(&queue), [1]);
                has_popped.store(1, Relaxed);
            });
            let second = (has_popped.load(Relaxed) == 1).then(|| queue.1.pop().unwrap());
            first.join();
            second
        });
    }
}

/// The item is dropped once: by the last consumer, or by the producer that gets it back.
#[test]
fn the_last_consumer_drops_what_a_racing_push_left() {
    for make in [wavequeue::bounded, wavequeue::ticketed] {
        check("", Unbounded, [true, false], move || {
            let ((tx, rx), item) = (make(1), Arc::new(()));
            let consumer = spawn(move || drop(rx));
            let is_accepted = tx.push(Arc::clone(&item)).is_ok();
            consumer.join();
            assert_eq!(Arc::strong_count(&item), 1);
            is_accepted
        });
    }
}

/// A wave of consumers that has seen a wave of producers wait must also see the item that came before
/// it, since that lets both go on.
#[test]
fn a_wave_is_refused_only_for_a_true_deadlock() {
    check("", Unbounded, [None, Some(Ok(2))], || {
        let queue = Rc::new(wavequeue::bounded(2));
        push(&queue, 1).unwrap();
        let mut draft = queue.0.write(1).unwrap();
        let (task, wave) = (Arc::<Task>::default(), Mask::first(2));
        let consumer = spawn_on(&queue, move |queue| {
            match Arc::<Task>::default().poll(pin!(queue.1.pop_wave_async(wave, &mut [0; 2]))) {
                Poll::Ready(popped) => Some(refusal(popped.map(Mask::count))),
                Poll::Pending => None,
            }
        });
        draft.fill([2]);
        draft.commit().unwrap();
        let mut push = pin!(queue.0.push_wave_async(wave, &[3, 4]));
        let _ = task.poll(push.as_mut());
        consumer.join()
    });
}
