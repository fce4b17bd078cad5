// What the host needs a kernel for, because it cannot read-modify-write device memory.
// builtin.ptx is this file, compiled.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

// A close touches no item, so one type of item serves all. System scope serves queues that peers share too.
extern "C" __global__ void close_queue(detail::Ring<char, true, Scope::system> ring) { ring.close(); }
extern "C" __global__ void close_try_queue(detail::Ring<char, false, Scope::system> ring) { ring.close(); }

// Both reply with all ones if the heap refuses.
extern "C" __global__ void heap_alloc(Heap heap, u64 size, u64* reply) {
  void* block = heap.alloc(size);
  *reply = block ? heap.offset_of(block) : ~0ull;
}

extern "C" __global__ void heap_free(Heap heap, u64 offset, u64* reply) {
  *reply = offset < heap.capacity() && heap.free(heap.at(offset)) == Freed::ok ? 0 : ~0ull;
}
