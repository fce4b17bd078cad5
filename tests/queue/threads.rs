//! Many threads at once.

use crate::both;
use std::thread;
use wavequeue::{Consumer, Mask, Producer};

/// Runs `threads` of each closure, and returns what each consumer got.
fn exchange<T: Send>(
    (tx, rx): (Producer<T>, Consumer<T>),
    threads: usize,
    produce: impl Fn(usize, &Producer<T>) + Sync,
    consume: impl Fn(&Consumer<T>) -> Vec<T> + Sync,
) -> Vec<Vec<T>> {
    thread::scope(|s| {
        for (id, tx) in vec![tx; threads].into_iter().enumerate() {
            let produce = &produce;
            s.spawn(move || produce(id, &tx));
        }
        let consumers: Vec<_> = (0..threads).map(|_| s.spawn(|| consume(&rx))).collect();
        consumers.into_iter().map(|consumer| consumer.join().unwrap()).collect()
    })
}

#[test]
fn sixteen_threads_on_one_core_deliver_each_item_once_and_in_order() {
    // Threads inherit this.
    let core = core_affinity::get_core_ids().unwrap()[0];
    core_affinity::set_for_current(core);
    for queue in both(16) {
        let produce =
            |id, tx: &Producer<_>| (0..12_500).for_each(|n| _ = tx.push((id, n)).unwrap());
        let got = exchange(queue, 8, produce, |rx| rx.iter().collect());
        for items in &got {
            assert!((0..8).all(|id| items.iter().filter(|item| item.0 == id).is_sorted()));
        }
        let mut all = got.concat();
        all.sort_unstable();
        assert!(all.into_iter().eq((0..8).flat_map(|id| (0..12_500).map(move |n| (id, n)))));
    }
}

#[test]
fn waves_stay_whole_between_threads() {
    let mask = Mask::from_bits(0xf0f0_3333_5555_8001);
    for queue in both(100) {
        let produce = |id, tx: &Producer<_>| {
            for n in 0..500 {
                tx.push_wave(mask, &std::array::from_fn::<_, 64, _>(|lane| (id, n, lane))).unwrap();
            }
        };
        let consume = |rx: &Consumer<_>| {
            let mut lanes = [(0, 0, 0); 64];
            let wave = || {
                assert_eq!(rx.pop_wave(mask, &mut lanes).ok()?, mask);
                assert!(mask.lanes().all(|lane| lanes[lane] == (lanes[0].0, lanes[0].1, lane)));
                Some(lanes[0])
            };
            std::iter::from_fn(wave).collect()
        };
        let mut all = exchange(queue, 3, produce, consume).concat();
        all.sort_unstable();
        assert!(all.into_iter().eq((0..3).flat_map(|id| (0..500).map(move |n| (id, n, 0)))));
    }
}

#[test]
fn try_calls_never_fail_while_there_is_room_for_everyone() {
    for (tx, rx) in both(8) {
        thread::scope(|s| {
            for _ in 0..8 {
                s.spawn(|| {
                    (0..500).for_each(|n| _ = (tx.try_push(n).unwrap(), rx.try_pop().unwrap()))
                });
            }
        });
        assert!(rx.is_empty());
    }
}
