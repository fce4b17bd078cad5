// Allocates, writes, reads back and frees, from the page heap and from CUDA's own.
// Every thread adds what it read to `sum`. A refused call adds nothing, so the host finds it.
#include <wavequeue/wavequeue.hpp>
using namespace wavequeue;

struct ByWave {
  __device__ static void* take(const Heap& heap, u64 size) { return heap.alloc(Wave::active(), size); }
  __device__ static bool give(const Heap& heap, void* block) { return heap.free(block) == Freed::ok; }
};

struct ByLane : ByWave {
  __device__ static void* take(const Heap& heap, u64 size) { return heap.alloc(size); }
};

struct Malloc {
  __device__ static void* take(const Heap&, u64 size) { return malloc(size); }
  __device__ static bool give(const Heap&, void* block) { return free(block), true; }
};

__device__ u32 value(u32 round) { return blockIdx.x * blockDim.x + threadIdx.x + round + 1; }

__device__ void report(u64 seen, u64* sum) {
  for (u32 step = 16; step; step /= 2) seen += __shfl_down_sync(~0u, seen, step);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, seen);
}

// 64 bytes for each thread.
template <class With> __device__ void each_thread(const Heap& heap, u32 rounds, u64* sum) {
  u64 seen = 0;
  for (u32 round = 0; round < rounds; ++round) {
    if (auto* block = (volatile u32*)With::take(heap, 64)) {
      *block = value(round);
      u32 read = *block;
      if (With::give(heap, (void*)block)) seen += read;
    }
    __syncwarp();
  }
  report(seen, sum);
}

// Four bytes for each thread of the workgroup, in one block that the first thread owns.
template <class With> __device__ void each_workgroup(const Heap& heap, u32 rounds, u64* sum) {
  __shared__ volatile u32* shared;
  u64 seen = 0;
  for (u32 round = 0; round < rounds; ++round) {
    if (threadIdx.x == 0) shared = (u32*)With::take(heap, blockDim.x * sizeof(u32));
    __syncthreads();
    volatile u32* block = shared;
    if (block) {
      block[threadIdx.x] = value(round);
      seen += block[threadIdx.x];
    }
    __syncthreads();
    if (threadIdx.x == 0 && !With::give(heap, (void*)block)) seen = 0;
  }
  report(seen, sum);
}

#define KERNEL(name, body) \
  extern "C" __global__ void __launch_bounds__(512) name(Heap heap, u32 rounds, u64* sum) { body(heap, rounds, sum); }

KERNEL(thread_by_wave, each_thread<ByWave>)
KERNEL(thread_by_lane, each_thread<ByLane>)
KERNEL(thread_malloc, each_thread<Malloc>)
KERNEL(workgroup_heap, each_workgroup<ByLane>)
KERNEL(workgroup_malloc, each_workgroup<Malloc>)
