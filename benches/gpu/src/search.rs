//! A breadth-first search of 2^20 vertices: the example's work list, beside a search level by level.

use crate::Result;
use crate::table::{Contender, Run, Shape, Unit};
use std::rc::Rc;
use wavequeue::cuda::{Buffer, Gpu, Kernel, TryQueue};
use wavequeue::launch::{Args, Grid};

const SIDE: u32 = 1024;
const VERTICES: usize = 1 << 20;
const DEGREE: u32 = 16;
const UNREACHED: u32 = !1;
/// Every contender gets the best of these thread counts. Each grid is resident.
const GRIDS: &[u32] = &[1024, 2048, 4096, 16_896, 67_584];

struct Graph {
    gpu: Gpu,
    first_edge: Buffer<u32>,
    neighbours: Buffer<u32>,
    /// Twice each vertex's distance from vertex 0.
    expected: Vec<u32>,
}

impl Graph {
    fn new(gpu: &Gpu, neighbours_of: impl FnMut(u32) -> Vec<u32>) -> Result<Self> {
        let lists: Vec<_> = (0..VERTICES as u32).map(neighbours_of).collect();
        let (mut first_edge, mut expected) = (vec![0], vec![UNREACHED; VERTICES]);
        for list in &lists {
            first_edge.push(first_edge[first_edge.len() - 1] + list.len() as u32);
        }
        let mut frontier = std::collections::VecDeque::from([0]);
        expected[0] = 0;
        while let Some(vertex) = frontier.pop_front() {
            for next in lists[vertex].iter().map(|&next| next as usize) {
                if expected[next] == UNREACHED {
                    expected[next] = expected[vertex] + 2;
                    frontier.push_back(next);
                }
            }
        }
        let first_edge = Buffer::from_slice(gpu, &first_edge)?;
        let neighbours = Buffer::from_slice(gpu, &lists.concat())?;
        Ok(Self { gpu: gpu.clone(), first_edge, neighbours, expected })
    }

    /// Runs a kernel whose arguments from 2 on are in `args`, with `source` as vertex 0's label.
    fn search(&self, kernel: &Kernel, mut args: Args, source: u32, threads: u32) -> Result<Run> {
        let mut labels = vec![UNREACHED; VERTICES];
        labels[0] = source;
        let labels = Buffer::from_slice(&self.gpu, &labels)?;
        args.set(0, &[self.first_edge.address(), self.neighbours.address()])?;
        args.set(1, &labels.address())?;
        let each = if threads <= 16_896 { 128 } else { 256 };
        // SAFETY: both kernels take a graph, its labels, and what their callers have set.
        let time = unsafe { kernel.launch(Grid::new([threads / each], [each])?, &args) }?.wait()?;
        if labels.to_vec()? != self.expected {
            return Err("a distance is wrong".into());
        }
        Ok(Run::Rate { items: 1, time })
    }

    fn by_work_list(&self, kernel: &Kernel, threads: u32) -> Result<Run> {
        let (mut work, mut args) = (TryQueue::<u32>::new(&self.gpu, VERTICES)?, Args::new());
        let unfinished = Buffer::from_slice(&self.gpu, &[1u32])?;
        work.seed(&[0])?;
        args.set(2, &work.handle())?;
        args.set(3, &unfinished.address())?;
        self.search(kernel, args, 1, threads)
    }

    fn by_levels(&self, kernel: &Kernel, threads: u32) -> Result<Run> {
        let frontiers = Buffer::<u32>::zeroed(&self.gpu, 2 * VERTICES)?;
        let (counts, mut args) = (Buffer::<u32>::zeroed(&self.gpu, 128)?, Args::new());
        counts.write(&[1])?;
        args.set(2, &frontiers.address())?;
        args.set(3, &(VERTICES as u32))?;
        args.set(4, &counts.address())?;
        self.search(kernel, args, 0, threads)
    }
}

pub fn shapes(gpu: &Gpu) -> Result<Vec<Shape>> {
    let module = gpu.compile(concat!(
        include_str!("../../../examples/graph_search/search.hpp"),
        include_str!("search.cu")
    ))?;
    let grid = Graph::new(gpu, |vertex| {
        let (x, y) = (vertex % SIDE, vertex / SIDE);
        let around = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
        around.iter().filter(|(x, y)| *x.max(y) < SIDE).map(|(x, y)| y * SIDE + x).collect()
    })?;
    let mut rng = fastrand::Rng::with_seed(1);
    let random = Graph::new(gpu, |_| (0..DEGREE).map(|_| rng.u32(..VERTICES as u32)).collect())?;
    let shape = |(name, graph)| {
        let [ours, levels] = [module.kernel("search_graph")?, module.kernel("search_levels")?];
        let graph: Rc<Graph> = Rc::new(graph);
        let same = Rc::clone(&graph);
        let contenders = vec![
            Contender::at_best_of("wavequeue", GRIDS, "threads", move |threads| {
                graph.by_work_list(&ours, threads)
            }),
            Contender::at_best_of("level by level", GRIDS, "threads", move |threads| {
                same.by_levels(&levels, threads)
            }),
        ];
        Ok(Shape::new(format!("search, {name}"), Unit::Microseconds, contenders))
    };
    [("a grid", grid), ("a random graph", random)].into_iter().map(shape).collect()
}
