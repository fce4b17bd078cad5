// The kernels of tests/gpu_memory.rs.
#include <wavequeue/wavequeue.hpp>
using namespace wavequeue;

constexpr u64 no_block = ~0ull;

__device__ u32 global_thread() {
  return (blockIdx.y * gridDim.x + blockIdx.x) * platform::workgroup_size() + platform::thread_id();
}

// All the lanes that this wave has, whether or not they run together.
__device__ Wave whole_wave() {
  u32 lanes = platform::workgroup_size() - (platform::thread_id() - platform::lane_id());
  return Wave(lanes >= 32 ? 0xffffffffu : (1u << lanes) - 1);
}

// Arguments

extern "C" __global__ void arguments(unsigned char small, u64 large, u32 first, u32 second, u64* out, uint3 offset) {
  extern __shared__ __align__(128) char local[];
  u32 bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  local[first] = 1;
  local[bytes - 1] = 2;
  u64 seen[] = {small, large, first, second, bytes, offset.x, offset.y, offset.z};
  for (int i = 0; i < 8; ++i) out[i] = seen[i];
}

// Pool

struct Cell {
  u32 owner, uses;
};

// A lane that shares its cell, or has the wrong one, counts a fault.
__device__ void use(const Pool<Cell>& pool, const Lease<Cell>& lease, u32 rank, u32* faults) {
  if (!lease || lease.get() != pool.cells + lease.base() + rank || lease->owner != 0) {
    atomicAdd(faults, 1);
    return;
  }
  volatile Cell* cell = lease.get();
  cell->owner = global_thread() + 1;
  u32 uses = cell->uses;
  __nanosleep(rank * 20);
  if (cell->owner != global_thread() + 1) atomicAdd(faults, 1);
  cell->uses = uses + 1;
  cell->owner = 0;
}

extern "C" __global__ void pool_whole(Pool<Cell> pool, u32* faults) {
  Wave wave = whole_wave();
  use(pool, pool.take(wave), platform::lane_id(), faults);
}

extern "C" __global__ void pool_tried(Pool<Cell> pool, u32* faults) {
  for (Wave wave = whole_wave();; __nanosleep(200)) {
    if (auto lease = pool.try_take(wave)) return use(pool, lease, wave.rank(), faults);
  }
}

extern "C" __global__ void pool_leader_leaves(Pool<Cell> pool, u32* faults) {
  Wave wave = whole_wave();
  Lease<Cell> lease = pool.take(wave);
  if (wave.is_leader()) return use(pool, lease, 0, faults);
  __nanosleep(2000);
  use(pool, lease, wave.rank(), faults);
  if (wave.rank() % 2) {
    lease.release();
    lease.release();
    if (lease.get()) atomicAdd(faults, 1);
  } else {
    Lease<Cell> moved(static_cast<Lease<Cell>&&>(lease));
  }
}

extern "C" __global__ void pool_split(Pool<Cell> pool, u32* faults) {
  if (platform::lane_id() % 3) {
    Wave wave = Wave::active();
    use(pool, pool.take(wave), wave.rank(), faults);
  } else {
    use(pool, pool.take(Lane{}), 0, faults);
  }
}

extern "C" __global__ void pool_refusals(Pool<Cell> pool, Status* out) {
  out[0] = pool.take(Workgroup{}).status();
  if (threadIdx.x) return;
  Lease<Cell> only = pool.take(Lane{});
  out[1] = pool.try_take(Lane{}).status();
  out[2] = pool.take(Lane{}).status();
}

// Takes the three bases that are next, and gives them back as the second, third and first.
extern "C" __global__ void pool_shuffle(Pool<Cell> pool, u32* bases) {
  Lease<Cell> leases[] = {pool.take(Lane{}), pool.try_take(Lane{}), pool.take(Lane{}, Deadline::after(0))};
  for (u32 nth = 0; nth < 3; ++nth) bases[nth] = leases[nth].base();
  for (u32 nth = 1; nth <= 3; ++nth) leases[nth % 3].release();
}

extern "C" __global__ void pool_until_aborted(Pool<Cell> pool, u32* faults) {
  Wave wave = whole_wave();
  while (auto lease = pool.take(wave)) use(pool, lease, wave.rank(), faults);
}

// As plain CUDA C++ would: a pool of three buffers in zeroed memory, filled by the first thread.
extern "C" __global__ void pool_in_memory(void* memory, u64 bytes, u32* faults) {
  if (bytes != Pool<Cell>::bytes(3, 32)) return;
  auto pool = Pool<Cell>::at(memory, 3, 32);
  for (u32 nth = 0; nth < 3 && global_thread() == 0; ++nth) pool.fill(32 * nth);
  use(pool, pool.take(whole_wave()), platform::lane_id(), faults);
}

// Heap

// One thread allocates `step` bytes for each step >= 0, and for each other frees block `-step - 1`.
extern "C" __global__ void heap_script(Heap heap, const i64* steps, u32 count, u64* out) {
  for (u32 i = 0; i < count; ++i) {
    if (steps[i] >= 0) {
      void* block = heap.alloc(steps[i]);
      out[i] = block ? heap.offset_of(block) : no_block;
    } else {
      u64 offset = out[-steps[i] - 1];
      out[i] = u64(heap.free(offset == no_block ? nullptr : heap.at(offset)));
    }
  }
}

// Each thread asks for its own size, and fills its block with its id.
extern "C" __global__ void heap_take(Heap heap, const u64* sizes, u32 by_wave, u64* offsets) {
  u32 me = global_thread();
  auto* block = (u32*)(by_wave ? heap.alloc(whole_wave(), sizes[me]) : heap.alloc(sizes[me]));
  offsets[me] = block ? heap.offset_of(block) : no_block;
  for (u64 i = 0; block && i < sizes[me] / 4; i += 16) block[i] = me;
}

// Each thread checks and frees the block of its mirror image in the grid.
extern "C" __global__ void heap_give(Heap heap, const u64* sizes, u32 threads, const u64* offsets, u32* faults) {
  u32 owner = threads - 1 - global_thread();
  auto* block = (u32*)(offsets[owner] == no_block ? nullptr : heap.at(offsets[owner]));
  for (u64 i = 0; block && i < sizes[owner] / 4; i += 16) {
    if (block[i] != owner) atomicAdd(faults, 1);
  }
  if (heap.free(block) != Freed::ok) atomicAdd(faults, 1);
}

extern "C" __global__ void heap_free_at(Heap heap, const i64* offsets, u32 count, Freed* out) {
  for (u32 i = 0; i < count; ++i) out[i] = heap.free(heap.data + offsets[i]);
  out[count] = heap.free(nullptr);
}

// Divergent lanes allocate, check and free blocks of many sizes. Counts faults, then successes.
extern "C" __global__ void heap_churn(Heap heap, u32 rounds, u32* counts) {
  u32 me = global_thread(), random = me;
  for (u32 round = 0; round < rounds; ++round) {
    random = random * 1664525 + 1013904223;
    u32 pages = 1 + (random >> 8) % (random >> 28 ? 3 : 70);
    auto* block = (volatile u32*)(random >> 20 & 3 ? heap.alloc(Wave::active(), pages * 64) : heap.alloc(pages * 64));
    if (!block) continue;
    for (u32 i = 0; i < pages; ++i) block[i * 16] = me;
    __nanosleep(random >> 24);
    bool intact = true;
    for (u32 i = 0; i < pages; ++i) intact &= block[i * 16] == me;
    atomicAdd(counts + (heap.free((void*)block) == Freed::ok && intact), 1);
  }
}

// Each thread sends a block that holds its id, and frees whichever block it receives.
extern "C" __global__ void heap_mail(Heap heap, Queue<u64> queue, u32* received) {
  Wave wave = whole_wave();
  auto* sent = (u32*)heap.alloc(wave, 1000);
  for (u32 i = 0; i < 250; ++i) sent[i] = global_thread();
  u64 offset = heap.offset_of(sent);
  if (!queue.push(wave, offset) || !queue.pop(wave, offset)) return;
  auto* block = (u32*)heap.at(offset);
  if (block[0] == block[249]) atomicAdd(received + block[0], 1);
  heap.free(block);
}
