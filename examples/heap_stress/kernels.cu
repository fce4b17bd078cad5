#include <wavequeue/wavequeue.hpp>
using namespace wavequeue;

// `found[0]` counts the offsets that follow it.
extern "C" __global__ void exhaust(Heap heap, u64 size, u64* found, u64 room) {
  while (void* block = heap.alloc(size)) {
    u64 nth = atomicAdd(found, 1) + 1;
    if (nth >= room) return;
    found[nth] = heap.offset_of(block);
  }
}

// A refused allocation leaves the output poisoned, and a refused free leaks. The host finds both.
#define STEP(name) __device__ void name(Heap heap, u32 round, u32** blocks, u32* out)

STEP(first_allocates) {
  if (threadIdx.x == 0) blocks[blockIdx.x] = (u32*)heap.alloc(blockDim.x * sizeof(u32));
}

STEP(all_write) {
  if (u32* ids = blocks[blockIdx.x]) ids[threadIdx.x] = blockIdx.x * blockDim.x + threadIdx.x + round;
}

STEP(last_frees) {
  u32* ids = blocks[blockIdx.x];
  if (threadIdx.x != blockDim.x - 1 || !ids) return;
  for (u32 i = 0; i < blockDim.x / 4; ++i) ((uint4*)(out + blockIdx.x * blockDim.x))[i] = ((uint4*)ids)[i];
  heap.free(ids);
}

#define KERNEL(name) extern "C" __global__ void name(Heap heap, u32 round, u32** blocks, u32* out)

KERNEL(only_allocate) { first_allocates(heap, round, blocks, out); }
KERNEL(only_write) { all_write(heap, round, blocks, out); }
KERNEL(only_free) { last_frees(heap, round, blocks, out); }

KERNEL(all_three) {
  first_allocates(heap, round, blocks, out);
  __syncthreads();
  all_write(heap, round, blocks, out);
  __syncthreads();
  last_frees(heap, round, blocks, out);
}
