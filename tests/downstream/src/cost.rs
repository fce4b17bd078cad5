//! A model on wavequeue takes no more executions than the same model on loom's mutex and condvar.

use loom::cell::Cell;
use loom::sync::{Condvar, Mutex};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use wavequeue::wave::Width;
use wavequeue::{Consumer, Mask, Pool, Producer};

/// A queue of one slot, and a pool of one buffer.
trait Library: 'static {
    type Queue;
    type Pool;

    fn queue() -> Self::Queue;
    fn push(queue: &Self::Queue, item: usize);
    fn pop(queue: &Self::Queue) -> usize;
    fn pool() -> Self::Pool;
    /// Runs `work` while it has the buffer.
    fn borrow(pool: &Self::Pool, work: impl FnOnce());
}

struct Wavequeue;

impl Library for Wavequeue {
    type Queue = (Producer<usize>, Consumer<usize>);
    type Pool = Pool<()>;

    fn queue() -> Self::Queue {
        wavequeue::ticketed(1)
    }

    fn push(queue: &Self::Queue, item: usize) {
        queue.0.push(item).unwrap();
    }

    fn pop(queue: &Self::Queue) -> usize {
        queue.1.pop().unwrap()
    }

    fn pool() -> Self::Pool {
        let mut pool = Pool::new(1, Width::new(1).unwrap()).unwrap();
        pool.fill(vec![()]).unwrap();
        pool
    }

    fn borrow(pool: &Self::Pool, work: impl FnOnce()) {
        let _lease = pool.take(Mask::first(1)).unwrap();
        work();
    }
}

/// The textbook's queue, which wakes one waiter for each item or slot.
#[derive(Default)]
struct Monitor {
    items: Mutex<VecDeque<usize>>,
    has_room: Condvar,
    has_item: Condvar,
}

impl Library for Monitor {
    type Queue = Self;
    type Pool = Self;

    fn queue() -> Self {
        Self::default()
    }

    fn push(queue: &Self, item: usize) {
        let mut items = queue.items.lock().unwrap();
        while !items.is_empty() {
            items = queue.has_room.wait(items).unwrap();
        }
        items.push_back(item);
        queue.has_item.notify_one();
    }

    fn pop(queue: &Self) -> usize {
        let mut items = queue.items.lock().unwrap();
        while items.is_empty() {
            items = queue.has_item.wait(items).unwrap();
        }
        queue.has_room.notify_one();
        items.pop_front().unwrap()
    }

    fn pool() -> Self {
        Self { items: Mutex::new([0].into()), ..Self::default() }
    }

    fn borrow(pool: &Self, work: impl FnOnce()) {
        let buffer = Self::pop(pool);
        work();
        Self::push(pool, buffer);
    }
}

/// Runs each of `clients` on a thread of its own, and `proxy` once for each of them on this one.
fn serve<S: 'static>(clients: usize, shared: S, client: fn(&S, usize), proxy: fn(&S)) {
    let shared = Rc::new(shared);
    let start = |number| {
        let shared = Rc::clone(&shared);
        loom::thread::spawn(move || client(&shared, number))
    };
    let threads: Vec<_> = (1..=clients).map(start).collect();
    (0..clients).for_each(|_| proxy(&shared));
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Each client pushes one item through one slot.
fn fan_in<L: Library>(clients: usize) {
    serve(clients, L::queue(), L::push, |queue| assert_ne!(L::pop(queue), 0));
}

/// Each client borrows the buffer, fills it, sends a request, and waits for the reply.
fn request<L: Library>(clients: usize) {
    serve(
        clients,
        (L::pool(), Cell::new(0), L::queue(), L::queue()),
        |(pool, buffer, requests, replies), number| {
            L::borrow(pool, || {
                buffer.set(number);
                L::push(requests, number);
                assert_eq!((L::pop(replies), buffer.get()), (number, 2 * number));
            });
        },
        |(_, buffer, requests, replies)| {
            let number = L::pop(requests);
            buffer.set(2 * buffer.get());
            L::push(replies, number);
        },
    );
}

/// Counts the executions of `model`, and stops at `most`.
fn executions(
    model: fn(usize),
    clients: usize,
    bound: Option<usize>,
    most: Option<usize>,
) -> usize {
    let (count, mut builder) = (Arc::new(AtomicUsize::new(0)), loom::model::Builder::new());
    (builder.preemption_bound, builder.max_duration) = (bound, None);
    (builder.max_permutations, builder.checkpoint_interval) = (most.map(|most| most + 1), 1);
    let counter = Arc::clone(&count);
    builder.check(move || {
        counter.fetch_add(1, Relaxed);
        model(clients);
    });
    count.load(Relaxed)
}

fn compare(name: &str, [ours, theirs]: [fn(usize); 2], clients: usize, bound: Option<usize>) {
    let ours = executions(ours, clients, bound, None);
    let most = 5_000.max(ours + 1);
    let theirs = executions(theirs, clients, bound, Some(most));
    let bound = bound.map_or("none".into(), |bound| bound.to_string());
    let cut_short = if theirs == most { "at least " } else { "" };
    println!("\n| {name} | {} | {bound} | {ours} | {cut_short}{theirs} |", clients + 1);
    assert!(ours <= theirs, "wavequeue takes {ours} executions, and a mutex {theirs}");
}

#[test]
fn clients_that_fan_in() {
    for (clients, bound) in [(2, Some(2)), (2, None), (3, Some(2))] {
        compare("fan-in", [fan_in::<Wavequeue>, fan_in::<Monitor>], clients, bound);
    }
}

#[test]
fn clients_with_a_pool_and_replies() {
    for (clients, bound) in [(2, Some(2)), (2, None), (3, Some(2))] {
        compare("request", [request::<Wavequeue>, request::<Monitor>], clients, bound);
    }
}
