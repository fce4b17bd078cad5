// A breadth-first search in one persistent kernel, with a TryQueue as its work list.
//
// There are no levels, so a vertex can be reached by a long path first. It is then visited again.
// No lane waits for another of its wave, and a grid of any size ends, so it suits AMD GPUs too.
#include <wavequeue/wavequeue.hpp>

namespace search {

using namespace wavequeue;

/// Vertex v's neighbours are those from `first_edge[v]` up to `first_edge[v + 1]`.
struct Graph {
  const u32 *first_edge, *neighbours;
};

/// A label is twice a vertex's distance, plus `listed` while it is in the work list. So no vertex is in the
/// list twice, and a list with a slot for each vertex is never full.
constexpr u32 listed = 1, unreached = ~listed;
constexpr u32 most_threads = 256, edges_at_once = 16;

/// At first the list holds the source, whose label is `listed`, and `unfinished` is 1.
extern "C" __global__ void search_graph(Graph graph, u32* labels, TryQueue<u32> work, u32* unfinished) {
  __shared__ u32 found[most_threads * edges_at_once], found_count;
  Workgroup group;
  if (group.is_leader()) found_count = 0;
  for (u32 kept = 0;;) {
    u32 vertex = 0, edge = 0, end = 0, label = 0, taken = kept;
    if (group.rank() < kept) vertex = found[group.rank()];
    if (!kept) {
      Outcome popped = work.try_pop_some(group, vertex);
      taken = __syncthreads_count(bool(popped));
      if (!taken && popped.status != Status::empty) return;
    }
    if (group.rank() < taken) {
      edge = graph.first_edge[vertex], end = graph.first_edge[vertex + 1];
      label = (atomicAnd(&labels[vertex], ~listed) | listed) + 2;
    }
    group.sync();
    for (bool has_more = taken; has_more; edge += edges_at_once) {
      // Each step is a loop of its own, so that a lane's accesses are under way together.
      u32 next[edges_at_once], before[edges_at_once];
      for (u32 k = 0; k < edges_at_once; ++k) next[k] = edge + k < end ? graph.neighbours[edge + k] : 0;
      for (u32 k = 0; k < edges_at_once; ++k) before[k] = edge + k < end ? atomicMin(&labels[next[k]], label) : 0;
      for (u32 k = 0; k < edges_at_once; ++k) {
        if (before[k] > label && !(before[k] & listed)) found[atomicAdd(&found_count, 1u)] = next[k];
      }
      has_more = __syncthreads_or(edge + edges_at_once < end);
      // New vertices are counted before they are pushed, so the count is 0 only when no work is left.
      u32 count = found_count, change = count - (has_more ? 0 : taken);
      if (group.is_leader() && atomicAdd(unfinished, change) + change == 0) work.close();
      group.sync();
      if (group.is_leader()) found_count = 0;
      // While work is scarce, a workgroup keeps what it finds, which saves a trip through the list.
      kept = !has_more && taken < group.size() && count <= group.size() ? count : 0;
      for (u32 index = kept + group.rank(); index < count; index += group.size()) work.try_push(Wave::active(), found[index]);
      group.sync();
    }
  }
}

}  // namespace search
