//! Masks, and lanes as threads.

use std::thread;
use std::time::Duration;
use wavequeue::wave::{Lane, ShapeError, Width, Workgroup};
use wavequeue::{Mask, Refusal};

fn mask(lanes: &[usize]) -> Mask {
    Mask::from_bits(lanes.iter().map(|lane| 1 << lane).sum())
}

/// Runs `kernel` on a thread for each lane. A lane that panics gives `None`.
fn try_run<R: Send>(
    threads: usize,
    width: Width,
    kernel: impl Fn(&mut Lane) -> R + Sync,
) -> Vec<Option<R>> {
    thread::scope(|s| {
        let (lanes, kernel) = (Workgroup::new(threads, width).unwrap(), &kernel);
        let threads: Vec<_> = lanes.map(|mut lane| s.spawn(move || kernel(&mut lane))).collect();
        threads.into_iter().map(|thread| thread.join().ok()).collect()
    })
}

fn run<R: Send>(threads: usize, width: Width, kernel: impl Fn(&mut Lane) -> R + Sync) -> Vec<R> {
    try_run(threads, width, kernel).into_iter().map(Option::unwrap).collect()
}

#[test]
fn ranks_and_leaders_use_all_64_bits() {
    let lanes = [0, 31, 32, 63];
    assert_eq!(lanes.map(|lane| mask(&lanes).rank(lane)), [0, 1, 2, 3]);
    assert_eq!(
        [mask(&lanes), mask(&[63]), Mask::NONE].map(Mask::leader),
        [Some(0), Some(63), None]
    );
    assert_eq!(Mask::ballot(&Vec::from_iter(0..64), |lane| lanes.contains(lane)), mask(&lanes));
    assert_eq!(mask(&lanes).compact(&Vec::from_iter(0..64), &mut [0; 9]), lanes);
}

#[test]
fn a_ballot_of_threads_uses_all_64_bits() {
    for lanes in [&[0, 31, 32, 63][..], &[63], &[]] {
        let ballots =
            run(64, Width::WAVE64, |lane| lane.ballot(Mask::ALL, lanes.contains(&lane.id())));
        assert_eq!(ballots, [mask(lanes); 64]);
    }
}

#[test]
fn lanes_get_positions_by_rank() {
    let ((tx, rx), active) = (wavequeue::ticketed(4), mask(&[3, 17, 40]));
    tx.push(0).unwrap();
    let positions = run(41, Width::WAVE64, |lane| {
        let id = lane.id();
        active.contains(id).then(|| tx.push_lane(lane, active, id).unwrap().get())
    });
    assert!(positions.into_iter().flatten().eq([2, 3, 4]));
    assert!(rx.try_iter().eq([0, 3, 17, 40]));
}

#[test]
fn even_and_odd_lanes_push_from_different_branches() {
    let (tx, rx) = wavequeue::bounded(16);
    thread::scope(|s| {
        let consumer = s.spawn(|| rx.iter().collect::<Vec<_>>());
        run(6, Width::WAVE32, |lane| {
            let (id, all) = (lane.id(), lane.wave_mask());
            let odd = lane.ballot(all, id % 2 == 1);
            let branch = if odd.contains(id) { odd } else { all & !odd };
            (0..1000).for_each(|round| _ = tx.push_lane(lane, branch, (round, id)).unwrap());
        });
        tx.close();
        let mut items = consumer.join().unwrap();
        assert!(
            items
                .chunks(3)
                .all(|wave| (0..3).all(|rank| wave[rank] == (wave[0].0, wave[0].1 + 2 * rank)))
        );
        items.sort_unstable();
        assert!(
            items.into_iter().eq((0..1000).flat_map(|round| (0..6).map(move |id| (round, id))))
        );
    });
}

#[test]
fn a_slow_lane_reads_the_first_broadcast_first() {
    let read = run(4, Width::WAVE32, |lane| {
        [1, 2].map(|value| {
            thread::sleep(Duration::from_millis(if lane.id() == 2 { 10 } else { 0 }));
            lane.broadcast(lane.wave_mask(), || value)
        })
    });
    assert_eq!(read, [[1, 2]; 4]);
}

#[test]
fn every_wave_has_its_own_cell_and_its_own_ranks() {
    for width in [Width::WAVE32, Width::WAVE64, Width::new(7).unwrap()] {
        for threads in [4, 10, 16, 17, 64, 97, 183, 256, 1024] {
            let results = run(threads, width, |lane| {
                let (active, wave) = (lane.ballot(lane.wave_mask(), true), lane.wave() as u64);
                (active.rank(lane.id()), lane.broadcast(active, || wave) as usize)
            });
            assert!(
                results.into_iter().eq((0..threads).map(|i| (i % width.get(), i / width.get())))
            );
        }
    }
}

#[test]
fn a_refused_wave_gives_each_lane_its_value_back() {
    let (tx, rx) = wavequeue::bounded(4);
    tx.push_iter([8, 9].map(Box::new)).unwrap();
    let results = run(3, Width::WAVE32, |lane| {
        let (all, value) = (lane.wave_mask(), Box::new(lane.id()));
        let value = tx.try_push_lane(lane, all, value).unwrap_err().into_inner();
        let value =
            tx.push_lane_timeout(lane, all, value, Duration::ZERO).unwrap_err().into_inner();
        assert_eq!(rx.try_pop_lane(lane, all), Err(Refusal::Empty));
        assert_eq!(rx.pop_lane_timeout(lane, all, Duration::ZERO), Err(Refusal::TimedOut));
        tx.close();
        (*value, rx.pop_lane(lane, all).map(|item| *item))
    });
    assert_eq!(results, [(0, Ok(8)), (1, Ok(9)), (2, Err(Refusal::Closed))]);
}

#[test]
fn lanes_that_cannot_meet_panic_and_do_not_hang() {
    let left = try_run(3, Width::WAVE32, |lane| {
        (lane.id() != 1).then(|| lane.ballot(Mask::first(3), true))
    });
    assert_eq!(left, [None, Some(None), None]);

    let queues = [wavequeue::bounded(4), wavequeue::bounded(4)];
    let crossed = try_run(2, Width::WAVE32, |lane| {
        queues[lane.id()].0.push_lane(lane, Mask::first(2), 1).is_ok()
    });
    assert_eq!((crossed, queues.map(|queue| queue.0.len())), (vec![None; 2], [0; 2]));

    assert_eq!(try_run(2, Width::WAVE32, |lane| lane.ballot(Mask::first(3), true)), [None; 2]);
    assert_eq!(
        try_run(2, Width::WAVE32, |lane| lane
            .broadcast(Mask::first(2), || panic!("in the leader"))),
        [None; 2]
    );
}

#[test]
fn a_follower_with_a_wider_mask_does_not_hang_its_leader() {
    let mut lanes = Workgroup::new(3, Width::WAVE32).unwrap();
    let [mut leader, mut follower, _elsewhere] = [(); 3].map(|()| lanes.next().unwrap());
    let leader = thread::spawn(move || leader.ballot(Mask::first(2), true));
    thread::sleep(Duration::from_millis(10));
    let follower = thread::spawn(move || follower.ballot(Mask::first(3), true));
    assert!(leader.join().is_err() && follower.join().is_err());
}

#[test]
fn impossible_shapes_are_refused() {
    assert_eq!([0, 65].map(Width::new), [0, 65].map(|lanes| Err(ShapeError::Width(lanes))));
    for threads in [0, 1025] {
        assert_eq!(
            Workgroup::new(threads, Width::WAVE64).unwrap_err(),
            ShapeError::Threads(threads)
        );
    }
}
