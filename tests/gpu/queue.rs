//! Between the threads of one GPU.

use crate::status::*;
use crate::{By, NEVER, Rig, assert_waiting, check_delivery, launch};
use wavequeue::cuda::{Buffer, Event, Module, Queue, TryQueue};

const SOURCE: &str = include_str!("kernels/queue.cu");

#[derive(Clone, Copy, Debug)]
struct Plan {
    by: By,
    /// Workgroups.
    producers: u32,
    consumers: u32,
    threads: u32,
    rounds: u32,
    close_at: u32,
    abort_at: u32,
    retry: bool,
}

const PLAN: Plan = Plan {
    by: By::Wave,
    producers: 8,
    consumers: 8,
    threads: 64,
    rounds: 20,
    close_at: NEVER,
    abort_at: NEVER,
    retry: true,
};

enum Either<T> {
    Blocking(Queue<T>),
    Trying(TryQueue<T>),
}

/// A queue, and what has gone in and come out.
struct Traffic<const WORDS: usize> {
    module: Module,
    queue: Either<[u32; WORDS]>,
    position_of: Buffer<u64>,
    item_at: Buffer<[u32; WORDS]>,
    statuses: Buffer<u32>,
}

impl<const WORDS: usize> Traffic<WORDS> {
    fn new(rig: &mut Rig, blocks: bool, capacity: usize) -> Self {
        let queue = match blocks {
            true => Either::Blocking(Queue::new(&rig.gpu, capacity).unwrap()),
            false => Either::Trying(TryQueue::new(&rig.gpu, capacity).unwrap()),
        };
        let (position_of, item_at, statuses) =
            (rig.buffer(1 << 17), rig.buffer(1 << 17), rig.buffer(1 << 16));
        item_at.fill(0xff).unwrap();
        Self { module: rig.module(SOURCE, WORDS), queue, position_of, item_at, statuses }
    }

    fn start(&self, plan: Plan) -> Event {
        assert!(plan.producers * plan.threads * plan.rounds * plan.by.each() <= 1 << 17);
        let grid = [plan.producers + plan.consumers, plan.threads];
        let plan = [
            plan.by as u32,
            plan.producers,
            plan.rounds,
            plan.close_at,
            plan.abort_at,
            plan.retry.into(),
        ];
        let [a, b, c] =
            [self.position_of.address(), self.item_at.address(), self.statuses.address()];
        match &self.queue {
            Either::Blocking(queue) => {
                launch!(self.module, "blocking", grid, queue.handle(), plan, a, b, c)
            }
            Either::Trying(queue) => {
                launch!(self.module, "trying", grid, queue.handle(), plan, a, b, c)
            }
        }
    }

    /// Runs it, and returns each thread's last status.
    fn run(&self, plan: Plan) -> Vec<u32> {
        self.start(plan).wait().unwrap();
        self.statuses.to_vec().unwrap()
            [..((plan.producers + plan.consumers) * plan.threads) as usize]
            .into()
    }

    fn close(&self) -> usize {
        match &self.queue {
            Either::Blocking(queue) => queue.close().and_then(|()| queue.len()).unwrap(),
            Either::Trying(queue) => queue.close().and_then(|()| queue.len()).unwrap(),
        }
    }

    /// Compares every item, and returns how many there were.
    fn delivered(&self) -> u32 {
        let mut came = self.item_at.to_vec().unwrap();
        came.truncate(came.iter().rposition(|item| item[0] != u32::MAX).map_or(0, |last| last + 1));
        check_delivery(&self.position_of.to_vec().unwrap(), &came);
        came.len() as u32
    }
}

fn delivers<const WORDS: usize>(rig: &mut Rig, capacity: usize, plan: Plan) {
    for blocks in [true, false] {
        let traffic = Traffic::<WORDS>::new(rig, blocks, capacity);
        assert!(traffic.run(plan).iter().all(|&status| status == OK), "{plan:?}");
        assert_eq!(
            traffic.delivered(),
            plan.producers * plan.threads * plan.rounds * plan.by.each()
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_group_and_item_size_over_many_laps() {
    let mut rig = Rig::new();
    for by in By::ALL {
        let plan = Plan { by, ..PLAN };
        delivers::<1>(&mut rig, 512, plan);
        delivers::<3>(&mut rig, 512, plan);
        delivers::<16>(&mut rig, 512, plan);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn partial_waves() {
    let mut rig = Rig::new();
    for threads in [1, 4, 10, 17, 97, 183] {
        for by in [By::Wave, By::DivergentLanes, By::Workgroup] {
            delivers::<3>(&mut rig, 512, Plan { by, threads, rounds: 8, ..PLAN });
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_crowd_on_the_smallest_ring() {
    let plan = Plan { producers: 64, consumers: 64, threads: 256, rounds: 2, ..PLAN };
    delivers::<1>(&mut Rig::new(), 128, plan);
}

#[test]
#[ignore = "needs a GPU"]
fn a_group_is_contiguous_and_in_rank_order() {
    let mut rig = Rig::new();
    for (by, size) in [(By::Wave, 32), (By::Workgroup, 64)] {
        let traffic = Traffic::<1>::new(&mut rig, true, 128);
        traffic.run(Plan { by, rounds: 1, ..PLAN });
        for group in traffic.position_of.to_vec().unwrap()[..512].chunks(size) {
            assert!(group.iter().copied().eq(group[0]..group[0] + size as u64), "{group:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_group_wider_than_half_the_ring_is_refused() {
    let mut rig = Rig::new();
    for blocks in [true, false] {
        let traffic = Traffic::<1>::new(&mut rig, blocks, 128);
        let statuses = traffic.run(Plan { by: By::Workgroup, threads: 65, ..PLAN });
        assert!(statuses.iter().all(|&status| status == TOO_WIDE));
        assert_eq!(traffic.close(), 0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_close_in_full_flow_delivers_exactly_what_was_accepted() {
    let mut rig = Rig::new();
    for (by, blocks) in By::ALL.into_iter().flat_map(|by| [(by, true), (by, false)]) {
        let traffic = Traffic::<3>::new(&mut rig, blocks, 512);
        let statuses = traffic.run(Plan { by, threads: 50, close_at: 7, ..PLAN });
        assert_eq!(statuses[0], CLOSED);
        assert!(traffic.delivered() >= 7);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_closes_a_full_queue_and_its_items_stay() {
    let mut rig = Rig::new();
    for blocks in [true, false] {
        let traffic = Traffic::<1>::new(&mut rig, blocks, 128);
        let producers = traffic.start(Plan { consumers: 0, threads: 30, ..PLAN });
        assert_waiting(&producers);
        // A waiting wave is cut short at the last slot. A trying one goes in whole.
        let accepted = if blocks { 128 } else { 120 };
        assert_eq!(traffic.close(), accepted);
        producers.wait().unwrap();
        let statuses = traffic.run(Plan { producers: 0, consumers: 1, threads: 25, ..PLAN });
        assert_eq!((statuses, traffic.delivered()), (vec![CLOSED; 25], accepted as u32));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn try_calls_are_refused_only_when_full_or_empty() {
    let mut rig = Rig::new();
    let traffic = Traffic::<1>::new(&mut rig, false, 1024);
    let plan = Plan { threads: 256, rounds: 1, retry: false, ..PLAN };
    let count =
        |statuses: Vec<u32>, wanted| statuses.iter().filter(|&&status| status == wanted).count();
    assert_eq!(
        count(traffic.run(Plan { producers: 128, consumers: 0, ..plan }), FULL),
        128 * 256 - 1024
    );
    assert_eq!(
        count(traffic.run(Plan { producers: 0, consumers: 128, ..plan }), EMPTY),
        128 * 256 - 1024
    );
    assert_eq!(traffic.delivered(), 1024);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_aborts() {
    let mut rig = Rig::new();
    for blocks in [true, false] {
        let statuses = Traffic::<1>::new(&mut rig, blocks, 128).run(Plan {
            producers: 0,
            abort_at: 0,
            ..PLAN
        });
        assert!(statuses.iter().all(|&status| status == ABORTED));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_ends_the_waits_of_a_grid_that_overfills_the_gpu() {
    let mut rig = Rig::new();
    let module = rig.module(SOURCE, 1);
    let workgroups =
        2 * module.kernel("wait_for_item").unwrap().resident_workgroups(256, 0).unwrap();
    type End = fn(Queue<u32>) -> Option<Queue<u32>>;
    let ends: [(End, u32); 3] = [
        (|queue| queue.close().ok().map(|()| queue), CLOSED),
        (|queue| queue.abort().ok().map(|()| queue), ABORTED),
        (|_dropped| None, ABORTED),
    ];
    for (end, expected) in ends {
        let (queue, statuses) =
            (Queue::new(&rig.gpu, 128).unwrap(), rig.buffer::<u32>(workgroups * 256));
        let kernel =
            launch!(module, "wait_for_item", [workgroups, 256], queue.handle(), statuses.address());
        assert_waiting(&kernel);
        let _kept = end(queue);
        kernel.wait().unwrap();
        assert!(statuses.to_vec().unwrap().iter().all(|&status| status == expected));
    }
}
