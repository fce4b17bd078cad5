// A breadth-first search level by level, which follows the example's kernel. It is one kernel with a barrier
// across the grid between levels, which is faster than a launch for each.
using namespace search;

/// `counts` are zeroes, but for a 1 at the start. The first three take turns as the frontiers' lengths, and
/// the fourth is the barrier. `frontiers` has two halves of `vertices`, and the first starts with the source.
extern "C" __global__ void search_levels(Graph graph, u32* labels, u32* frontiers, u32 vertices, u32* counts) {
  __shared__ u32 found[most_threads * edges_at_once], found_count, base;
  constexpr u32 spacing = 32;
  if (threadIdx.x == 0) found_count = 0;
  __syncthreads();
  for (u32 level = 0;; ++level) {
    u32 count = __ldcg(&counts[level % 3 * spacing]), label = 2 * level + 2;
    if (!count) return;
    if (blockIdx.x == 0 && threadIdx.x == 0) counts[(level + 2) % 3 * spacing] = 0;
    for (u32 first = blockIdx.x * blockDim.x; first < count; first += gridDim.x * blockDim.x) {
      u32 edge = 0, end = 0;
      if (first + threadIdx.x < count) {
        u32 vertex = __ldcg(&frontiers[level % 2 * vertices + first + threadIdx.x]);
        edge = graph.first_edge[vertex], end = graph.first_edge[vertex + 1];
      }
      for (bool has_more = true; has_more; edge += edges_at_once) {
        u32 next[edges_at_once], before[edges_at_once];
        for (u32 k = 0; k < edges_at_once; ++k) next[k] = edge + k < end ? graph.neighbours[edge + k] : 0;
        for (u32 k = 0; k < edges_at_once; ++k) before[k] = edge + k < end ? atomicMin(&labels[next[k]], label) : 0;
        for (u32 k = 0; k < edges_at_once; ++k) {
          if (before[k] == unreached) found[atomicAdd(&found_count, 1u)] = next[k];
        }
        has_more = __syncthreads_or(edge + edges_at_once < end);
        u32 added = found_count;
        if (threadIdx.x == 0) base = atomicAdd(&counts[(level + 1) % 3 * spacing], added);
        __syncthreads();
        for (u32 index = threadIdx.x; index < added; index += blockDim.x) {
          frontiers[(level + 1) % 2 * vertices + base + index] = found[index];
        }
        if (threadIdx.x == 0) found_count = 0;
        __syncthreads();
      }
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      // Release and acquire: each workgroup's pair with the others', across the barrier.
      platform::fetch_add<Order::release, Scope::device>(&counts[3 * spacing], 1);
      while (platform::load<Order::acquire, Scope::device>(&counts[3 * spacing]) < (level + 1) * gridDim.x) {}
    }
    __syncthreads();
  }
}
