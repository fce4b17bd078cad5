// A block has from one to `job.width` pages. The map is at `job.device`, and the pages at `job.host`.
#include "job.hpp"

WAVEQUEUE_DEVICE Heap heap(const Job& job) { return {job.device, reinterpret_cast<char*>(job.host), job.capacity}; }

template <class Group> WAVEQUEUE_DEVICE void* alloc(const Heap& heap, const Group&, u64 size) { return heap.alloc(size); }
WAVEQUEUE_DEVICE void* alloc(const Heap& heap, const Wave& wave, u64 size) { return heap.alloc(wave, size); }

/// Takes a block, and puts the call's item in each page. Records whether they all still hold it a
/// little later, and what `free` says, first to a pointer inside the block and then to the block.
ON_EVERY_GROUP(borrow) {
  u32 pages = 1 + call.id % job.width;
  auto* block = static_cast<u64*>(alloc(heap(job), group, pages * Heap::page));
  call.record.outcome = {block ? Status::ok : Status::full, u32(block != nullptr), 0};
  if (!block) return;
  constexpr u32 stride = Heap::page / sizeof(u64);
  for (u32 page = 0; page < pages; ++page) block[page * stride] = call.item();
  dawdle();
  bool is_intact = true;
  for (u32 page = 0; page < pages; ++page) is_intact &= block[page * stride] == call.item();
  call.record.values[0] = is_intact;
  call.record.values[1] = heap(job).free(block + (pages > 1 ? stride : 1)) == Freed::wild;
  call.record.values[2] = heap(job).free(block) == Freed::ok;
}
