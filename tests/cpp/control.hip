// The graph search's kernel, and every call of Control, as HIP. It is only compiled.
#include <hip/hip_runtime.h>

#include "graph_search/search.hpp"

using namespace wavequeue;

u32 call_all(TryQueue<u32> queue, Pool<u32> pool, const u32* items) {
  Control work(queue);
  Control buffers(pool);
  buffers.fill();
  buffers.abort();
  work.close();
  work.abort();
  return u32(work.seed(items, 1)) + u32(buffers.fill(items)) + work.len() + buffers.len();
}
