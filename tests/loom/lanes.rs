//! Lanes as threads: election, broadcast, and whole waves through the queue and the pool.

use crate::harness::Depth::{ByValue, Unbounded};
use crate::harness::{Plain, call, check, spawn, spawn_on};
use std::hash::Hash;
use std::rc::Rc;
use wavequeue::wave::{Lane, Width, Workgroup};
use wavequeue::{Mask, Pool};

/// Runs `kernel` on a thread for each lane, the model's own thread being one of them.
fn run<R: Hash + 'static>(
    threads: usize,
    width: usize,
    kernel: impl Fn(&mut Lane) -> R + 'static,
) -> Vec<R> {
    let (kernel, mut lanes) =
        (Rc::new(kernel), Workgroup::new(threads, Width::new(width).unwrap()).unwrap());
    let mut first = lanes.next().unwrap();
    // The lanes are dropped after the join, which keeps their leaving out of the search.
    let start = |mut lane| {
        let kernel = Rc::clone(&kernel);
        spawn(move || (call(|| kernel(&mut lane)), lane))
    };
    let others: Vec<_> = lanes.map(start).collect();
    let results = [(call(|| kernel(&mut first)), first)]
        .into_iter()
        .chain(others.into_iter().map(|other| other.join()));
    results.collect::<Vec<_>>().into_iter().map(|(result, _)| result).collect()
}

/// The crate's first sentence. Two waves of two lanes each ballot, elect a leader, take a ticket and
/// broadcast it, while a consumer pops. Each wave's items are contiguous and in lane order.
#[test]
fn two_waves_push_while_a_consumer_pops() {
    let expected = [(vec![0, 1, 2, 3], [1, 2, 3, 4]), (vec![2, 3, 0, 1], [3, 4, 1, 2])];
    // Time only makes a call overdue, which means nothing on `ticketed`.
    wavequeue::model::set_tick(std::time::Duration::ZERO);
    check("", ByValue, expected, || {
        let queue = Rc::new(wavequeue::ticketed(2));
        let mut lanes = Workgroup::new(4, Width::new(2).unwrap()).unwrap();
        let lanes = [(); 4].map(|()| {
            let (queue, mut lane) = (Rc::clone(&queue), lanes.next().unwrap());
            let push = move |lane: &mut Lane| {
                let active = lane.ballot(lane.wave_mask(), true);
                queue.0.push_lane(lane, active, lane.thread()).unwrap().get()
            };
            spawn(move || (call(|| push(&mut lane)), lane))
        });
        let mut items = Vec::new();
        while items.len() < 4 {
            items.extend(call(|| {
                let mut got = Vec::new();
                queue.1.pop_many(&mut got, 2).map(|_| got).unwrap()
            }));
        }
        (items, lanes.map(|lane| lane.join().0))
    });
}

#[test]
fn the_lowest_lane_of_every_mask_is_elected() {
    for bits in 0..8 {
        let voters = Mask::from_bits(bits);
        let expected = (0..3).map(|lane| {
            voters.leader().filter(|_| voters.contains(lane)).map(|leader| leader as u64)
        });
        check(&format!("{voters:?}"), Unbounded, [expected.collect()], move || {
            run(3, 3, move |lane| {
                let id = lane.id();
                let active = lane.ballot(lane.wave_mask(), voters.contains(id));
                assert_eq!(active, voters);
                active.contains(id).then(|| lane.broadcast(active, || id as u64))
            })
        });
    }
}

#[test]
fn a_slow_lane_reads_two_broadcasts_in_order() {
    check("", Unbounded, [vec![[1, 2]; 3]], || {
        run(3, 3, |lane| [1, 2].map(|value| lane.broadcast(lane.wave_mask(), || value)))
    });
}

/// The second broadcast does not wait for lane 1, so only the barrier protects what it has to read.
#[test]
fn a_broadcast_to_others_spares_an_unread_one() {
    check("", Unbounded, [vec![vec![1, 2], vec![1], vec![2]]], || {
        run(3, 3, |lane| {
            let id = lane.id();
            let mine = [1, 2].into_iter().filter(|&other| id == 0 || id == other);
            mine.map(|other| lane.broadcast(Mask::from_bits(1 | 1 << other), || other as u64))
                .collect::<Vec<_>>()
        })
    });
}

#[test]
fn a_wave_meets_a_consumer() {
    check("", Unbounded, [[10, 11, 0]], || {
        let (tx, rx) = wavequeue::ticketed(2);
        let tx = Rc::new(tx);
        let consumer = spawn(move || {
            let mut items = [0; 3];
            rx.pop_slice(&mut items).unwrap();
            (items, rx)
        });
        let producer = Rc::clone(&tx);
        run(2, 2, move |lane| producer.push_lane(lane, Mask::first(2), 10 + lane.id()).unwrap());
        consumer.join().0
    });
}

#[test]
fn a_wave_meets_a_close() {
    check("", Unbounded, [(vec![None, None], 2), (vec![Some(0), Some(1)], 0)], || {
        let queue = Rc::new(wavequeue::bounded(2));
        let closer = spawn_on(&queue, |queue| queue.0.close());
        let pusher = Rc::clone(&queue);
        let refused = run(2, 2, move |lane| {
            pusher
                .0
                .push_lane(lane, Mask::first(2), lane.id())
                .err()
                .map(|error| error.into_inner())
        });
        closer.join();
        (refused, queue.1.len())
    });
}

#[test]
fn two_waves_push() {
    let expected = [(vec![1, 2, 3, 4], vec![0, 1, 2, 3]), (vec![3, 4, 1, 2], vec![2, 3, 0, 1])];
    check("", ByValue, expected, || {
        let queue = Rc::new(wavequeue::ticketed(4));
        let pusher = Rc::clone(&queue);
        let positions = run(4, 2, move |lane| {
            pusher.0.push_lane(lane, Mask::first(2), lane.thread()).unwrap().get()
        });
        (positions, queue.1.try_iter().collect())
    });
}

#[test]
fn one_wave_pushes_and_one_pops() {
    check("", ByValue, [vec![None, None, Some(0), Some(1)]], || {
        let queue = wavequeue::ticketed(2);
        let queue = Rc::new(queue);
        let ends = Rc::clone(&queue);
        run(4, 2, move |lane| match lane.wave() {
            0 => ends.0.push_lane(lane, Mask::first(2), lane.id()).map(|_| None).unwrap(),
            _ => Some(ends.1.pop_lane(lane, Mask::first(2)).unwrap()),
        })
    });
}

fn pool_of_one<T>(cells: Vec<T>) -> Rc<Pool<T>> {
    let mut pool = Pool::new(1, Width::new(cells.len()).unwrap()).unwrap();
    pool.fill(cells).unwrap();
    Rc::new(pool)
}

/// Each lane finds what the other wave's lane of its rank left, or nothing.
fn share_a_pool(threads: usize) -> Vec<usize> {
    let pool = pool_of_one(vec![9, 9]);
    let lender = Rc::clone(&pool);
    let found = run(threads, 2, move |lane| {
        let mut cell = lender.take_lane(lane, lane.wave_mask()).unwrap();
        std::mem::replace(&mut *cell, lane.thread())
    });
    assert_eq!(pool.available(), 1);
    found
}

#[test]
fn a_wave_and_a_partial_wave_share_a_pool_of_one() {
    check("", ByValue, [vec![9, 9, 0], vec![2, 9, 9]], || share_a_pool(3));
}

#[test]
fn two_waves_share_a_pool_of_one() {
    check("", ByValue, [vec![9, 9, 0, 1], vec![2, 3, 9, 9]], || share_a_pool(4));
}

/// The cells here are only keys to replies that lie outside the pool, so nothing stops a wave from
/// reading its reply after it has given the key back.
fn read_a_reply(after_return: bool) {
    check("_", ByValue, [[1, 2]], move || {
        let shared = (pool_of_one(vec![()]), Rc::new(Plain::default()));
        let wave = move |id| {
            move |(pool, reply): (Rc<Pool<()>>, Rc<Plain>)| {
                let mut lease = Some(pool.take(Mask::first(1)).unwrap());
                reply.set(id);
                lease.take_if(|_| after_return);
                reply.get()
            }
        };
        let other = spawn_on(&shared, wave(2));
        [wave(1)(shared), other.join()]
    });
}

#[test]
fn a_reply_is_safe_under_its_lease() {
    read_a_reply(false);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn reading_a_reply_after_the_return_is_caught() {
    read_a_reply(true);
}
